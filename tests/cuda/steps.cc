// Counts the steps of the gradient of crops in the emulator: steps BOXES SIDE
//
// Its kernels are compiled with -fsanitize-coverage=trace-pc, so each basic block that a thread
// runs is one step. The boxes are squares of SIDE pixels, in an image of 200 x 304 x 256. It
// prints the steps for each thread's part of that, which is four channels of a pixel.
#include <cstdio>
#include <cstdlib>
#include <random>

#include "tests/cuda/device_memory.h"

namespace {
int64_t steps = 0;
}

extern "C" void __sanitizer_cov_trace_pc() { ++steps; }

int main(int, char** arguments) {
  using namespace tf_dynpool;
  constexpr int64_t kHeight = 200, kWidth = 304, kChannels = 256, kCrop = 7, kRatio = 2;
  const int64_t count = std::atoi(arguments[1]), side = std::atoi(arguments[2]);
  std::minstd_rand random;
  std::vector<float> boxes;
  const std::vector<int64_t> indices(count);
  for (int64_t box = 0; box < count; ++box) {
    const float top = random() % (kHeight - side), left = random() % (kWidth - side);
    boxes.insert(boxes.end(), {top, left, top + side, left + side});
  }

  testing::DeviceMemory device;
  // The emulator takes long to start a thread.
  device.max_blocks = 8;
  const auto tensor = [](DType dtype, const std::vector<int64_t>& extents, const void* data) {
    return Operand::At(dtype, Shape::Of(extents), Shape::Of(extents), data);
  };
  const auto scalar = [](const int64_t& value) {
    return Operand::InMemory(DType::kInt64, Shape::OfRank(0), Shape::OfRank(0), &value);
  };
  const Operand images = tensor(DType::kFloat32, {1, kHeight, kWidth, kChannels},
                                device.New(kHeight * kWidth * kChannels * sizeof(float)));
  const std::vector<float> grad(count * kCrop * kCrop * kChannels, 1);
  const Operand operands[] = {
      images,
      tensor(DType::kFloat32, {count, kCrop, kCrop, kChannels}, device.Upload(grad)),
      tensor(DType::kFloat32, {count, 4}, device.Upload(boxes)),
      tensor(DType::kInt64, {count}, device.Upload(indices)),
      scalar(kCrop),
      scalar(kRatio)};
  const Options options;
  const Status status =
      cuda::Run({*FindOperation("RoiAlignDynamicGrad"), options, {operands, 6}, DType::kFloat32},
                images, device);
  std::printf("%s%.1f\n", status.message(), 1.0 * steps / (kHeight * kWidth * kChannels / 4));
  return !status.ok();
}
