// Checks the CUDA kernels against the CPU's on random calls: check FIRST_SEED COUNT
//
// Each call runs twice: in the two orders of threads, and with two sizes of grid. The runs must
// agree in every bit.
#include <cstdio>
#include <cstdlib>

#include "cc/ffi/custom_call.h"
#include "tests/cuda/device_memory.h"
#include "tests/cuda/verdict.h"

namespace tf_dynpool::testing {
namespace {

struct Outcome {
  std::vector<char> buffer;
  std::vector<int32_t> extents;
};

// As the lowering plans the call and the handler then runs it.
Status RunCompiled(const Case& tested, const cuda::Buffers& buffers, DeviceMemory& device) {
  cuda::Arena planner;
  const Call planned = tested.CallOn(tested.known);
  DYNPOOL_RETURN_IF_ERROR(cuda::RunCompiled(planned, tested.known_result, {}, planner));
  const std::vector<int64_t> packed = PackKnownParts(planned.operands);
  const int64_t* next = packed.data();
  std::vector<Operand> known;
  for (const HostTensor& tensor : tested.operands) {
    known.push_back(UnpackKnownParts(tensor.dtype, tensor.capacity, next));
  }
  DYNPOOL_RETURN_IF_ERROR(
      cuda::RunCompiled(tested.CallOn(known), tested.known_result, buffers, device));
  if (device.lent() <= planner.used()) return {};
  return InvalidArgument("The run took ", device.lent(), " bytes of scratch, not ", planner.used());
}

Status RunCase(const Case& tested, bool is_second_run, bool is_misaligned, Outcome* outcome) {
  backend::SetReversed(is_second_run);
  DeviceMemory device;
  if (is_second_run) device.max_blocks = 3;
  const auto upload = [&](const std::vector<char>& bytes, DType dtype) {
    return device.Upload(bytes, is_misaligned ? SizeOf(dtype) : 0);
  };
  Operand result = tested.known_result;
  const int rank = result.capacity.rank();
  *outcome = {std::vector<char>(result.capacity.Product(0, rank) * SizeOf(result.dtype), 0x55),
              std::vector<int32_t>(rank + 1, -1)};
  cuda::Buffers buffers = {{},
                           device.Upload(tested.Extents()),
                           upload(outcome->buffer, result.dtype),
                           device.Upload(outcome->extents)};
  std::vector<Operand> operands = tested.InMemory();
  for (int i = 0; i < static_cast<int>(operands.size()); ++i) {
    char* const data = upload(tested.operands[i].bytes, operands[i].dtype);
    buffers.operands[i] = data;
    if (!tested.operation->StaysOnDevice(i)) continue;
    operands[i] = Operand::At(operands[i].dtype, operands[i].shape, operands[i].capacity, data);
  }
  result.data = buffers.result;
  DYNPOOL_RETURN_IF_ERROR(tested.is_compiled ? RunCompiled(tested, buffers, device)
                                             : cuda::Run(tested.CallOn(operands), result, device));
  backend::Copy(outcome->buffer.data(), buffers.result, outcome->buffer.size());
  backend::Copy(outcome->extents.data(), buffers.result_extents, (rank + 1) * sizeof(int32_t));
  return {};
}

std::string Check(const Case& tested, bool is_misaligned) {
  Outcome outcomes[2];
  for (bool is_second_run : {false, true}) {
    Outcome& outcome = outcomes[is_second_run];
    const Status status = RunCase(tested, is_second_run, is_misaligned, &outcome);
    if (!status.ok()) return tested.Describe() + "\n" + status.message();
  }
  if (outcomes[0].buffer != outcomes[1].buffer || outcomes[0].extents != outcomes[1].extents) {
    return tested.Describe() + "\nTwo runs differ";
  }
  return Judge(tested, outcomes[0].buffer.data(), outcomes[0].extents.data());
}

// Samples a few bytes of a tensor whose offsets need more than 32 bits, through both kernels
// that move data. The rest of it is never written.
std::string CheckFarOffsets() {
  constexpr int64_t kImages = 2, kSide = 49152, kStride = 16384, kSamples = kSide / kStride;
  DeviceMemory device;
  auto* const images = static_cast<uint8_t*>(device.New(kImages * kSide * kSide));
  std::vector<uint8_t> expected, actual(kImages * kSamples * kSamples);
  for (int64_t row = 0; row < kImages * kSide; row += kStride) {
    for (int64_t col = 0; col < kSide; col += kStride) {
      expected.push_back(static_cast<uint8_t>(expected.size() + 1));
      backend::Copy(images + row * kSide + col, &expected.back(), 1);
    }
  }
  const auto tensor = [](DType dtype, std::vector<int64_t> extents, const void* data) {
    return Operand::InMemory(dtype, Shape::Of(extents), Shape::Of(extents), data);
  };
  const int64_t one = 1, size[] = {kSamples, kSamples};
  const Operand input = tensor(DType::kUInt8, {kImages, kSide, kSide, 1}, images);
  const Operand unit = tensor(DType::kInt64, {}, &one), none = tensor(DType::kInt64, {0}, nullptr);
  const std::pair<const char*, std::vector<Operand>> calls[] = {
      {"MaxPoolDynamic", {input, unit, tensor(DType::kInt64, {}, &kStride), unit, none}},
      {"ResizeDynamic", {input, tensor(DType::kInt64, {2}, size), none}}};
  Options options;
  options.method = Method::kNearest;
  for (const auto& [name, operands] : calls) {
    const Operand result =
        tensor(DType::kUInt8, {kImages, kSamples, kSamples, 1}, device.New(actual.size()));
    const Call call = {*FindOperation(name),
                       options,
                       {operands.data(), static_cast<int>(operands.size())},
                       DType::kUInt8};
    if (const Status status = cuda::Run(call, result, device); !status.ok())
      return status.message();
    backend::Copy(actual.data(), result.data, actual.size());
    if (actual != expected) return std::string(name) + " reads the wrong elements beyond 2^32";
  }
  return {};
}

}  // namespace
}  // namespace tf_dynpool::testing

int main(int count, char** arguments) {
  using namespace tf_dynpool::testing;
  if (count != 3) return std::fputs("Usage: check FIRST_SEED COUNT\n", stderr), 2;
  const int first = std::atoi(arguments[1]), seeds = std::atoi(arguments[2]);
  int passed = 0, failed = 0;
  for (int seed = first; seed < first + seeds && failed < 5; ++seed) {
    for (bool is_compiled : {false, true}) {
      const std::string problem = Check(RandomCase(seed, is_compiled), seed % 7 == 0);
      ++(problem.empty() ? passed : failed);
      if (problem.empty()) continue;
      std::printf("Seed %d%s: %s.\n", seed, is_compiled ? ", compiled" : "", problem.c_str());
    }
  }
  if (const std::string problem = CheckFarOffsets(); !problem.empty()) {
    std::printf("%s.\n", problem.c_str());
    ++failed;
  }
  std::printf("%d calls passed, %d failed.\n", passed, failed);
  return failed > 0;
}
