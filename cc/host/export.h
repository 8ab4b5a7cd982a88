// Marks a function that Python calls through ctypes.
#pragma once

#define DYNPOOL_EXPORT extern "C" [[gnu::visibility("default")]]
