// Loads, stores and conversions of elements, alone or several neighbours at once.
#pragma once

#include <cstring>
#include <initializer_list>
#include <limits>

#include "cc/core/cuda/kernels.h"
#include "cc/core/cuda/launch.h"

namespace tf_dynpool::cuda {

// The elements of one memory access.
template <typename T, int N>
struct alignas(N * sizeof(T) < 16 ? N * sizeof(T) : 16) Pack {
  __device__ T& operator[](int lane) { return lanes[lane]; }
  __device__ const T& operator[](int lane) const { return lanes[lane]; }

  T lanes[N];
};

inline bool IsAligned(const void* data, int64_t bytes = Device::kAlignment) {
  return reinterpret_cast<uintptr_t>(data) % bytes == 0;
}

// Calls `visit` with the number of channels of type `T` that a thread takes at once: four
// registers' worth if the pixels and the buffers allow it, and else one.
template <typename T, typename Visitor>
Status WithLanes(int64_t channels, std::initializer_list<const void*> buffers, Visitor visit) {
  if constexpr (!std::is_void_v<T>) {
    constexpr int kWide = sizeof(T) == 8 ? 2 : 4;
    bool suits = channels % kWide == 0;
    for (const void* data : buffers) suits = suits && IsAligned(data);
    if (suits) return visit(std::integral_constant<int, kWide>{});
  }
  return visit(std::integral_constant<int, 1>{});
}

template <int N, typename T>
__device__ Pack<T, N> LoadPack(const T* source) {
  return *reinterpret_cast<const Pack<T, N>*>(source);
}

template <int N, typename T>
__device__ void StorePack(T* target, const Pack<T, N>& pack) {
  *reinterpret_cast<Pack<T, N>*>(target) = pack;
}

template <typename To, typename From>
__device__ To BitCast(From from) {
  To to;
  memcpy(&to, &from, sizeof to);
  return to;
}

// To a type that arithmetic works in.
template <typename Number, typename T>
__device__ Number Widen(T value) {
  if constexpr (std::is_same_v<T, Float16>) {
    return FromFloat16(value);
  } else if constexpr (std::is_same_v<T, BFloat16>) {
    return BitCast<float>(static_cast<uint32_t>(value) << 16);
  } else {
    return static_cast<Number>(value);
  }
}

// Rounds to nearest even. An integer saturates, and NaN gives 0.
template <typename T, typename Number>
__device__ T Narrow(Number value) {
  if constexpr (std::is_same_v<T, Float16>) {
    return ToFloat16(static_cast<float>(value));
  } else if constexpr (std::is_same_v<T, BFloat16>) {
    const auto bits = BitCast<uint32_t>(static_cast<float>(value));
    const uint32_t rounded = (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
    return static_cast<BFloat16>(value == value ? rounded : bits >> 16 | 0x40);
  } else if constexpr (std::is_integral_v<T> && std::is_floating_point_v<Number>) {
    constexpr T kLow = std::numeric_limits<T>::min(), kHigh = std::numeric_limits<T>::max();
    if (value != value) return 0;
    if (value <= static_cast<Number>(kLow)) return kLow;
    return value >= static_cast<Number>(kHigh) ? kHigh : static_cast<T>(RoundHalfEven(value));
  } else {
    return static_cast<T>(value);
  }
}

template <typename Number, int N, typename T>
__device__ Pack<Number, N> LoadAs(const T* source) {
  const Pack<T, N> stored = LoadPack<N>(source);
  Pack<Number, N> numbers;
  for (int lane = 0; lane < N; ++lane) numbers[lane] = Widen<Number>(stored[lane]);
  return numbers;
}

template <typename T, typename Number, int N>
__device__ void StoreAs(T* target, const Pack<Number, N>& numbers) {
  Pack<T, N> stored;
  for (int lane = 0; lane < N; ++lane) stored[lane] = Narrow<T>(numbers[lane]);
  StorePack(target, stored);
}

template <typename Real, int N>
__device__ Pack<Real, N> Blend(Pack<Real, N> a, const Pack<Real, N>& b, Real weight) {
  for (int i = 0; i < N; ++i) a[i] = a[i] + (b[i] - a[i]) * weight;
  return a;
}

// A place in a buffer of `T`.
template <typename T>
class Pointer {
 public:
  __device__ Pointer(AnyBuffer buffer, int64_t offset)
      : element_(Pinned(static_cast<T*>(buffer.data) + offset)) {}

  template <typename Real, int N>
  __device__ Pack<Real, N> Load(uint32_t offset = 0) const {
    return LoadAs<Real, N>(element_ + offset);
  }
  template <typename Real, int N>
  __device__ void Store(const Pack<Real, N>& numbers) const {
    StoreAs(element_, numbers);
  }
  __device__ void Advance(int64_t elements) { element_ += elements; }

 private:
  T* element_;
};

// The same for any type, which it looks up for each element. A resize takes any type to any
// other, and a kernel for each pair would take too long to compile.
template <>
class Pointer<void> {
 public:
  __device__ Pointer(AnyBuffer buffer, int64_t offset) : buffer_(buffer), offset_(offset) {}

  template <typename Real, int N>
  __device__ Pack<Real, 1> Load(uint32_t offset = 0) const {
    return {LoadOne<Real>(buffer_.data, buffer_.dtype, offset_ + offset)};
  }
  template <typename Real, int N>
  __device__ void Store(const Pack<Real, N>& numbers) const {
    for (int i = 0; i < N; ++i) StoreOne(buffer_.data, buffer_.dtype, offset_ + i, numbers[i]);
  }
  __device__ void Advance(int64_t elements) { offset_ += elements; }

 private:
  template <typename Real>
  __device__ __noinline__ static Real LoadOne(const void* data, DType dtype, int64_t offset) {
    return VisitDType(dtype, [=](auto zero) {
      return Widen<Real>(static_cast<const decltype(zero)*>(data)[offset]);
    });
  }

  template <typename Real>
  __device__ __noinline__ static void StoreOne(void* data, DType dtype, int64_t offset,
                                               Real value) {
    VisitDType(dtype, [=](auto zero) {
      static_cast<decltype(zero)*>(data)[offset] = Narrow<decltype(zero)>(value);
    });
  }

  AnyBuffer buffer_;
  int64_t offset_;
};

// Calls `visit` with the best Pointer through which to store numbers of type `Real`.
template <typename Real, typename Visitor>
__device__ void VisitTarget(AnyBuffer buffer, int64_t offset, Visitor visit) {
  if constexpr (std::is_same_v<Real, float>) {
    if (buffer.dtype == DType::kFloat32) return visit(Pointer<float>(buffer, offset));
    if (buffer.dtype == DType::kFloat16) return visit(Pointer<Float16>(buffer, offset));
    if (buffer.dtype == DType::kBFloat16) return visit(Pointer<BFloat16>(buffer, offset));
  } else {
    if (buffer.dtype == DType::kFloat64) return visit(Pointer<double>(buffer, offset));
  }
  visit(Pointer<void>(buffer, offset));
}

template <typename T>
struct Type {
  using type = T;
};

// Calls `visit` with the Type of the best Pointer through which to load `dtype`, and a zero of
// `real`.
template <typename Visitor>
Status VisitSource(DType dtype, DType real, Visitor visit) {
  if (real == DType::kFloat64) {
    return dtype == real ? visit(Type<double>{}, 0.0) : visit(Type<void>{}, 0.0);
  }
  switch (dtype) {
    case DType::kFloat16: return visit(Type<Float16>{}, 0.0f);
    case DType::kBFloat16: return visit(Type<BFloat16>{}, 0.0f);
    case DType::kFloat32: return visit(Type<float>{}, 0.0f);
    case DType::kUInt8: return visit(Type<uint8_t>{}, 0.0f);
    // The rare types share one kernel, which asks for the type at each load.
    default: return visit(Type<void>{}, 0.0f);
  }
}

}  // namespace tf_dynpool::cuda
