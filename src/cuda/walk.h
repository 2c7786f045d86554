// How a thread finds its place in several arrays from one flat index.
#pragma once

#include <cuda_runtime.h>

#include <array>
#include <bit>
#include <cstdint>

namespace axfold::cuda {

// Divides numbers under 2^63 by multiplying, since a GPU has no instruction for it.
class Divisor {
 public:
  Divisor() = default;
  explicit Divisor(int64_t value)
      : value_(value), shift_(std::bit_width(static_cast<uint64_t>(value - 1))) {
    const __uint128_t excess = (__uint128_t{1} << shift_) - value;
    multiplier_ = static_cast<uint64_t>((excess << 64) / value) + 1;
  }

  __host__ __device__ int64_t value() const { return value_; }
  __host__ __device__ int64_t divide(int64_t dividend) const {
    const auto n = static_cast<uint64_t>(dividend);
    const auto high = static_cast<uint64_t>((__uint128_t{multiplier_} * n) >> 64);
    return static_cast<int64_t>((high + n) >> shift_);
  }

 private:
  int64_t value_;
  uint64_t multiplier_;
  int shift_;
};

// Some axes of a walk that share an index: at least one, innermost first.
struct Span {
  int first;
  int last;
  int64_t volume;
};

// Keeps a kernel's arguments under 4 KiB. More axes than this hold at least 2^40 elements.
inline constexpr int kMostWalkedAxes = 42;

[[noreturn]] void refuse_size();

template <int kArrays>
class Walk {
 public:
  using Strides = std::array<int64_t, kArrays>;

  struct Place {
    Strides offset;
    int64_t position[2];  // along the innermost axis, and the next
  };

  // A span starts with its innermost axis, and grows outward until the next one starts.
  Span start(int64_t extent, const Strides& strides) {
    Span span{size_, size_, 1};
    extend(span, extent, strides);
    return span;
  }
  void extend(Span& span, int64_t extent, const Strides& strides) {
    if (size_ == kMostWalkedAxes) refuse_size();
    steps_[size_] = {Divisor(extent), strides};
    span.last = size_++;
    span.volume *= extent;
  }

  __device__ __forceinline__ Place at(const Span& span, int64_t index) const {
    Place place{{}, {index, 0}};
#ifdef __CUDACC__
#pragma unroll 1
#endif
    for (int axis = span.first; axis < span.last; ++axis) {
      const int64_t outer = steps_[axis].extent.divide(index);
      const int64_t position = index - outer * steps_[axis].extent.value();
      if (axis == span.first) {
        place.position[0] = position;
        place.position[1] = outer;
      }
      if (axis == span.first + 1) place.position[1] = position;
      advance(place, axis, position);
      index = outer;
    }
    advance(place, span.last, index);
    return place;
  }

 private:
  struct Step {
    Divisor extent;
    Strides strides;
  };

  __device__ __forceinline__ void advance(Place& place, int axis, int64_t position) const {
    for (int i = 0; i < kArrays; ++i) place.offset[i] += position * steps_[axis].strides[i];
  }

  int size_ = 0;
  Step steps_[kMostWalkedAxes] = {};
};

}  // namespace axfold::cuda
