#include "tests/stand_in/devices.h"

#include <sys/mman.h>

#include <mutex>
#include <utility>

#include "cc/core/base/range.h"
#include "tests/cuda/emulator.h"

namespace stand_in {
namespace {

// Of address space, which is never reused.
constexpr size_t kDeviceBytes = size_t{1} << 36, kPage = 4096;

// TensorFlow's threads outlive destructors.
std::recursive_mutex& mutex = *new std::recursive_mutex;
std::string& notes = *new std::string;
size_t used[kMostDevices];

char* StartOf(int device) {
  static void* const start = mmap(nullptr, kMostDevices * kDeviceBytes, PROT_NONE,
                                  MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  return static_cast<char*>(start) + device * kDeviceBytes;
}

}  // namespace

Handle* HandleOf(int device) {
  static Handle handles[kMostDevices] = {{0}, {1}};
  return &handles[device];
}

thread_local Handle* current = nullptr;

void* Allocate(size_t bytes) {
  const std::lock_guard lock(mutex);
  size_t& end = used[current->device];
  if (bytes > kDeviceBytes - end - kPage) return nullptr;
  char* const memory = StartOf(current->device) + end;
  end += tf_dynpool::RoundUp(bytes + 1, kPage);
  return memory;
}

void Free(void* memory, size_t bytes) { madvise(memory, bytes, MADV_DONTNEED); }

int DeviceOf(const void* memory) {
  const size_t device =
      (reinterpret_cast<uintptr_t>(memory) - reinterpret_cast<uintptr_t>(StartOf(0))) /
      kDeviceBytes;
  return device < kMostDevices ? static_cast<int>(device) : kHost;
}

void WithAccess(int device, const std::function<void()>& body) {
  const std::lock_guard lock(mutex);
  const auto protect = [&](int how) {
    for (int each = 0; each < kMostDevices; ++each) {
      if (device == kHost || device == each) mprotect(StartOf(each), used[each], how);
    }
  };
  protect(PROT_READ | PROT_WRITE);
  body();
  protect(PROT_NONE);
}

void Launch(const void* stream, unsigned blocks, unsigned threads,
            const std::function<void()>& kernel) {
  if (stream == nullptr || stream != current) return Note("fault: not this context's stream");
  WithAccess(current->device, [&] { emulator::RunGrid(blocks, threads, kernel); });
}

void Note(const std::string& line) {
  const std::lock_guard lock(mutex);
  notes += line + "\n";
}

extern "C" const char* stand_in_take_notes() {
  const std::lock_guard lock(mutex);
  static std::string taken;
  taken = std::exchange(notes, "");
  return taken.c_str();
}

}  // namespace stand_in
