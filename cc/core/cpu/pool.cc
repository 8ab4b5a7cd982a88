#include "cc/core/cpu/pool.h"

#include <cwchar>

#include "cc/core/cpu/copy/convert.h"
#include "cc/core/cpu/lines.h"
#include "cc/core/cpu/sum/average.h"
#include "cc/core/cpu/tiling/channels_last.h"

namespace tf_dynpool {
namespace {

bool Holds(const uint16_t* numbers, int64_t count, uint16_t sought) {
  // At -O2, the compiler makes vectors only of a loop whose length it knows.
  constexpr int64_t kBlock = 64;
  uint16_t is_found = 0;
  for (; count >= kBlock; count -= kBlock, numbers += kBlock) {
    for (int64_t i = 0; i < kBlock; ++i) is_found |= numbers[i] == sought;
  }
  return is_found || std::count(numbers, numbers + count, sought) > 0;
}

// For floats without padding. wmemchr is the C library's fast search for 32 bits.
bool MayHoldLosingInfinity(Extreme extreme, const Images& images) {
  const uint32_t sign = extreme == Extreme::kMaximum ? 0x80000000 : 0;
  const uint32_t top_bits = sign | (images.dtype == DType::kFloat64   ? 0x7ff00000
                                    : images.dtype == DType::kFloat16 ? 0x7c000000
                                                                      : 0x7f800000);
  if (SizeOf(images.dtype) == 2) {
    return Holds(static_cast<uint16_t*>(images.data), images.Bytes() / 2, top_bits >> 16);
  }
  return std::wmemchr(static_cast<wchar_t*>(images.data), top_bits, images.Bytes() / 4);
}

// A maximum of -inf may stand for a winner that is NaN, which ranks lower.
Status FindWinners(Extreme extreme, const PoolAxis& rows, const PoolAxis& cols, const Images& input,
                   const Images& winners, Host& host) {
  DYNPOOL_RETURN_IF_ERROR(WindowMax(extreme, rows, cols, input, winners, host));
  if (IsInteger(input.dtype) || !MayHoldLosingInfinity(extreme, winners)) return {};
  return GatherFromWinners(extreme, rows, cols, input, input, winners, host);
}

bool ReadsInput(const Call& call) {
  return call.operation.engine == Engine::kWindowMax && call.operation.role != Role::kForward;
}

// The kernels that find winners take longest to start a row.
int64_t WidestSmallPlane(const Call& call) {
  return ReadsInput(call) ? 63 : WidestSmallPlane(call.Values().dtype);
}

// Room for `input` with its planes pooled.
Status BorrowPooled(Scratch& scratch, const Volumes& input, const PoolAxis& rows,
                    const PoolAxis& cols, DType dtype, Volumes* pooled) {
  *pooled = input;
  pooled->planes.height = rows.output;
  pooled->planes.width = cols.output;
  return pooled->MoveTo(scratch, dtype);
}

// Pools the planes first and the depth second, which finds the first maximum in
// row-major order. A transpose takes the other order.
class VolumePool {
 public:
  VolumePool(const Call& call, const PoolAxis& depth, const PoolAxis& rows, const PoolAxis& cols,
             Host& host)
      : call_(call), depth_(depth), rows_(rows), cols_(cols), host_(host) {}

  Status Run(const Flow<Volumes>& chunk) const {
    if (depth_.IsIdentity()) return OverPlanes(chunk);
    const bool is_max = call_.operation.engine == Engine::kWindowMax;
    const bool is_grad = call_.operation.role == Role::kGrad;
    const DType dtype = chunk.input.planes.dtype;
    const bool adds_along_depth = depth_.is_adaptive || depth_.Span() > depth_.stride;
    if (is_max && is_grad && adds_along_depth && dtype != RealOf(dtype)) return RunInFloat32(chunk);

    Scratch value_scratch(host_), maxima_scratch(host_);
    Volumes between, maxima = chunk.input;
    DYNPOOL_RETURN_IF_ERROR(BorrowPooled(value_scratch, chunk.input, rows_, cols_,
                                         is_max ? dtype : RealOf(dtype), &between));
    if (is_max && call_.operation.IsGradient()) {
      DYNPOOL_RETURN_IF_ERROR(
          BorrowPooled(maxima_scratch, chunk.input, rows_, cols_, dtype, &maxima));
      DYNPOOL_RETURN_IF_ERROR(FindWinners(call_.operation.extreme, rows_, cols_, chunk.input.planes,
                                          maxima.planes, host_));
    }
    if (is_grad) {
      DYNPOOL_RETURN_IF_ERROR(OverDepth({maxima, chunk.values, between}));
      return OverPlanes({chunk.input, between, chunk.result});
    }
    DYNPOOL_RETURN_IF_ERROR(OverPlanes({chunk.input, chunk.values, between}));
    return OverDepth({maxima, between, chunk.result});
  }

