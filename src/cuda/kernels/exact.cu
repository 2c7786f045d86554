// The kernels of an exact sum. They are plain and right: every element goes into a long total.
#include "cuda/kernels/elements.cuh"
#include "reducers/long_total.h"

namespace axfold::cuda {
namespace {

using reducers::LongTotal;

__global__ void __launch_bounds__(kBlock) add_shares(const __grid_constant__ ExactJob job) {
  const int64_t thread = int64_t{blockIdx.x} * kBlock + threadIdx.x;
  if (thread >= job.slices * job.shares) return;
  LongTotal& total = job.totals[thread];
  total.clear();
  const int64_t first = (job.first_slice + thread / job.shares) * job.count;
  for (int64_t i = thread % job.shares; i < job.count; i += job.shares) {
    const auto offsets = job.in_walk.at(job.places, first + i).offset;
    if (job.where != nullptr &&
        load_any(job.where + offsets[1], job.where_format, DType::kBool) == 0) {
      continue;
    }
    const std::byte* const at = job.in + offsets[0];
    if (is_float(job.from.dtype)) {
      const auto x = from_raw<double>(load_any(at, job.from, DType::kFloat64));
      if (job.skips_nan && x != x) continue;
      total.add(x);
    } else if (job.from.dtype == DType::kUint64) {
      total.add(load_any(at, job.from, DType::kUint64));
    } else {
      total.add(from_raw<int64_t>(load_any(at, job.from, DType::kInt64)));
    }
    ++total.count;
  }
}

__global__ void __launch_bounds__(kBlock) round_totals(const __grid_constant__ ExactJob job) {
  const int64_t slice = int64_t{blockIdx.x} * kBlock + threadIdx.x;
  if (slice >= job.slices) return;
  LongTotal* const totals = job.totals + slice * job.shares;
  for (int64_t share = 1; share < job.shares; ++share) totals[0].merge(totals[share]);
  const int64_t offset = job.out_walk.at(job.outputs, job.first_slice + slice).offset[0];
  store_value(job.out + offset, job.to, totals[0].rounded(job.rounding));
}

}  // namespace

int64_t long_total_bytes() { return sizeof(LongTotal); }
Kernel<ExactJob> exact_adding_kernel() { return add_shares; }
Kernel<ExactJob> exact_rounding_kernel() { return round_totals; }

}  // namespace axfold::cuda
