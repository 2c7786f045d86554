// Single elements. Kernels are compiled for a few working types and convert on the way in: with
// straight code for the dtypes that usually feed each, and a byte at a time for all else.
#pragma once

#include <cuda_fp16.h>
#include <cuda_runtime.h>

#include "cuda/kernels.h"
#include "reducers/lane.h"

namespace axfold::cuda {

using reducers::Lane;
using reducers::reinterpreted;
using reducers::rounded_to_odd;
using reducers::Unsigned;

// Elements that move together, in as few instructions as their size allows.
template <class T, int kCount>
struct alignas(sizeof(T) * kCount < kPackBytes ? sizeof(T) * kCount : kPackBytes) Pack {
  T item[kCount];
};

template <class T>
__device__ __forceinline__ T load(const std::byte* from) {
  return *reinterpret_cast<const T*>(from);
}

template <class T>
__device__ __forceinline__ void store(std::byte* to, const T& value) {
  *reinterpret_cast<T*>(to) = value;
}

struct Bool {
  uint8_t byte;  // any but 0 is true
};

template <class T, class Stored>
__device__ __forceinline__ T widened(Stored stored) {
  if constexpr (std::is_same_v<Stored, Bool>) {
    return stored.byte != 0;
  } else if constexpr (std::is_same_v<Stored, Float16>) {
    return __half2float(__ushort_as_half(stored.bits));
  } else if constexpr (std::is_same_v<Stored, BFloat16>) {
    return reinterpreted<float>(uint32_t{stored.bits} << 16);
  } else {
    return static_cast<T>(stored);
  }
}

template <class Stored, class T>
__device__ __forceinline__ Stored narrowed(T value) {
  if constexpr (std::is_same_v<Stored, Bool>) {
    return {value != 0};
  } else if constexpr (std::is_class_v<Stored> && std::is_same_v<T, double>) {
    return narrowed<Stored>(rounded_to_odd(value));
  } else if constexpr (std::is_same_v<Stored, Float16>) {
    return {__half_as_ushort(__float2half_rn(value))};
  } else if constexpr (std::is_same_v<Stored, BFloat16>) {
    const auto raw = reinterpreted<uint32_t>(value);
    return {
        static_cast<uint16_t>(value != value ? 0x7fff : (raw + 0x7fff + (raw >> 16 & 1)) >> 16)};
  } else {
    return static_cast<Stored>(value);
  }
}

template <class Stored>
inline constexpr DType kDTypeOf =
    dtype_of<std::conditional_t<std::is_same_v<Stored, Bool>, bool, Stored>>();

template <class... Types>
struct TypeList {
  static bool has(DType dtype) { return ((dtype == kDTypeOf<Types>) || ...); }

  // Calls visit(an element of the type), which must be in the list.
  __device__ __forceinline__ static void choose(DType dtype, const auto& visit) {
    size_t left = sizeof...(Types);
    static_cast<void>((((--left == 0 || dtype == kDTypeOf<Types>)&&(visit(Types()), true)) || ...));
  }

