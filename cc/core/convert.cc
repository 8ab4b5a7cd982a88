#include "cc/core/convert.h"

#include "cc/core/cpu_kernels.h"
#include "cc/core/tiling.h"

namespace tf_dynpool {
namespace {

class ConvertJob final : public TiledJob {
 public:
  explicit ConvertJob(const ConvertPlan& plan) : plan_(plan) {}

  BufferBytes BytesFor(const TileSize& size) const override {
    return {{PlaneBytes(size, SizeOf(plan_.real))}};
  }

  void RunTile(const CpuKernels& kernels, const Tile& tile,
               const Workspace& workspace) const override {
    kernels.convert(plan_, tile, workspace);
  }

 private:
  ConvertPlan plan_;
};

}  // namespace

Status Convert(const Images& input, const Images& result, DType real, Host& host) {
  if (result.Bytes() == 0) return {};
  return ConvertJob({input, result, real}).Run(ArithmeticLayout(input, result, 1), host);
}

}  // namespace tf_dynpool
