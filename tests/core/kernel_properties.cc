#include <memory>

#include "cc/core/cpu/tiling/subnormals.h"
#include "cc/host/thread_pool_host.h"
#include "tests/core/properties.h"
#include "tests/core/reference.h"
#include "tests/core/test_host.h"

namespace tf_dynpool::testing {
namespace {

// A copy that ends where its allocation does, and starts anywhere in a cache line.
class Copy {
 public:
  Copy(const HostTensor& tensor, Choices& choices)
      : offset_(SizeOf(tensor.dtype) * (choices.Chance(2) ? 0 : choices.Between(0, 15))),
        memory_(static_cast<char*>(TestHost().Allocate(offset_ + tensor.bytes.size())), std::free) {
    std::copy(tensor.bytes.begin(), tensor.bytes.end(), data());
  }

  char* data() const { return memory_.get() + offset_; }
  bool HasCleanLead() const { return std::count(memory_.get(), data(), 0x7e) == offset_; }

 private:
  int64_t offset_;
  std::unique_ptr<char, void (*)(void*)> memory_;
};

void DrawTuning(InstructionSet instruction_set, Choices& choices) {
  const auto size = [&](int most) { return int64_t{1} << choices.Between(0, most); };
  Tuning& tuning = ActiveTuning();
  tuning = choices.Chance(4)
               ? Tuning{}
               : Tuning{size(8), size(15), size(18), size(16), choices.Chance(2) ? 0 : size(24)};
  tuning.traffic_worth_avx512 = 0;
  tuning.widest = instruction_set;
}

// The host that TensorFlow's kernels use, over threads of its own.
Status RunOnThreadPool(const Call& call, const Operand& result, int threads) {
  std::vector<std::thread> pool;
  ThreadPoolHost host(
      threads, [&](std::function<void()> task) { pool.emplace_back(task); }, result);
  const Status status = Run(call, result, host);
  for (std::thread& thread : pool) thread.join();
  return status;
}

// Gives nothing if an allocation was made to fail, or there is a `problem`.
std::optional<HostTensor> RunOnce(const Case& tested, const Shape& shape,
                                  InstructionSet instruction_set, int failing, Choices& choices,
                                  std::string* problem) {
  DrawTuning(instruction_set, choices);
  const int threads = std::array{1, 2, 7}[choices.Between(0, 2)];
  std::vector<Operand> operands = tested.InMemory();
  std::vector<Copy> buffers;
  for (size_t i = 0; i < operands.size(); ++i)
    operands[i].data = buffers.emplace_back(tested.operands[i], choices).data();
  HostTensor tensor(tested.result_type, shape, tested.known_result.capacity);
  std::fill(tensor.bytes.begin(), tensor.bytes.end(), choices.Between(1, 255));
  const Copy buffer(tensor, choices);
  const Operand result = Operand::At(tensor.dtype, shape, tensor.capacity, buffer.data());

  const ScopedSubnormals callers_mode(/*flush=*/choices.Chance(2));
  TestHost host(threads, failing);
  const Call call = tested.CallOn(operands);
  const Status status = failing < 0 && choices.Chance(4) ? RunOnThreadPool(call, result, threads)
                                                         : Run(call, result, host);
  if (status.code() != (host.HasFailed() ? Status::Code::kOutOfMemory : Status::Code::kOk)) {
    *problem = tested.Complain("The status is \"", status.message(), "\"");
  }
  if (!buffer.HasCleanLead()) *problem = tested.Complain("It wrote before the result");
  for (size_t i = 0; i < buffers.size(); ++i) {
    const std::vector<char>& bytes = tested.operands[i].bytes;
    if (!std::equal(bytes.begin(), bytes.end(), buffers[i].data()))
      *problem = tested.Complain("It changed an input");
  }
  if (host.HasFailed() || !problem->empty()) return std::nullopt;
  std::copy_n(buffer.data(), tensor.bytes.size(), tensor.bytes.begin());
  return tensor;
}

// Moves the floats to where they, or their sums, are subnormal.
void Shrink(Case& tested) {
  for (int i = 0; i < tested.operation->data.size(); ++i) {
    HostTensor& tensor = tested.operands[i];
    const int exponent = tensor.dtype == DType::kFloat64   ? -1024
                         : tensor.dtype == DType::kFloat16 ? -16
                                                           : -128;
    for (int64_t at = 0; !IsInteger(tensor.dtype) && at < tensor.Size(); ++at)
      tensor.Set(at, std::ldexp(tensor.Get(at), exponent));
  }
}

// One NaN is as good as another.
bool AreIdentical(Number a, Number b) {
  return std::isnan(a) ? std::isnan(b) : a == b && std::signbit(a) == std::signbit(b);
}

// Gives what is wrong with `actual`, beside the result without the flag.
std::string CheckFixedPoint(Case tested, const Shape& shape, const std::vector<Number>& actual,
                            Choices& choices) {
  tested.options.fixed_point = false;
  std::string problem;
  const std::optional<HostTensor> result =
      RunOnce(tested, shape, checked_sets[0], -1, choices, &problem);
  if (!result) return problem;
  const auto is_flat = [](const std::vector<Number>& levels) {
    return std::adjacent_find(levels.begin(), levels.end(), std::not_equal_to()) == levels.end();
  };
  const std::vector<Number> exact = result->Numbers();
  const int allowed = is_flat(tested.operands[0].Numbers()) ? 0 : 1;
  for (size_t i = 0; i < exact.size(); ++i) {
    if (std::abs(actual[i] - exact[i]) <= allowed) continue;
    return tested.Complain("Element ", static_cast<int64_t>(i), " is ", static_cast<int>(exact[i]),
                           ", but with fixed_point ", static_cast<int>(actual[i]));
  }
  return {};
}

}  // namespace

std::string CheckKernels(const Case& drawn, Choices& choices) {
  Case tested = drawn;
  // Subnormals may be flushed, so they need only give the same bits in each run.
  const bool has_subnormals = choices.Chance(12);
  if (has_subnormals) Shrink(tested);
  std::vector<std::vector<Number>> values;
  for (const HostTensor& tensor : tested.operands) {
    // The XLA handler refuses this before it calls the core.
    if (!Fits(tensor.shape, tensor.capacity)) return {};
    values.push_back(tensor.Numbers());
  }
  const std::vector<Operand> operands = tested.InMemory();
  const Call call = tested.CallOn(operands);
  const std::optional<ReferenceGeometry> geometry = GeometryOf(call);
  Shape shape;
  const Status status = ResultShape(call, &shape);
  if (status.ok() != geometry.has_value())
    return tested.Complain("Validation says \"", status.message(), "\"");
  if (!status.ok()) return {};
  if (!Fits(shape, tested.known_result.capacity))
    return tested.Complain("The capacity is less than ", shape);
  if (call.operation.family == Family::kUnpool && !UnpoolResultOf(call, *geometry, values)) {
    HostTensor result(tested.result_type, shape, tested.known_result.capacity);
    TestHost host(2);
    const bool is_refused =
        Run(call, result.AsOperand(), host).code() == Status::Code::kInvalidArgument;
    return is_refused ? "" : tested.Complain("It took an index that is out of range");
  }
  const std::vector<Expected> expected =
      shape.IsEmpty() ? std::vector<Expected>() : ResultOf(call, *geometry, values);

  std::string problem;
  std::vector<Number> first;
  for (const InstructionSet set : checked_sets) {
    const char* const name = kInstructionSetNames[static_cast<int>(set)];
    if (choices.Chance(8))
      RunOnce(tested, shape, set, static_cast<int>(choices.Between(0, 12)), choices, &problem);
    const std::optional<HostTensor> result = RunOnce(tested, shape, set, -1, choices, &problem);
    if (!result) return problem + " (" + name + ")";
    const std::vector<Number> actual = result->Numbers();
    if (actual.size() != expected.size()) return tested.Complain("The shape is ", shape);
    for (size_t i = 0; i < actual.size(); ++i) {
      if (first.empty() ? has_subnormals || expected[i].Admits(actual[i], result->dtype)
                        : AreIdentical(actual[i], first[i]))
        continue;
      const Number right = first.empty() ? expected[i].value : first[i];
      return tested.Complain("With ", name, ", element ", static_cast<int64_t>(i), " is ",
                             static_cast<double>(actual[i]), ", not ", static_cast<double>(right),
                             ": off by ", static_cast<double>(actual[i] - right),
                             " for an allowed ",
                             first.empty() ? static_cast<double>(expected[i].error) : 0);
    }
    first = actual;
  }
  for (const Number value : first) {
    const double number = std::isnan(value) ? 0.1 : static_cast<double>(value);
    digest = (digest ^ digest >> 32 ^ __builtin_bit_cast(uint64_t, number)) * 0x100000001b3;
  }
  return tested.options.fixed_point ? CheckFixedPoint(tested, shape, first, choices) : "";
}

}  // namespace tf_dynpool::testing
