// Goes into the op library, after the emulated kernels. It sees that each tensor is where it
// belongs.
#include "tests/stand_in/devices.h"

// The build has renamed the core's.
#undef Run
#undef RunCompiled

namespace tf_dynpool::cuda {
namespace {

int DeviceOf(const Device& device) { return static_cast<stand_in::Handle*>(device.stream)->device; }

void Expect(const void* memory, const Shape& capacity, int device, const std::string& what) {
  if (capacity.IsEmpty() || stand_in::DeviceOf(memory) == device) return;
  stand_in::Note("fault: " + what + " is not in the memory of device " + std::to_string(device));
}

void NoteCall(const Call& call, const char* mode, int device) {
  stand_in::Note(call.operation.name + std::string(mode) + " on GPU:" + std::to_string(device));
}

}  // namespace

Status Run(const Call& call, const Operand& result, Device& device) {
  const int gpu = DeviceOf(device);
  NoteCall(call, "", gpu);
  for (int i = 0; i < call.operands.count; ++i) {
    Expect(call.operands[i].data, call.operands[i].capacity,
           call.operation.StaysOnDevice(i) ? gpu : stand_in::kHost, "input " + std::to_string(i));
  }
  Expect(result.data, result.capacity, gpu, "the result");
  return UncheckedRun(call, result, device);
}

Status RunCompiled(const Call& call, const Operand& result, const Buffers& buffers,
                   Device& device) {
  if (!device.only_plans) {
    const int gpu = DeviceOf(device);
    NoteCall(call, " compiled", gpu);
    for (int i = 0; i < call.operands.count; ++i) {
      Expect(buffers.operands[i], call.operands[i].capacity, gpu, "input " + std::to_string(i));
    }
    Expect(buffers.result, result.capacity, gpu, "the result");
  }
  return UncheckedRunCompiled(call, result, buffers, device);
}

}  // namespace tf_dynpool::cuda

extern "C" int cudaMemcpyAsync(void* to, const void* from, size_t bytes, int direction,
                               void* stream);

void emulator::ReadBack(void* host, const void* device, int64_t bytes, void* stream) {
  constexpr int kDeviceToHost = 2;
  cudaMemcpyAsync(host, device, bytes, kDeviceToHost, stream);
}

void emulator::Launch(void* stream, unsigned blocks, unsigned threads,
                      const std::function<void()>& kernel) {
  stand_in::Launch(stream, blocks, threads, kernel);
}