  // The same for any dtype. It says whether that is in the list.
  __device__ __forceinline__ static bool find(DType dtype, const auto& visit) {
    return ((dtype == kDTypeOf<Types> && (visit(Types()), true)) || ...);
  }
};

using Floats = TypeList<float, Float16, BFloat16, double>;
using Integers =
    TypeList<Bool, int8_t, int16_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t>;

// The dtypes that have straight code to and from a working type.
template <class T>
struct Usual : TypeList<T> {};
template <>
struct Usual<float> : TypeList<float, Float16, BFloat16> {};
template <>
struct Usual<double> : TypeList<double, float, Float16, BFloat16> {};
template <>
struct Usual<int32_t> : TypeList<int32_t, uint8_t, int8_t, Bool, int16_t, uint16_t> {};
template <>
struct Usual<int64_t> : TypeList<int64_t, uint32_t, int32_t> {};

// ---- Any dtype, held in the low bytes of a uint64

template <class T>
__device__ __forceinline__ uint64_t raw_of(T value) {
  return reinterpreted<Unsigned<sizeof(T)>>(value);
}

template <class T>
__device__ __forceinline__ T from_raw(uint64_t raw) {
  return reinterpreted<T>(static_cast<Unsigned<sizeof(T)>>(raw));
}

__device__ inline int64_t truncated(double value) {
  if (value >= 0x1p64) return INT64_MAX;
  if (value >= 0x1p63) return static_cast<int64_t>(static_cast<uint64_t>(value));
  if (value >= -0x1p63) return static_cast<int64_t>(value);
  return value < 0 ? INT64_MIN : 0;
}

// By the rules of api/copy.h.
AXFOLD_OUTLINE inline uint64_t converted(uint64_t raw, DType from, DType to) {
  if (from == to) return raw;
  double real = 0;
  int64_t whole = 0;
  Floats::find(from, [&]<class S>(S) {
    real = widened<double>(from_raw<S>(raw));
    whole = to == DType::kBool ? real != 0 : truncated(real);
  });
  Integers::find(from, [&]<class S>(S) { whole = widened<int64_t>(from_raw<S>(raw)); });
  if (!is_float(from)) {
    real = from == DType::kUint64 ? static_cast<double>(raw) : static_cast<double>(whole);
    if (to == DType::kFloat32) {  // which must not round twice
      real = from == DType::kUint64 ? static_cast<float>(raw) : static_cast<float>(whole);
    }
  }
  Floats::find(to, [&]<class S>(S) { raw = raw_of(narrowed<S>(real)); });
  Integers::find(to, [&]<class S>(S) { raw = raw_of(narrowed<S>(whole)); });
  return raw;
}

AXFOLD_OUTLINE inline uint64_t load_any(const std::byte* from, Format format, DType as) {
  const int size = format.bytes;
  uint64_t raw = 0;
  if (format.access == Access::kBytewise) {
#pragma unroll 1
    for (int i = 0; i < size; ++i) {
      raw = raw << 8 | load<uint8_t>(from + (format.swapped ? i : size - 1 - i));
    }
  } else {
    raw = size == 1   ? load<uint8_t>(from)
          : size == 2 ? load<uint16_t>(from)
          : size == 4 ? load<uint32_t>(from)
                      : load<uint64_t>(from);
  }
  return converted(converted(raw, format.dtype, format.through), format.through, as);
}

// The low bytes of `raw`, at an aligned address.
__device__ __forceinline__ void store_low(std::byte* to, int bytes, uint64_t raw) {
  if (bytes == 8) return store(to, raw);
  if (bytes == 4) return store(to, static_cast<uint32_t>(raw));
  bytes == 2 ? store(to, static_cast<uint16_t>(raw)) : store(to, static_cast<uint8_t>(raw));
}

AXFOLD_OUTLINE inline void store_any(std::byte* to, Format format, uint64_t raw, DType of) {
  raw = converted(raw, of, format.dtype);
  const int size = format.bytes;
  if (format.access != Access::kBytewise) return store_low(to, size, raw);
#pragma unroll 1
  for (int i = 0; i < size; ++i, raw >>= 8) {
    store(to + (format.swapped ? size - 1 - i : i), static_cast<uint8_t>(raw));
  }
}

template <class T>
__device__ __forceinline__ void store_value(std::byte* to, Format format, T value) {
  if (format.access != Access::kBytewise) {
    if constexpr (std::is_floating_point_v<T>) {
      const auto store_as = [&]<class Stored>(Stored) { store(to, narrowed<Stored>(value)); };
      if (Usual<T>::find(format.dtype, store_as)) return;
    } else if (!is_float(format.dtype)) {
      const auto whole = static_cast<int64_t>(value);
      return store_low(to, format.bytes, format.dtype == DType::kBool ? whole != 0 : whole);
    }
  }
  store_any(to, format, raw_of(value), kDTypeOf<T>);
}

// ---- Registers and shared memory

// Moves every item down. Registers cannot be indexed, so a loop that is not worth unrolling works
// on item 0 and shifts.
template <size_t kPlaces = 1, class T, size_t kCount>
__device__ __forceinline__ void shift_down(std::array<T, kCount>& items) {
#pragma unroll
  for (size_t i = kPlaces; i < kCount; ++i) items[i - kPlaces] = items[i];
}

// Calls visit(an object of the type that stands at `place` in the list).
template <class... Types>
__device__ __forceinline__ void choose(int place, const auto& visit) {
  int next = 0;
  static_cast<void>(
      (((place == next++ || next == sizeof...(Types)) && (visit(Types()), true)) || ...));
}

// The block's dynamic shared memory.
template <class T>
__device__ __forceinline__ T* shared_memory() {
#ifdef __CUDACC__
  extern __shared__ __align__(kPackBytes) std::byte memory[];
  return reinterpret_cast<T*>(memory);
#else
  return static_cast<T*>(emulation::shared_memory());
#endif
}

}  // namespace axfold::cuda
