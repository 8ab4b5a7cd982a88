// The stand-in's GPUs. Their memory is the host's, but only a copy or a kernel can touch it.
#pragma once

#include <cstddef>
#include <functional>
#include <string>

namespace stand_in {

inline constexpr int kMostDevices = 2, kHost = -1;

// A context and a stream are both just this.
struct Handle {
  int device;
};
Handle* HandleOf(int device);
// This thread's context.
extern thread_local Handle* current;

// On the current device.
void* Allocate(size_t bytes);
void Free(void* memory, size_t bytes);
int DeviceOf(const void* memory);

// Runs `body` alone, with access to the memory of `device`, or for kHost to that of all.
void WithAccess(int device, const std::function<void()>& body);
// Launches are synchronous. One on another GPU's stream is a fault.
void Launch(const void* stream, unsigned blocks, unsigned threads,
            const std::function<void()>& kernel);

// For the tests to read. A line that starts with "fault" fails them.
void Note(const std::string& line);

}  // namespace stand_in
