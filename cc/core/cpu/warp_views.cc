#include "cc/core/cpu/warp_views.h"

#include <cmath>

#include "cc/core/cpu/copy/convert.h"
#include "cc/core/cpu/warp/warp.h"

namespace tf_dynpool {
namespace {

// The tables of a block stay in the L1 cache.
constexpr int64_t kTableEntries = 2048, kLongestBlock = 256;

Images AsOneRow(const void* data, DType dtype, int64_t count) {
  return {const_cast<void*>(data), dtype, 1, 1, count, 1, count, count, false};
}

class WarpPlanner {
 public:
  WarpPlanner(const Call& call, const Operand& result, Host& host)
      : call_(call),
        host_(host),
        images_(call.operation.role == Role::kGrad ? result : call.Source()),
        samples_(call.operation.IsGradient() ? call.Values() : result),
        result_(result),
        real_(call[call.operation.Positions()].dtype),
        fill_(host),
        copy_(host) {}

  Status Run() {
    const Options& options = call_.options;
    const int first = options.FirstSpatialAxis(options.PoolRank());
    DYNPOOL_RETURN_IF_ERROR(CheckWarpBuffers(call_, result_));
    DYNPOOL_RETURN_IF_ERROR(CheckSamePadding(images_, samples_, first, options.SpatialRank()));
    Describe();
    switch (call_.operation.role) {
      case Role::kGrad: return Transpose();
      case Role::kPositionGrad: return FindSlopes();
      default: return plan_.rule.Copies(images_.dtype, samples_.dtype) ? Copy() : Sample();
    }
  }

 private:
  void Describe() {
    const bool is_first = call_.options.channels_first;
    const int rank = images_.shape.rank(), last = rank - 2 + is_first;
    plan_.rule = RuleOf(call_);
    plan_.samples = WarpBuffer::Of(samples_, is_first);
    plan_.positions = WarpBuffer::Of(call_[call_.operation.Positions()], false);
    plan_.images = WarpBuffer::Of(images_, is_first);
    plan_.end = static_cast<char*>(images_.data) + ElementsOf(images_) * SizeOf(images_.dtype);
    for (int axis = 0; axis < kMaxSpatialRank; ++axis) {
      plan_.extents[axis] = axis < rank - 2 ? images_.shape[last - axis] : 1;
      plan_.size[axis] = axis < rank - 2 ? samples_.shape[last - axis] : 1;
    }
    plan_.batch = images_.shape[0];
    plan_.planes = is_first ? images_.shape[1] : 1;
    // Padding between the channels is computed like data.
    plan_.channels = is_first ? 1 : images_.capacity[rank - 1];
    const int64_t entries = std::max<int64_t>(2 * plan_.rule.Taps(), plan_.channels / 4);
    plan_.block = RoundUp(Clamp(kTableEntries / entries, 1, kLongestBlock), kWarpLanes);
  }

  static int64_t ElementsOf(const Operand& x) {
    return x.shape[0] * x.capacity.Product(1, x.shape.rank());
  }

  int64_t FillCount() const { return plan_.planes * plan_.channels + kWarpLanes; }

  // The fill value of each channel, and after those as many NaNs.
  Status MakeFill(DType dtype) {
    const int64_t count = FillCount();
    Scratch scratch(host_);
    double* values;
    DYNPOOL_RETURN_IF_ERROR(scratch.Borrow(2 * count, &values));
    std::fill_n(std::fill_n(values, count, 0), count, NAN);
    if (call_.operation.data.Has(Input::kFillValue)) {
      const Operand& given = call_[Input::kFillValue];
      std::copy_n(static_cast<const double*>(given.data), given.shape[0], values);
    }
    const Images wide = AsOneRow(values, DType::kFloat64, 2 * count);
    Images converted = wide;
    DYNPOOL_RETURN_IF_ERROR(converted.MoveTo(fill_, dtype));
    plan_.fill = converted.data;
    return Convert(wide, converted, DType::kFloat64, host_);
  }

  int64_t Traffic() const {
    // A tap of a narrow pixel takes as long as eight bytes.
    const double bytes = std::max<int64_t>(plan_.channels * sizeof(float), 8) * plan_.planes;
    const double taps = 1.0 * plan_.batch * plan_.Pixels() * plan_.rule.Taps();
    return static_cast<int64_t>(std::min<double>(taps * bytes, kMaxElements));
  }

  // Each of the `rows` of an example is a block or a band, and a tile takes some of them.
  template <typename Job>
  Status RunRows(const Job& job, int64_t rows) const {
    const Images parts = {nullptr, real_, plan_.batch, rows, 1, plan_.block, 0, 0, false};
    Layout layout(parts, parts, Traffic());
    layout.needs_whole_pixels = true;
    return RunTiles(job, layout, host_);
  }

  Status Copy() {
    DYNPOOL_RETURN_IF_ERROR(MakeFill(images_.dtype));
    const char* const nothing =
        static_cast<const char*>(plan_.fill) + FillCount() * SizeOf(images_.dtype);
    return RunRows(WarpNearest{plan_, nothing}, plan_.Blocks());
  }

  Status Sample() {
    DYNPOOL_RETURN_IF_ERROR(MakeFill(real_));
    if (images_.dtype != real_ && !plan_.HasCells()) DYNPOOL_RETURN_IF_ERROR(ConvertImages());
    return plan_.HasCells() ? RunRows(WarpByCells{plan_}, plan_.Blocks())
                            : RunRows(WarpByTaps{plan_}, plan_.Blocks());
  }

  Status ConvertImages() {
    const int64_t count = ElementsOf(images_), bytes = count * SizeOf(real_);
    char* memory;
    DYNPOOL_RETURN_IF_ERROR(copy_.Borrow(bytes, &memory));
    plan_.images.data = memory;
    plan_.images.dtype = real_;
    plan_.end = memory + bytes;
    return Convert(AsOneRow(images_.data, images_.dtype, count), AsOneRow(memory, real_, count),
                   real_, host_);
  }

  Status Transpose() {
    const int64_t threads =
        Clamp<int64_t>(Traffic() / ActiveTuning().traffic_per_worker, 1, host_.NumThreads());
    const int64_t bands = CeilDiv(threads, plan_.batch);
    RangeOf<int32_t>* reaches = nullptr;
    if (bands > 1) {
      DYNPOOL_RETURN_IF_ERROR(copy_.Borrow(plan_.batch * plan_.Blocks(), &reaches));
      DYNPOOL_RETURN_IF_ERROR(RunRows(WarpReaches{plan_, reaches}, plan_.Blocks()));
    }
    const int first = call_.options.FirstSpatialAxis(images_.shape.rank());
    const int64_t pixels = images_.capacity.Product(first, first + plan_.rule.rank);
    return RunRows(WarpTransposed{plan_, bands, pixels, reaches}, bands);
  }

  Status FindSlopes() {
    DYNPOOL_RETURN_IF_ERROR(MakeFill(real_));
    if (!call_.options.channels_first) plan_.channels = images_.shape[images_.shape.rank() - 1];
    return RunRows(
        WarpSlopes{plan_, WarpBuffer::Of(result_, false), plan_.planes > 0 && plan_.HasCells()},
        plan_.Blocks());
  }

  const Call& call_;
  Host& host_;
  const Operand &images_, &samples_, &result_;
  DType real_;
  Scratch fill_, copy_;
  WarpPlan plan_ = {};
};

}  // namespace

Status RunWarp(const Call& call, const Operand& result, Host& host) {
  return WarpPlanner(call, result, host).Run();
}

}  // namespace tf_dynpool
