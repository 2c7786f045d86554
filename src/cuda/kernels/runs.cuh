// Short runs of elements, between memory and registers.
//
// A thread stalls when it first uses what it loaded, so every load is issued before any is used.
// Narrow elements are held in whole registers until then: packing two into one would be a use.
#pragma once

#include "cuda/kernels/elements.cuh"

namespace axfold::cuda {

struct Run {
  const std::byte* first;
  int size;
};

template <class T, size_t kRuns, size_t kLength>
using Values = std::array<std::array<T, kLength>, kRuns>;

// Elements as they are stored, one to a register.
template <class T, size_t kRuns, size_t kLength>
using Unconverted = Values<Unsigned<sizeof(T)>, kRuns, kLength>;

// Each run is whole or empty, and its dtype is a usual one.
template <class T, size_t kLength, size_t kRuns>
__device__ __forceinline__ Values<T, kRuns, kLength> load_packs(const std::array<Run, kRuns>& runs,
                                                                DType dtype) {
  Values<T, kRuns, kLength> values;
  Usual<T>::choose(dtype, [&]<class Stored>(Stored) {
    using Word = Unsigned<sizeof(Stored) == 8 ? 8 : 4>;
    constexpr size_t kInWord = sizeof(Word) / sizeof(Stored);
    using Words = Pack<Word, kLength / kInWord>;
    Words packs[kRuns] = {};
#pragma unroll
    for (size_t r = 0; r < kRuns; ++r) {
      if (runs[r].size > 0) packs[r] = load<Words>(runs[r].first);
    }
#pragma unroll
    for (size_t i = 0; i < kRuns * kLength; ++i) {
      const size_t k = i % kLength;
      const Word word = packs[i / kLength].item[k / kInWord] >> (k % kInWord * 8 * sizeof(Stored));
      values[i / kLength][k] = widened<T>(from_raw<Stored>(word));
    }
  });
  return values;
}

template <class Bits, class Raw, size_t kRuns, size_t kLength>
__device__ __forceinline__ void load_bits(Values<Raw, kRuns, kLength>& raw,
                                          const std::array<Run, kRuns>& runs, int64_t stride) {
#pragma unroll
  for (size_t r = 0; r < kRuns; ++r) {
    const std::byte* at = runs[r].first;
#pragma unroll
    for (int k = 0; k < static_cast<int>(kLength); ++k, at += stride) {
      if (k < runs[r].size) raw[r][k] = load<Bits>(at);
    }
  }
}

template <class Stored, class T, size_t kRuns, size_t kLength>
__device__ __forceinline__ void widen(Values<T, kRuns, kLength>& values,
                                      const Unconverted<T, kRuns, kLength>& raw) {
#pragma unroll
  for (size_t i = 0; i < kRuns * kLength; ++i) {
    values[i / kLength][i % kLength] = widened<T>(from_raw<Stored>(raw[i / kLength][i % kLength]));
  }
}

// Of a usual dtype. Values beyond a run's size are 0.
template <class T, size_t kLength, size_t kRuns>
__device__ __forceinline__ Values<T, kRuns, kLength> load_scalars(
    const std::array<Run, kRuns>& runs, int64_t stride, DType dtype) {
  Values<T, kRuns, kLength> values;
  Usual<T>::choose(dtype, [&]<class Stored>(Stored) {
    Unconverted<T, kRuns, kLength> raw{};
    load_bits<Unsigned<sizeof(Stored)>>(raw, runs, stride);
    widen<Stored>(values, raw);
  });
  return values;
}

// The format is not bytewise. If it is packed, each run is whole or empty.
template <class T, size_t kLength, size_t kRuns>
__device__ __forceinline__ Values<T, kRuns, kLength> load_runs(const std::array<Run, kRuns>& runs,
                                                               int64_t stride, Format format) {
  if (format.access == Access::kPacked) return load_packs<T, kLength>(runs, format.dtype);
  return load_scalars<T, kLength>(runs, stride, format.dtype);
}

// A run of any format, on its way. Other loads may be issued before it is waited for.
template <class T, size_t kLength>
class PendingRun {
 public:
  __device__ __forceinline__ void load(const Run& run, int64_t stride, Format format) {
    const std::array runs = {run};
    if (format.access == Access::kBytewise) {
#pragma unroll 1
      for (int k = 0; k < static_cast<int>(kLength); ++k) {
        shift_down(raw_[0]);
        raw_[0].back() = k < run.size ? load_any(run.first + k * stride, format, kDTypeOf<T>) : 0;
      }
    } else if (format.bytes == sizeof(T)) {
      load_bits<Unsigned<sizeof(T)>>(raw_, runs, stride);
    } else if (sizeof(T) == 8 && format.bytes == 4) {
      load_bits<uint32_t>(raw_, runs, stride);
    } else if (std::is_floating_point_v<T> || format.bytes == 2) {
      load_bits<uint16_t>(raw_, runs, stride);
    } else {
      load_bits<uint8_t>(raw_, runs, stride);
    }
  }

