// The result of a call into the core, which neither throws nor allocates.
#pragma once

#include <cinttypes>
#include <cstdint>
#include <cstdio>

#include "cc/core/base/host_device.h"

namespace tf_dynpool {

// Text of bounded length. A type joins in by overloading operator<<.
class Message {
 public:
  DYNPOOL_HD Message() { text_[0] = '\0'; }

  Message& operator<<(const char* text) { return Append("%s", text); }
  Message& operator<<(int number) { return Append("%d", number); }
  Message& operator<<(int64_t number) { return Append("%" PRId64, number); }
  Message& operator<<(double number) { return Append("%g", number); }

  // Calls `write(i)` for each entry.
  template <typename Write>
  Message& List(int64_t count, Write write) {
    for (int i = 0; i < count; ++i) *this << (i == 0 ? "[" : ", "), write(i);
    return *this << (count == 0 ? "[]" : "]");
  }

  const char* c_str() const { return text_; }

 private:
#if defined(__CUDA_ARCH__)
  // A GPU cannot report a message, and reserves a kernel's stack for all of its threads.
  static constexpr int kCapacity = 1;
#else
  static constexpr int kCapacity = 448;
#endif

  template <typename T>
  [[gnu::noinline]] Message& Append(const char* format, T value) {
    length_ += std::snprintf(text_ + length_, kCapacity - length_, format, value);
    if (length_ >= kCapacity) length_ = kCapacity - 1;
    return *this;
  }

  char text_[kCapacity];
  int length_ = 0;
};

class [[nodiscard]] Status {
 public:
  enum class Code { kOk, kInvalidArgument, kOutOfMemory, kInternal };

  DYNPOOL_HD Status() {}

  template <typename... Parts>
  DYNPOOL_HD explicit Status(Code code, [[maybe_unused]] const Parts&... parts) : code_(code) {
#if !defined(__CUDA_ARCH__)
    (message_ << ... << parts);
#endif
  }

  DYNPOOL_HD bool ok() const { return code_ == Code::kOk; }
  Code code() const { return code_; }
  const char* message() const { return message_.c_str(); }

 private:
  Code code_ = Code::kOk;
  Message message_;
};

template <typename... Parts>
[[gnu::cold]] DYNPOOL_HD Status InvalidArgument(const Parts&... parts) {
  return Status(Status::Code::kInvalidArgument, parts...);
}

#define DYNPOOL_RETURN_IF_ERROR(expression)                                      \
  do {                                                                           \
    if (::tf_dynpool::Status status = (expression); !status.ok()) return status; \
  } while (false)

}  // namespace tf_dynpool
