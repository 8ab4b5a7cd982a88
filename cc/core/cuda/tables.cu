#include "cc/core/cuda/elements.h"
#include "cc/core/cuda/grid.h"
#include "cc/core/cuda/tables.h"

namespace tf_dynpool::cuda {
namespace {

// The threads that share the weights of one entry of a resize.
constexpr int kThreadsPerEntry = 8;

// One position of one example's table.
template <typename Real>
class Entry {
 public:
  __device__ Entry(const Tables& tables, const AxisTable& table, int64_t example, int64_t position)
      : tables(tables),
        table(table),
        position(position),
        example_(example),
        index_(table.EntryOf(example, position)),
        first_weight_(example * table.weights_per_example) {
    const Geometry& geometry = tables.geometry.get();
    is_valid = geometry.is_valid;
    is_identity = is_valid && table.axis == AxisTable::kIdentity;
    if (is_valid && !is_identity) {
      axis = AxisOf(table.axis);
      if (tables.operation.Pads())
        margin = tables.geometry.Placed(tables.options, table.axis, example).begin;
    }
    sources = table.is_transposed ? axis.output : axis.input;
    targets = table.is_transposed ? axis.input : axis.output;
    only_converts = is_valid && tables.operation.family == Family::kResize &&
                    tables.options.IsPlainBilinear() && !tables.operation.HasBox();
    for (int i = 0; only_converts && i < tables.options.SpatialRank(); ++i) {
      const PoolAxis spatial = AxisOf(FirstSpatialAxis() + i);
      only_converts = spatial.input == spatial.output;
    }
  }

  template <typename Float>
  __device__ SamplingAxis<Float> Sampler() const {
    if (!tables.operation.HasBox()) return {tables.options, axis.input, axis.output};
    const RangeOf<float> side = tables.geometry.boxes[example_][table.axis - FirstSpatialAxis()];
    return {tables.options, axis.input, axis.output, {side.begin, side.end}};
  }

  __device__ void SetTaps(WindowTaps<int64_t> taps, int64_t step, int64_t weight_step,
                          Range reach) const {
    table.taps[index_] = {static_cast<int32_t>(taps.first), static_cast<int32_t>(taps.count),
                          static_cast<int32_t>(step), static_cast<int32_t>(weight_step)};
    table.reaches[index_] = {static_cast<int32_t>(reach.begin), static_cast<int32_t>(reach.end)};
  }
  __device__ void SetEmpty(int64_t beside) const { SetTaps({0, 0}, 1, 0, {beside, beside}); }
  __device__ void SetCopy(int64_t source) const {
    SetTaps({source, 1}, 1, 0, {source, source + 1});
    if (table.weights != nullptr) SetWeight(position, 1);
  }
  __device__ void SetWeight(int64_t offset, Real weight) const {
    static_cast<Real*>(table.weights)[first_weight_ + offset] = weight;
  }
  __device__ void SetSample(int64_t low, int64_t high, Real weight) const {
    static_cast<Sample<Real>*>(table.samples)[index_] = {static_cast<uint32_t>(low),
                                                         static_cast<uint32_t>(high), weight};
  }

  const Tables& tables;
  const AxisTable& table;
  const int64_t position;
  PoolAxis axis;
  // The true extents.
  int64_t sources, targets;
  // The outputs before those of `axis`, in a resize with padding.
  int64_t margin = 0;
  bool is_valid, is_identity, only_converts;

 private:
  __device__ int FirstSpatialAxis() const {
    return tables.options.FirstSpatialAxis(tables.options.PoolRank());
  }

  __device__ PoolAxis AxisOf(int number) const {
    const GeometrySource& geometry = tables.geometry;
    PoolAxis whole = geometry.get().axes[number];
    whole.input = geometry.InputOf(tables.options, number, example_);
    if (tables.operation.Pads())
      whole.output = geometry.Placed(tables.options, number, example_).size();
    return tables.operation.family == Family::kAdaptivePool
               ? PoolAxis::Adaptive(whole.input, whole.output)
               : whole;
  }

  int64_t example_, index_, first_weight_;
};

// An average has one weight per window, so its transpose has one per source.
template <typename Real>
struct Windows {
  using Weight = Real;
  static constexpr int kLanes = 1;

