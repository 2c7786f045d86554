// Copies that need no reordering in shared memory.
#include "cuda/kernels/words.cuh"

namespace axfold::cuda {
namespace {

// A thread's first word in each array, and how many it has.
struct Cursor {
  const std::byte* in;
  std::byte* out;
  int steps;

  __device__ __forceinline__ explicit Cursor(const CopyJob& job) {
    const int64_t thread = int64_t{blockIdx.x} * kSweepBlock + threadIdx.x;
    const auto place = job.words.walk.at(job.words.threads, thread);
    in = job.in + place.offset[0];
    out = job.out + place.offset[1];
    steps = thread < job.words.threads.volume ? job.words.steps_from(place) : 0;
  }
};

// Each W that is read fills one Written.
template <class W, class Written>
__global__ void __launch_bounds__(kSweepBlock) run_copy(const __grid_constant__ CopyJob job) {
  constexpr int kSteps = words_in_flight(sizeof(Written));
  auto [in, out, steps] = Cursor(job);
  Bundle<W, false> words[kSteps] = {};
#pragma unroll
  for (int step = 0; step < kSteps; ++step, in += job.words.step[0]) {
    if (step < steps) words[step].read(in);
  }
#pragma unroll
  for (int step = 0; step < kSteps; ++step, out += job.words.step[1]) {
    if (step == steps) return;
    Bundle<W, (sizeof(Written) > sizeof(W))> filled;
    filled.gather([&](int /*k*/) { return words[step].word(0); });
    filled.write(out);
  }
}

__global__ void __launch_bounds__(kSweepBlock) convert(const __grid_constant__ CopyJob job) {
  const auto [in, out, steps] = Cursor(job);
#pragma unroll 1
  for (int step = 0; step < steps; ++step) {
    const uint64_t raw = load_any(in + step * job.words.step[0], job.from, job.to.dtype);
    store_any(out + step * job.words.step[1], job.to, raw, job.to.dtype);
  }
}

}  // namespace

Kernel<CopyJob> run_copy_kernel(int64_t word_bytes) {
  return for_word(word_bytes, []<class W>(W) -> Kernel<CopyJob> { return run_copy<W, W>; });
}

Kernel<CopyJob> repeat_kernel(int64_t word_bytes) {
  return for_word(word_bytes,
                  []<class W>(W) -> Kernel<CopyJob> { return run_copy<W, Word<kPackBytes>>; });
}

Kernel<CopyJob> convert_kernel() { return convert; }

}  // namespace axfold::cuda
