// One record for each family of ops, with its rules for shapes and values. A record has:
//
//   Resolve()        validates a call with any resolver. It finds the shape of the input in
//                    `geometry`, and adds that of the forward pass's output.
//   CheckValues()    checks the tables of a call, if they are in host memory.
//   LargestResult()  gives extents that hold the result for any operands within their capacities,
//                    with kUnknown where nothing limits it.
//
// Each back end picks a family's kernels in its Run().
#pragma once

#include "cc/core/call/operations.h"
#include "cc/core/geometry/box_geometry.h"
#include "cc/core/geometry/pool_geometry.h"
#include "cc/core/geometry/size_geometry.h"
#include "cc/core/geometry/unpool_geometry.h"
#include "cc/core/geometry/warp_geometry.h"

namespace tf_dynpool {

template <typename Int>
struct CallGeometry {
  // The shapes of the forward pass, and that of this call's result.
  Extents<Int> input, output, result;
  // Only for Family::kPool.
  PoolGeometryOf<Int> windows;
};

template <typename Resolver>
using GeometryFor = CallGeometry<IntOf<Resolver>>;

// For the families whose input has exactly one batch axis.
template <typename Resolver>
DYNPOOL_HD Status RequireBatch(Resolver& resolver, const Call& call,
                               Extents<IntOf<Resolver>>* input) {
  const Options& options = call.options;
  DYNPOOL_RETURN_IF_ERROR(RequirePoolRank(options, call.Source().shape, input));
  if (options.spatial_rank > 1) return {};
  // The axis before a lone spatial one serves the kernels as rows.
  return resolver.Require((*input)[options.FirstSpatialAxis(3) - 1] <= kMaxExtent,
                          "input of shape ", *input,
                          " has more than the limit of 2^31 - 1 rows. Pool it in parts.");
}

struct WithoutTables {
  static Status CheckValues(const Call&, const Shape&) { return {}; }
};

struct PoolFamily : WithoutTables {
  template <typename Resolver>
  DYNPOOL_HD static Status Resolve(Resolver& resolver, const Call& call,
                                   GeometryFor<Resolver>& geometry) {
    const Operation& operation = call.operation;
    DYNPOOL_RETURN_IF_ERROR(operation.role == Role::kOutputShape
                                ? ReadInputShape(resolver, call, &geometry.input)
                                : RequireBatch(resolver, call, &geometry.input));
    const bool may_pool_channels =
        operation.engine == Engine::kWindowMax && operation.role != Role::kArgmax;
    DYNPOOL_RETURN_IF_ERROR(PoolResolution<Resolver>(resolver, call, &geometry.windows)
                                .Resolve(geometry.input, may_pool_channels));
    geometry.output.rank = geometry.input.rank;
    for (int axis = 0; axis < geometry.input.rank; ++axis) {
      geometry.output[axis] = geometry.windows[axis].output;
    }
    return {};
  }
  static Status LargestResult(const Call& call, Shape* largest);

 private:
  template <typename Resolver>
  DYNPOOL_HD static Status ReadInputShape(Resolver& resolver, const Call& call,
                                          Extents<IntOf<Resolver>>* input) {
    const Operand& given = call.Source();
    const int64_t length = given.Length();
    input->rank = call.options.PoolRank();
    const auto require = [&](auto condition) {
      return resolver.Require(condition, "input_shape must be ", input->rank,
                              " integers that are not negative, but is ", given, ".");
    };
    DYNPOOL_RETURN_IF_ERROR(
        require(given.shape.rank() <= 1 && (length == kUnknown || length == input->rank)));
    for (int axis = 0; axis < input->rank; ++axis) {
      (*input)[axis] = resolver.Integer(given, axis);
      DYNPOOL_RETURN_IF_ERROR(require((*input)[axis] >= 0));
    }
    return {};
  }
};

// The resolver checks the rows of a valid_size.
struct AdaptivePoolFamily : WithoutTables {
  template <typename Resolver>
  DYNPOOL_HD static Status Resolve(Resolver& resolver, const Call& call,
                                   GeometryFor<Resolver>& geometry) {
    DYNPOOL_RETURN_IF_ERROR(RequireBatch(resolver, call, &geometry.input));
    geometry.output = geometry.input;
    return SizeResolution<Resolver>(resolver, call).ResolveBins(&geometry.output);
  }
  static Status LargestResult(const Call& call, Shape* largest);
};

struct ResizeFamily {
  template <typename Resolver>
  DYNPOOL_HD static Status Resolve(Resolver& resolver, const Call& call,
                                   GeometryFor<Resolver>& geometry) {
    const Options& options = call.options;
    if (geometry.input.rank != kUnknown && geometry.input.rank <= options.spatial_rank) {
      return InvalidArgument("images must have rank ", options.spatial_rank + 1, " or more, [..., ",
                             options.channels_first ? "channels, " : "", SpatialAxes(options),
                             options.channels_first ? "" : ", channels", "], but has shape ",
                             call.Source().shape, ".");
    }
    geometry.output = geometry.input;
    DYNPOOL_RETURN_IF_ERROR(
        SizeResolution<Resolver>(resolver, call).ResolveResize(&geometry.output));
    DYNPOOL_RETURN_IF_ERROR(RequireScalar(call, Input::kFillValue, "fill_value"));
    return RequireBoxShape(resolver, call, geometry.output);
  }
  static Status CheckValues(const Call& call, const Shape& input);
  static Status LargestResult(const Call& call, Shape* largest);
};

struct CropFamily {
  template <typename Resolver>
  DYNPOOL_HD static Status Resolve(Resolver& resolver, const Call& call,
                                   GeometryFor<Resolver>& geometry) {
    DYNPOOL_RETURN_IF_ERROR(AdaptivePoolFamily::Resolve(resolver, call, geometry));
    return ResolveBoxes(resolver, call, &geometry.output);
  }
  static Status CheckValues(const Call& call, const Shape& input);
  static Status LargestResult(const Call& call, Shape* largest);
};

// Any position is valid.
struct WarpFamily : WithoutTables {
  template <typename Resolver>
  DYNPOOL_HD static Status Resolve(Resolver& resolver, const Call& call,
                                   GeometryFor<Resolver>& geometry) {
    return WarpResolution<Resolver>(resolver, call, &geometry.input, &geometry.output).Resolve();
  }
  static Status LargestResult(const Call& call, Shape* largest);
};

// The indices are as many as the values, so the kernels check them as they read them.
struct UnpoolFamily : WithoutTables {
  template <typename Resolver>
  DYNPOOL_HD static Status Resolve(Resolver& resolver, const Call& call,
                                   GeometryFor<Resolver>& geometry) {
    return ResolveUnpooling(resolver, call, geometry.input, &geometry.output);
  }
  static Status LargestResult(const Call& call, Shape* largest);
  // Names the first index that is out of range. They are in host memory.
  static Status CheckIndices(const Call& call);
};

// Calls `visit` with the record.
DYNPOOL_HD_TEMPLATE
template <typename Visitor>
DYNPOOL_HD Status VisitFamily(Family family, Visitor visit) {
  switch (family) {
    case Family::kPool: return visit(PoolFamily{});
    case Family::kAdaptivePool: return visit(AdaptivePoolFamily{});
    case Family::kResize: return visit(ResizeFamily{});
    case Family::kCrop: return visit(CropFamily{});
    case Family::kUnpool: return visit(UnpoolFamily{});
    case Family::kWarp: break;
  }
  return visit(WarpFamily{});
}

}  // namespace tf_dynpool