  __device__ __forceinline__ std::array<T, kLength> values(Format format) const {
    Values<T, 1, kLength> values;
    const DType dtype = format.access == Access::kBytewise ? kDTypeOf<T> : format.dtype;
    Usual<T>::choose(dtype, [&]<class Stored>(Stored) { widen<Stored>(values, raw_); });
    return values[0];
  }

 private:
  Unconverted<T, 1, kLength> raw_{};  // if it was read bytewise, the bits of a T
};

template <class T, size_t kLength>
__device__ __forceinline__ std::array<T, kLength> load_run(const Run& run, int64_t stride,
                                                           Format format) {
  PendingRun<T, kLength> pending;
  pending.load(run, stride, format);
  return pending.values(format);
}

// As load_runs(), of any format.
template <class T, size_t kLength, size_t kRuns>
__device__ __forceinline__ Values<T, kRuns, kLength> load_any_runs(
    const std::array<Run, kRuns>& runs, int64_t stride, Format format) {
  if (format.access != Access::kBytewise) return load_runs<T, kLength>(runs, stride, format);
  Values<T, kRuns, kLength> values;
#pragma unroll
  for (size_t r = 0; r < kRuns; ++r) values[r] = load_run<T, kLength>(runs[r], stride, format);
  return values;
}

// The runs lie `step` apart. If the format is packed, each is whole or empty.
template <class T, size_t kRuns, size_t kLength>
__device__ __forceinline__ void store_runs(Values<T, kRuns, kLength> values,
                                           const std::array<int, kRuns>& sizes, std::byte* first,
                                           int64_t stride, int64_t step, Format format) {
  const auto store_as = [&]<class Stored>(Stored) {
    Pack<Stored, kLength> packs[kRuns];
#pragma unroll
    for (size_t i = 0; i < kRuns * kLength; ++i) {
      packs[i / kLength].item[i % kLength] = narrowed<Stored>(values[i / kLength][i % kLength]);
    }
    if (format.access == Access::kPacked) {
#pragma unroll
      for (size_t r = 0; r < kRuns; ++r, first += step) {
        if (sizes[r] > 0) store(first, packs[r]);
      }
      return;
    }
#pragma unroll
    for (size_t r = 0; r < kRuns; ++r, first += step) {
      std::byte* at = first;
#pragma unroll
      for (int k = 0; k < static_cast<int>(kLength); ++k, at += stride) {
        if (k < sizes[r]) store(at, packs[r].item[k]);
      }
    }
  };
  if (format.access != Access::kBytewise && Usual<T>::find(format.dtype, store_as)) return;
#pragma unroll
  for (size_t r = 0; r < kRuns; ++r, first += step) {
#pragma unroll 1
    for (int k = 0; k < sizes[r]; ++k, shift_down(values[r])) {
      store_any(first + k * stride, format, raw_of(values[r][0]), kDTypeOf<T>);
    }
  }
}

}  // namespace axfold::cuda
