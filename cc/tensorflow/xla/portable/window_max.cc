#include "cc/tensorflow/xla/portable/engines.h"
#include "xla/hlo/builder/lib/constants.h"

namespace tf_dynpool {
namespace {

Data ZeroOf(const Data& like) { return Data(xla::Zero(Scope::Builder(), like.type())); }
Data LowestOf(const Data& like) { return Data(xla::MinValue(Scope::Builder(), like.type())); }

Data Maxima(const Pass& pass, const Data& input) {
  Data best = pass.Fill(LowestOf(input), input, pass.output_capacity);
  pass.ForEachInput({&best}, [&](const Index&, const Index& position, const Mask& is_tap) {
    const Data candidate = Take(input, position, pass.axis);
    best = Select(is_tap && candidate > best, candidate, best);
  });
  return best;
}

// Elements of the input, each with its id, or -1 for none, and a value that goes with it.
struct Candidates {
  // A total order, in which NaN comes last. So the winners do not depend on the order of passes.
  Mask Beats(const Candidates& other) const {
    const Mask is_nan = element != element, other_is_nan = other.element != other.element;
    const Mask ties = element == other.element || (is_nan && other_is_nan);
    const Mask is_better = element > other.element || (other_is_nan && !is_nan);
    return id >= 0 && (other.id < 0 || is_better || (ties && id < other.id));
  }

  Data element;
  Index id;
  Data value;
};

Candidates Winners(const Pass& pass, const Candidates& all) {
  const auto fill = [&](auto value) { return pass.Fill(value, all.element, pass.output_capacity); };
  Candidates best = {fill(ZeroOf(all.element)), fill(Index(-1)), fill(ZeroOf(all.value))};
  pass.ForEachInput({&best.element, &best.id, &best.value}, [&](const Index&, const Index& position,
                                                                const Mask& is_tap) {
    const auto take = [&](auto array) { return Take(array, position, pass.axis); };
    const Candidates candidate = {take(all.element), take(all.id), take(all.value)};
    const Mask wins = is_tap && candidate.Beats(best);
    best = {Select(wins, candidate.element, best.element), Select(wins, candidate.id, best.id),
            Select(wins, candidate.value, best.value)};
  });
  return best;
}

// `ids` has the ids before each pass, and after the last.
template <typename Real>
Data Scatter(const std::vector<Pass>& passes, const std::vector<Index>& ids, const Data& values) {
  Hlo<Real> sums = Cast<Real>(values);
  for (size_t i = passes.size(); i-- > 0;) {
    const Pass& pass = passes[i];
    Sum<Real> sum(pass.Fill(Hlo<Real>(0), sums, pass.input_capacity));
    pass.ForEachOutput(sum.State(), [&](const Index& output, const Index&, const Mask& is_tap) {
      const Mask has_won = is_tap && Take(ids[i + 1], output, pass.axis) == ids[i];
      sum.Add(Select(has_won, Take(sums, output, pass.axis), 0));
    });
    sums = sum.total();
  }
  return Data(xla::ConvertElementType(sums.op(), values.type()));
}

}  // namespace

Data EmitWindowMax(const Operation& operation, const std::vector<Pass>& passes, const Data& given,
                   const Data& values, const Index& ids) {
  const Role role = operation.role;
  const auto mirror = [&](const Data& data) {
    if (operation.extreme == Extreme::kMaximum) return data;
    return Data(xla::primitive_util::IsIntegralType(data.type()) ? xla::Not(data.op())
                                                                 : xla::Neg(data.op()));
  };
  const Data input = mirror(given);
  if (role == Role::kForward) {
    Data maxima = input;
    for (const Pass& pass : passes) maxima = Maxima(pass, maxima);
    return mirror(maxima);
  }
  // XLA drops the values from a loop whose result does not need them.
  Candidates winners = {input, Index(BroadcastTo(ids, input.dims())),
                        role == Role::kGradGrad ? values : input};
  std::vector<Index> all_ids = {winners.id};
  for (const Pass& pass : passes) {
    winners = Winners(pass, winners);
    all_ids.push_back(winners.id);
  }
  if (role == Role::kArgmax) return Data(winners.id.op());
  if (role == Role::kGradGrad) return winners.value;
  return values.type() == xla::F64 ? Scatter<double>(passes, all_ids, values)
                                   : Scatter<float>(passes, all_ids, values);
}

}  // namespace tf_dynpool