  __device__ static void Fill(const Entry<Real>& entry, int) {
    const PoolAxis& axis = entry.axis;
    const int64_t position = entry.position;
    if (entry.table.weights != nullptr && position < axis.output) {
      const int64_t divisor = axis.DivisorOf(position, entry.tables.options);
      entry.SetWeight(position, 1 / static_cast<Real>(divisor));
    }
    if (position >= entry.table.targets) return;
    if (entry.is_identity) return entry.SetCopy(position);
    if (position >= entry.targets) return entry.SetEmpty(entry.sources);
    const Range alone = {position, position + 1};
    if (entry.table.is_transposed) {
      const int64_t period = axis.Period();
      entry.SetTaps(axis.WindowsHolding(position), period, period, axis.OutputsOver(alone));
    } else {
      entry.SetTaps(axis.TapsOf(position), Min(axis.dilation, axis.input), 0, axis.InputsOf(alone));
    }
  }
};

// The weights lie tap by tap, so that neighbouring targets read neighbouring weights.
template <typename Float, typename Real>
struct Filters {
  using Weight = Real;
  static constexpr int kLanes = kThreadsPerEntry;

  __device__ static void Fill(const Entry<Real>& entry, int lane) {
    const bool is_transposed = entry.table.is_transposed;
    const int64_t target = entry.position - (is_transposed ? 0 : entry.margin);
    const int64_t skipped = is_transposed ? entry.margin : 0;
    const bool is_inside = entry.is_identity || (target >= 0 && target < entry.targets);
    if (!is_inside || entry.is_identity || entry.only_converts) {
      if (lane > 0) return;
      return is_inside ? entry.SetCopy(skipped + target)
                       : entry.SetEmpty(target < 0 ? 0 : skipped + entry.sources);
    }
    const SamplingAxis<Float> axis = entry.template Sampler<Float>();
    const Range taps =
        is_transposed ? WindowsHolding(axis, target, entry.sources) : axis.TapsOf(target);
    // The targets that have any taps. A small box has few, and each of them many taps.
    const int64_t step =
        is_transposed ? axis.TapsOf(entry.sources - 1).end - axis.TapsOf(0).begin : entry.targets;
    const Range reach = {skipped + taps.begin, skipped + taps.end};
    if (lane == 0) entry.SetTaps({reach.begin, reach.size()}, 1, step, reach);
    Float normalizer = is_transposed ? 1 : NormalizerOf(axis, target);
    for (int64_t tap = lane; tap < taps.size(); tap += kLanes) {
      const int64_t source = taps.begin + tap;
      if (is_transposed) normalizer = NormalizerOf(axis, source);
      const Float weight =
          is_transposed ? axis.WeightOf(source, target) : axis.WeightOf(target, source);
      entry.SetWeight(entry.position + tap * step, static_cast<Real>(weight * normalizer));
    }
  }

  __device__ static Float NormalizerOf(const SamplingAxis<Float>& axis, int64_t output) {
    if (!axis.IsNormalized()) return 1;
    const Range taps = axis.TapsOf(output);
    double sum = 0;
    for (int64_t input = taps.begin; input < taps.end; ++input) sum += axis.WeightOf(output, input);
    return axis.Normalizer(static_cast<Float>(sum));
  }

  // Bisects, since neither end of the taps ever moves back.
  __device__ static Range WindowsHolding(const SamplingAxis<Float>& axis, int64_t input,
                                         int64_t outputs) {
    Range covering;
    for (int64_t step = int64_t{1} << (63 - __clzll(outputs)); step > 0; step /= 2) {
      const int64_t begin = covering.begin + step, end = covering.end + step;
      const bool is_past = axis.TapsOf(Min(begin, outputs) - 1).end <= input;
      const bool has_begun = axis.TapsOf(Min(end, outputs) - 1).begin <= input;
      if (begin <= outputs && is_past) covering.begin = begin;
      if (end <= outputs && has_begun) covering.end = end;
    }
    return covering;
  }
};

template <typename Float, typename Real>
struct Samples {
  using Weight = Real;
  static constexpr int kLanes = 1;