 private:
  Status OverPlanes(const Flow<Volumes>& flow) const {
    return PoolImages(call_, rows_, cols_, flow.Map([](const Volumes& x) { return x.planes; }),
                      host_);
  }

  Status OverDepth(const Flow<Volumes>& flow) const {
    const auto images = flow.Map([](const Volumes& x) { return x.Sideways(); });
    return PoolImages(call_, depth_, {images.result.width, images.result.width}, images, host_);
  }

  // The scatter kernels take one type, and the sums between the passes need float32.
  Status RunInFloat32(const Flow<Volumes>& chunk) const {
    Scratch input_scratch(host_), value_scratch(host_), result_scratch(host_);
    Flow<Volumes> wide = chunk;
    DYNPOOL_RETURN_IF_ERROR(wide.input.MoveTo(input_scratch, DType::kFloat32));
    DYNPOOL_RETURN_IF_ERROR(wide.values.MoveTo(value_scratch, DType::kFloat32));
    DYNPOOL_RETURN_IF_ERROR(wide.result.MoveTo(result_scratch, DType::kFloat32));
    DYNPOOL_RETURN_IF_ERROR(Convert(chunk.input.planes, wide.input.planes, DType::kFloat32, host_));
    DYNPOOL_RETURN_IF_ERROR(
        Convert(chunk.values.planes, wide.values.planes, DType::kFloat32, host_));
    DYNPOOL_RETURN_IF_ERROR(Run(wide));
    return Convert(wide.result.planes, chunk.result.planes, DType::kFloat32, host_);
  }

