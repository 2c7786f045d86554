// The kernel that gives an output for each input, for derivatives and for arithmetic.
#pragma once

#include "cuda/kernels/elements.cuh"

namespace axfold::cuda {

template <class T>
using OperandValues = Values<T, kOperands, kRun>;

template <class T>
__device__ __forceinline__ void store_run(std::byte* first, int size, int64_t stride, Format format,
                                          std::array<T, kRun> values) {
  const auto store_pack = [&]<class Stored>(Stored) {
    Pack<Stored, kRun> pack;
    for (int k = 0; k < kRun; ++k) pack.item[k] = narrowed<Stored>(values[k]);
    store(first, pack);
  };
  const bool packed = format.access == Access::kPacked && size == kRun;
  if (packed && Usual<T>::find(format.dtype, store_pack)) return;
#pragma unroll 1
  for (int k = 0; k < size; ++k) {
    store_value(first + k * stride, format, values[0]);
    shift_down(values);
  }
}

// A thread takes a short run along the innermost axis.
template <class Rules, class T>
__global__ void __launch_bounds__(kBlock, 2)
    elementwise(const __grid_constant__ ElementwiseJob job) {
  const int64_t run = int64_t{blockIdx.x} * kBlock + threadIdx.x;
  if (run >= job.runs.volume) return;
  const auto place = job.walk.at(job.runs, run);
  const int64_t left = job.inner_extent - place.innermost * kRun;
  const int size = left < kRun ? static_cast<int>(left) : kRun;

  OperandValues<T> values{};
#pragma unroll
  for (int i = 0; i < kOperands; ++i) {
    if (job.in[i] == nullptr) continue;
    const std::array<Run, 1> runs = {{{job.in[i] + place.offset[i], size}}};
    values[i] = load_runs<T, kRun>(runs, job.inner_strides[i], job.formats[i])[0];
  }

  store_run(job.out + place.offset[kOperands], size, job.inner_strides[kOperands],
            job.formats[kOperands], Rules::apply(job, values, size));
}

}  // namespace axfold::cuda
