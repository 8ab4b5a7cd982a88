// Runs any call of the core without TensorFlow, on the CPU or a GPU. core_calls.py mirrors the
// structs.
#include <condition_variable>
#include <deque>
#include <map>
#include <mutex>
#include <sstream>
#include <thread>
#include <vector>

#include "cc/core/cpu/run.h"
#include "cc/core/cuda/run.h"
#include "cc/host/thread_pool_host.h"

namespace tf_dynpool {
namespace {

struct Buffer {
  Operand At(void* data, bool is_readable) const {
    const Shape shape = Shape::Of(std::vector(extents, extents + rank));
    return (is_readable ? Operand::InMemory : Operand::At)(static_cast<DType>(dtype), shape, shape,
                                                           data);
  }

  int64_t dtype, rank, extents[kMaxSpatialRank + 2];
  void *on_host, *on_device;
};

struct Request {
  // `flags` has the names of those that are true, with spaces between them.
  const char *op, *method, *flags;
  int64_t spatial_rank, channels_first, is_same, operand_count;
  Buffer operands[8], result;
  // The CPU's, or 0 for a GPU.
  int64_t threads;
  // With these, the call is compiled, and only the GPU knows the first input of the geometry.
  const int64_t* device_extents;
  int32_t* result_extents;
  void *scratch, *stream;
  int64_t scratch_bytes;
};

// Stands in for TensorFlow's. Its threads sleep when idle, and last as long as the process.
class ThreadPool {
 public:
  explicit ThreadPool(int threads) {
    for (int i = 0; i < threads; ++i) std::thread([this] { Work(); }).detach();
  }

  void Schedule(std::function<void()> task) {
    {
      const std::lock_guard lock(mutex_);
      tasks_.push_back(std::move(task));
    }
    has_task_.notify_one();
  }

 private:
  void Work() {
    for (std::unique_lock lock(mutex_);; lock.lock()) {
      has_task_.wait(lock, [&] { return !tasks_.empty(); });
      const std::function<void()> task = std::move(tasks_.front());
      tasks_.pop_front();
      lock.unlock();
      task();
    }
  }

  std::mutex mutex_;
  std::condition_variable has_task_;
  std::deque<std::function<void()>> tasks_;
};

Options OptionsOf(const Request& request) {
  Options options;
  options.spatial_rank = request.spatial_rank;
  options.channels_first = request.channels_first;
  options.padding = request.is_same ? Padding::kSame : Padding::kValid;
  const auto method =
      std::find(kMethodNames, std::end(kMethodNames), std::string_view(request.method));
  options.method = static_cast<Method>(method - kMethodNames);
  std::istringstream flags(request.flags);
  for (std::string wanted; flags >> wanted;) {
    options.ForEachFlag([&](const char* name, bool& flag) { flag |= wanted == name; });
  }
  return options;
}

Status RunOnCpu(const Call& call, const Operand& result, int threads) {
  static auto& pools = *new std::map<int, ThreadPool>;
  ThreadPool& pool = pools.try_emplace(threads, threads).first->second;
  ThreadPoolHost host(
      threads, [&](std::function<void()> task) { pool.Schedule(std::move(task)); }, result);
  return Run(call, result, host);
}

Status Serve(const Request& request) {
  const Operation& operation = *FindOperation(request.op);
  const Options options = OptionsOf(request);
  const bool is_compiled = request.device_extents != nullptr;
  cuda::Buffers buffers = {
      {}, request.device_extents, request.result.on_device, request.result_extents};
  std::vector<Operand> operands;
  for (int i = 0; i < request.operand_count; ++i) {
    const Buffer& buffer = request.operands[i];
    const bool is_hidden = (is_compiled && i == operation.data.size()) ||
                           (request.threads == 0 && operation.StaysOnDevice(i));
    operands.push_back(buffer.on_host && !is_hidden ? buffer.At(buffer.on_host, true)
                                                    : buffer.At(buffer.on_device, false));
    buffers.operands[i] = buffer.on_device;
  }
  const Operand result =
      request.result.At(request.threads ? request.result.on_host : buffers.result, false);
  const Call call = {
      operation, options, {operands.data(), static_cast<int>(operands.size())}, result.dtype};
  if (request.threads) return RunOnCpu(call, result, static_cast<int>(request.threads));
  cuda::Arena device(request.scratch, request.scratch_bytes);
  device.stream = request.stream;
  return is_compiled ? cuda::RunCompiled(call, result, buffers, device)
                     : cuda::Run(call, result, device);
}

}  // namespace

// Answers with what went wrong, if anything.
extern "C" const char* serve_request(const void* request) {
  static std::string answer;
  return (answer = Serve(*static_cast<const Request*>(request)).message()).c_str();
}

}  // namespace tf_dynpool