  const Call& call_;
  const PoolAxis &depth_, &rows_, &cols_;
  Host& host_;
};

// Each of `choices` picks one of `indices`. Either is -1 for a window of only padding.
template <typename Index>
void WriteChosen(const int64_t* choices, const int64_t* indices, int64_t base,
                 const Images& result) {
  for (int64_t plane = 0; plane < result.count; ++plane) {
    for (int64_t row = 0; row < result.height; ++row) {
      Index* const target =
          static_cast<Index*>(result.data) + plane * result.image_stride + row * result.row_stride;
      for (int64_t i = 0; i < result.width * result.channels; ++i, ++choices) {
        const int64_t index = *choices < 0 ? -1 : indices[*choices];
        target[i] = static_cast<Index>(index < 0 ? -1 : base + index);
      }
    }
  }
}

}  // namespace

Status PoolImages(const Call& call, const PoolAxis& rows, const PoolAxis& cols,
                  const Flow<Images>& images, Host& host) {
  const auto& [input, values, result] = images;
  const Role role = call.operation.role;
  if (rows.IsIdentity() && rows.output == rows.input) {
    if (const auto one = AsOneImage(images)) {
      return PoolImages(call, {one->result.height, one->result.height}, cols, *one, host);
    }
    if (role == Role::kForward && HasLongLines(cols, result)) {
      const auto pool = [&](const PoolAxis& down, const PoolAxis& along, const Images& from,
                            const Images& to, Host& share) {
        return PoolImages(call, down, along, {from, from, to}, share);
      };
      return PoolInPieces(cols, values, result, host, pool);
    }
    if (role == Role::kGrad && !ReadsInput(call) && HasLongLines(cols, result)) {
      return SpreadInPieces(call.options, cols, values, result, host);
    }
  }
  if (const int64_t group = GroupOfSmallPlanes(images, WidestSmallPlane(call))) {
    return WithChannelsLast(images, ReadsInput(call), result.count, group, host,
                            [&](const Flow<Images>& wide, Host& share) {
                              return PoolImages(call, rows, cols, wide, share);
                            });
  }
  if (call.operation.engine == Engine::kWeightedSum) {
    return Average(call.options, rows, cols, role == Role::kGrad, values, result, host);
  }
  const Extreme extreme = call.operation.extreme;
  if (role == Role::kForward) return WindowMax(extreme, rows, cols, values, result, host);
  if (role == Role::kGrad)
    return ScatterToWinners(extreme, rows, cols, input, values, result, host);
  return GatherFromWinners(extreme, rows, cols, input, values, result, host);
}

Status PoolVolumes(const Call& call, const PoolAxis& depth, const PoolAxis& rows,
                   const PoolAxis& cols, const Flow<Volumes>& volumes, Host& host) {
  const bool has_padding = HasPadding(volumes);
  // Small volumes of one channel are transposed once, as tall planes, for both passes.
  const Flow<Images> tall = volumes.Map([](const Volumes& x) { return x.AsTallPlanes(); });
  if (const int64_t group =
          !AreDense(volumes) ? 0 : GroupOfSmallPlanes(tall, WidestSmallPlane(call))) {
    const auto pool = [&](const Flow<Images>& wide, Host& share) {
      const Flow<Volumes> own = {volumes.input.HeldIn(wide.input),
                                 volumes.values.HeldIn(wide.values),
                                 volumes.result.HeldIn(wide.result)};
      return PoolVolumes(call, depth, rows, cols, own, share);
    };
    return WithChannelsLast(tall, ReadsInput(call), tall.result.count, group, host, pool);
  }
  const bool averages =
      call.operation.engine == Engine::kWeightedSum && call.operation.role != Role::kGrad;
  if (averages && !has_padding) {
    const auto status = TryToAverageVolumes(call.options, depth, rows, cols, volumes.values.planes,
                                            volumes.result.planes, host);
    if (status) return *status;
  }
  // Windows that tile the depth are each a volume of their own, which makes for small chunks.
  if (!has_padding && depth.output > 1 && depth.Tiles()) {
    return PoolVolumes(call, {depth.ksize, 1, depth.ksize, depth.ksize}, rows, cols,
                       volumes.Map([&](const Volumes& x) { return x.Split(depth.output); }), host);
  }
  return ForEachChunk(volumes, host, [&](const Flow<Volumes>& chunk, int64_t, Host& share) {
    return VolumePool(call, depth, rows, cols, share).Run(chunk);
  });
}

// Each plane's windows get the index of their winner, and the depth picks among those.
Status IndexVolumes(const PoolAxis& depth, const PoolAxis& rows, const PoolAxis& cols,
                    const Flow<Volumes>& volumes, const IndexLayout& layout, Host& host) {
  const int64_t traffic = volumes.input.planes.Bytes() + volumes.result.planes.Bytes();
  return RunParts(volumes.result.count, traffic, host, [&](int64_t index, Host& share) {
    constexpr Extreme kMaximum = Extreme::kMaximum;
    const Volumes input = volumes.input.Slice({index, index + 1});
    const Images result = volumes.result.Slice({index, index + 1}).planes;
    Scratch winner_scratch(share), index_scratch(share), choice_scratch(share);
    Volumes winners, indices;
    DYNPOOL_RETURN_IF_ERROR(
        BorrowPooled(winner_scratch, input, rows, cols, input.planes.dtype, &winners));
    DYNPOOL_RETURN_IF_ERROR(
        BorrowPooled(index_scratch, input, rows, cols, DType::kInt64, &indices));
    DYNPOOL_RETURN_IF_ERROR(FindWinners(kMaximum, rows, cols, input.planes, winners.planes, share));
    const int64_t plane_size = rows.input * cols.input * layout.channels;
    const IndexLayout in_volume = {1, layout.channels, plane_size};
    DYNPOOL_RETURN_IF_ERROR(GatherFromWinners(kMaximum, rows, cols, input.planes, {},
                                              indices.planes, share, &in_volume));

    // One image, with a plane in each row.
    const int64_t length = winners.planes.image_stride;
    const Images stack = {
        winners.planes.data, winners.planes.dtype, 1, depth.input, 1, length, 0, length, false};
    Images choices = stack;
    choices.height = depth.output;
    DYNPOOL_RETURN_IF_ERROR(choices.MoveTo(choice_scratch, DType::kInt64));
    const IndexLayout in_stack = {1, length, 0};
    DYNPOOL_RETURN_IF_ERROR(
        GatherFromWinners(kMaximum, depth, {1, 1}, stack, {}, choices, share, &in_stack));
    const int64_t base = index / layout.planes * layout.example_size +
                         index % layout.planes * depth.input * plane_size;
    const auto write = result.dtype == DType::kInt32 ? WriteChosen<int32_t> : WriteChosen<int64_t>;
    write(static_cast<int64_t*>(choices.data), static_cast<int64_t*>(indices.planes.data), base,
          result);
    return Status();
  });
}

}  // namespace tf_dynpool