  __device__ static void Fill(const Entry<Real>& entry, int) {
    // A margin is overwritten later. The first row of a band must not be empty.
    const int64_t position = Max<int64_t>(entry.position - entry.margin, 0);
    if (!entry.is_identity && position >= entry.targets)
      return entry.SetSample(0, 0, Sample<Real>::kEmpty);
    if (entry.is_identity || entry.only_converts) {
      return entry.SetSample(position, position,
                             entry.only_converts ? Sample<Real>::kOnlyConverts : 0);
    }
    const SamplingAxis<Float> axis = entry.template Sampler<Float>();
    if (entry.tables.options.method == Method::kNearest) {
      return entry.SetSample(axis.NearestOf(position), axis.NearestOf(position), 0);
    }
    const auto lerp = axis.LerpOf(position);
    entry.SetSample(lerp.low, lerp.high, static_cast<Real>(lerp.weight));
  }
};

struct TabulateJob {
  Tables tables;
  // The tables lie end to end in one range of items.
  int64_t ends[Tables::kCapacity];
  Radix positions[Tables::kCapacity];
};

template <typename Filler>
__global__ void FillTables(const __grid_constant__ TabulateJob job) {
  for (int64_t item = FirstItem(); item < job.ends[job.tables.count - 1] * Filler::kLanes;
       item += ItemStep()) {
    int64_t index = item / Filler::kLanes;
    int table = 0;
    while (index >= job.ends[table]) ++table;
    if (table > 0) index -= job.ends[table - 1];
    const int64_t position = job.positions[table].Pop(index);
    Filler::Fill({job.tables, job.tables.axes[table], index, position}, item % Filler::kLanes);
  }
}

template <typename Filler>
Status Fill(const Tables& tables, const Device& device) {
  TabulateJob job = {tables, {}, {}};
  int64_t entries = 0;
  for (int i = 0; i < tables.count; ++i) {
    const AxisTable& table = tables.axes[i];
    const int64_t positions = Max(table.targets, table.weights_follow_sources ? table.sources : 0);
    job.positions[i] = Radix(positions);
    job.ends[i] = entries += positions * table.examples;
  }
  return Launch(FillTables<Filler>, BlocksFor(entries * Filler::kLanes), device, job);
}

// A bound on targets times their most taps, for any true extents within the capacities.
int64_t WeightsOfResize(const Options& options, const AxisTable& table) {
  const int64_t longer = Max(table.sources, table.targets);
  const auto diameter = static_cast<int64_t>(2 * FilterRadius(options.method));
  // Aligned corners can double a ratio. Rounding moves a float32 position by 2^-22 of it.
  return (2 * diameter + 8) * longer + table.targets * (2 + (table.sources >> 20));
}

template <typename T>
Status Borrow(Device& device, int64_t examples, int64_t count, int64_t size, T** memory) {
  DYNPOOL_RETURN_IF_ERROR(CheckIndexable("A table", Shape::Of(std::array{examples, count})));
  void* bytes;
  DYNPOOL_RETURN_IF_ERROR(device.Allocate(examples * count * size, &bytes));
  *memory = static_cast<T*>(bytes);
  return {};
}

Status BorrowTable(const Tables& tables, bool as_samples, Device& device, AxisTable& table) {
  const int64_t examples = table.examples, targets = table.targets;
  if (as_samples) return Borrow(device, examples, targets, sizeof(Sample<double>), &table.samples);
  DYNPOOL_RETURN_IF_ERROR(Borrow(device, examples, targets, sizeof(Taps), &table.taps));
  DYNPOOL_RETURN_IF_ERROR(Borrow(device, examples, targets, sizeof(Reach), &table.reaches));
  if (tables.operation.engine == Engine::kWindowMax) return {};
  const bool has_filter =
      tables.operation.family == Family::kResize && table.axis != AxisTable::kIdentity;
  table.weights_follow_sources = table.is_transposed && tables.operation.family != Family::kResize;
  table.weights_per_example = has_filter ? WeightsOfResize(tables.options, table)
                              : table.weights_follow_sources ? table.sources
                                                             : targets;
  return Borrow(device, examples, table.weights_per_example, SizeOf(RealOf(tables.forward_type)),
                &table.weights);
}

template <template <typename, typename> class Filler>
Status FillForResize(const Tables& tables, bool has_float64_weights, const Device& device) {
  if (!HasFloat64Positions(tables.options, tables.forward_type)) {
    return has_float64_weights ? Fill<Filler<float, double>>(tables, device)
                               : Fill<Filler<float, float>>(tables, device);
  }
  return has_float64_weights ? Fill<Filler<double, double>>(tables, device)
                             : Fill<Filler<double, float>>(tables, device);
}

}  // namespace

Status Tabulate(Tables& tables, bool as_samples, Device& device) {
  for (int i = 0; i < tables.count; ++i) {
    DYNPOOL_RETURN_IF_ERROR(BorrowTable(tables, as_samples, device, tables.axes[i]));
  }
  const bool is_float64 = tables.forward_type == DType::kFloat64;
  if (as_samples) {
    return FillForResize<Samples>(tables, is_float64 && tables.options.IsPlainBilinear(), device);
  }
  if (tables.operation.family == Family::kResize) {
    return FillForResize<Filters>(tables, is_float64, device);
  }
  return is_float64 ? Fill<Windows<double>>(tables, device) : Fill<Windows<float>>(tables, device);
}

}  // namespace tf_dynpool::cuda
