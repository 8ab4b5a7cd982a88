// The result of a call into the core, which neither throws nor allocates.
#pragma once

#include <cinttypes>
#include <cstdint>
#include <cstdio>

namespace tf_dynpool {

// Text of bounded length. A type joins in by overloading operator<<.
class Message {
 public:
  Message() { text_[0] = '\0'; }

  Message& operator<<(const char* text) { return Append("%s", text); }
  Message& operator<<(int number) { return Append("%d", number); }
  Message& operator<<(int64_t number) { return Append("%" PRId64, number); }
  Message& operator<<(double number) { return Append("%g", number); }

  const char* c_str() const { return text_; }

 private:
  static constexpr int kCapacity = 448;

  template <typename T>
  Message& Append(const char* format, T value) {
    length_ += std::snprintf(text_ + length_, kCapacity - length_, format, value);
    if (length_ >= kCapacity) length_ = kCapacity - 1;
    return *this;
  }

  char text_[kCapacity];
  int length_ = 0;
};

class [[nodiscard]] Status {
 public:
  enum class Code { kOk, kInvalidArgument, kOutOfMemory };

  Status() {}

  template <typename... Parts>
  explicit Status(Code code, const Parts&... parts) : code_(code) {
    (message_ << ... << parts);
  }

  bool ok() const { return code_ == Code::kOk; }
  Code code() const { return code_; }
  const char* message() const { return message_.c_str(); }

 private:
  Code code_ = Code::kOk;
  Message message_;
};

template <typename... Parts>
[[gnu::cold]] Status InvalidArgument(const Parts&... parts) {
  return Status(Status::Code::kInvalidArgument, parts...);
}

#define DYNPOOL_RETURN_IF_ERROR(expression)                                      \
  do {                                                                           \
    if (::tf_dynpool::Status status = (expression); !status.ok()) return status; \
  } while (false)

}  // namespace tf_dynpool
