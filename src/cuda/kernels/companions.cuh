// The masks and weights beside a group, which is known by the place of its first element.
#pragma once

#include "cuda/kernels/runs.cuh"

namespace axfold::cuda {

// A bit for each element that the mask keeps.
__device__ __forceinline__ unsigned kept_in_group(const FoldJob& job, int64_t place, int size) {
  const CompanionJob& with = job.companions;
  unsigned kept = 0;
#pragma unroll 1
  for (int k = 0; k < size; ++k, place += job.element.to) {
    const std::byte* const at = with.where + with.walk.at(with.places, place).offset[0];
    if (with.is_even && with.where_format.bytes == 1) {
      Values<uint32_t, 1, kGroup> flags{};
      load_bits<uint8_t>(flags, std::array{Run{at, size}}, with.strides.from);
#pragma unroll
      for (int i = 0; i < kGroup; ++i) kept |= flags[0][i] != 0 ? 1U << i : 0;
      break;
    }
    kept |= load_any(at, with.where_format, DType::kBool) << k;
  }
  return kept;
}

// One of the job's constants.
template <class T>
__device__ __forceinline__ T working_value(const FoldJob& job, uint64_t bits) {
  return from_raw<T>(converted(bits, job.from.through, kDTypeOf<T>));
}

template <class T>
__device__ __forceinline__ std::array<T, kGroup> weights_of_group(const FoldJob& job, int64_t place,
                                                                  int size, T one) {
  const CompanionJob& with = job.companions;
  std::array<T, kGroup> weights;
  for (T& weight : weights) weight = one;
  if (with.weights == nullptr) return weights;
  const auto address = [&](int k) {
    return with.weights + with.walk.at(with.places, place + k * job.element.to).offset[1];
  };
  if (with.is_even)
    return load_run<T, kGroup>({address(0), size}, with.strides.to, with.weight_format);
#pragma unroll 1
  for (int k = 0; k < kGroup; ++k) {
    shift_down(weights);
    if (k < size)
      weights.back() = from_raw<T>(load_any(address(k), with.weight_format, kDTypeOf<T>));
  }
  return weights;
}

}  // namespace axfold::cuda
