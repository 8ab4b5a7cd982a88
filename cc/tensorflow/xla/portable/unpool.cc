// XLA's scatter adds in no fixed order on some devices. So only a maximum is scattered, which finds
// the last value for each position, and sums are taken beforehand, over a sorted list.
#include "cc/tensorflow/xla/portable/unpool.h"

#include "xla/hlo/builder/lib/arithmetic.h"

namespace tf_dynpool {
namespace {

// As an array of shape [1, n], which all the lists here have.
xla::XlaOp AsList(xla::XlaOp buffer, const Shape& capacity) {
  return xla::Reshape(buffer, {1, capacity.Product(0, capacity.rank())});
}

// For each index, the offset that it names in a buffer of `unpooled`, or else that buffer's size.
Index OffsetsOf(const LoweredCall& lowered, const CallGeometry<Index>& geometry,
                const Shape& pooled, const Shape& unpooled, HloResolver& resolver) {
  const Operand& argmax = lowered.call[Input::kArgmax];
  const int rank = pooled.rank(), first = FirstIndexedAxis(lowered.call.options);
  const Index index = Cast<int64_t>(Array(WithCapacity(lowered.Of(argmax).buffer, argmax, pooled)));
  Mask is_inside = true;
  for (int axis = 0; axis < rank; ++axis) {
    is_inside = is_inside && Positions(rank, axis, pooled[axis]) < geometry.input[axis];
  }
  Index limit = 1, offset = Positions(rank, 0, pooled[0]) * (first * unpooled.Product(1, rank));
  for (int axis = rank - 1; axis >= first; --axis) {
    const Index position = index / Max(limit, 1) % Max(geometry.output[axis], 1);
    offset = offset + position * unpooled.Product(axis + 1, rank);
    limit = limit * geometry.output[axis];
  }
  resolver.Note(!is_inside || IsIndexOrNone(index, limit));
  const Index size = unpooled.Product(0, rank);
  return Index(AsList(Select(is_inside && index >= 0, Min(offset, size), size).op(), pooled));
}

// For each offset below `size`, its last place in `offsets`, or -1.
Index LastPlaces(const Index& offsets, int64_t count, int64_t size) {
  xla::ScatterDimensionNumbers numbers;
  numbers.add_inserted_window_dims(0);
  numbers.add_scatter_dims_to_operand_dims(0);
  numbers.set_index_vector_dim(2);
  const xla::XlaOp last =
      xla::Scatter(BroadcastTo(Index(-1), {size}), offsets.op(), Positions(2, 1, count).op(),
                   xla::CreateScalarMaxComputation(xla::S64, Scope::Builder()), numbers);
  return Index(xla::Reshape(last, {1, size}));
}

// Sorts both lists by the offsets, and adds to each value the earlier ones of the same offset.
void SumEqualOffsets(int64_t count, Index* offsets, Data* values) {
  const auto builder = Scope::Builder()->CreateSubBuilder("is_before");
  std::vector<xla::XlaOp> parameters;
  for (const xla::PrimitiveType type : {xla::S64, xla::S64, values->type(), values->type()}) {
    parameters.push_back(xla::Parameter(builder.get(), parameters.size(),
                                        xla::ShapeUtil::MakeScalarShape(type), ""));
  }
  xla::Lt(parameters[0], parameters[1]);
  const xla::XlaOp sorted = xla::Sort({offsets->op(), values->op()}, builder->BuildAndNoteError(),
                                      /*dimension=*/1, /*is_stable=*/true);
  *offsets = Index(xla::GetTupleElement(sorted, 0));
  *values = Data(xla::GetTupleElement(sorted, 1));
  int64_t doublings = 0;
  while (int64_t{1} << doublings < count) ++doublings;
  Index gap = 1;
  Repeat(doublings, {values, &gap}, [&](const Index&) {
    const Index before = Positions(2, 1, count) - gap;
    const Mask shares = before >= 0 && Take(*offsets, before, 1) == *offsets;
    *values = Select(shares, Take(*values, before, 1) + *values, *values);
    gap = gap * 2;
  });
}

}  // namespace

Data EmitUnpool(const LoweredCall& lowered, const CallGeometry<Index>& geometry,
                HloResolver& resolver) {
  const Call& call = lowered.call;
  const Operand& moved = call.Values();
  const bool is_grad = call.operation.role == Role::kGrad;
  const Shape result = Shape::Of(lowered.buffer.dimensions());
  const Shape &pooled = is_grad ? result : moved.capacity,
              &unpooled = is_grad ? moved.capacity : result;
  const int64_t count = pooled.Product(0, pooled.rank()),
                size = unpooled.Product(0, unpooled.rank());
  Index offsets = OffsetsOf(lowered, geometry, pooled, unpooled, resolver);
  const xla::PrimitiveType type = lowered.buffer.element_type();
  const Data zero(xla::Zero(Scope::Builder(), type));
  if (count == 0 || size == 0) return Data(BroadcastTo(zero, {is_grad ? count : size}));

  Data values(AsList(lowered.Of(moved).buffer, moved.capacity));
  if (is_grad) {
    Mask counts = offsets < size;
    if (!call.options.accumulate) {
      const Index last = Take(LastPlaces(offsets, count, size), offsets, 1);
      counts = counts && last == Positions(2, 1, count);
    }
    return Select(counts, Take(values, offsets, 1), zero);
  }
  if (call.options.accumulate) {
    if (type == xla::F16 || type == xla::BF16) values = Data(Cast<float>(values).op());
    SumEqualOffsets(count, &offsets, &values);
    values = Data(xla::ConvertElementType(values.op(), type));
  }
  const Index last = LastPlaces(offsets, count, size);
  return Select(last >= 0, Take(values, last, 1), zero);
}

}  // namespace tf_dynpool
