// The kernel that gives an output for each input, for derivatives and for arithmetic.
//
// Most operands of a derivative are the same throughout a slice. So a thread steps along an axis
// where they are, loads them once, and streams the others past them, several steps at a time.
//
// Rules has kStreamed, and with_rule(job, visit), which calls visit with a function that takes an
// element's operands and gives its output.
#pragma once

#include "cuda/kernels/runs.cuh"

namespace axfold::cuda {

template <class T>
using OperandValues = std::array<T, kOperands>;

template <class Rules, class T>
__global__ void __launch_bounds__(kSweepBlock, sizeof(T) == 4 ? 3 : 2)
    elementwise(const __grid_constant__ ElementwiseJob job) {
  constexpr int kDepth = 16 / sizeof(T);
  constexpr int kStreamed = Rules::kStreamed;
  const int64_t thread = int64_t{blockIdx.x} * kSweepBlock + threadIdx.x;
  if (thread >= job.runs.threads.volume) return;
  const auto place = job.runs.walk.at(job.runs.threads, thread);
  const int steps = job.runs.steps_from(place);
  const int long_steps = job.long_steps.at(place.position[0]);
  const auto size_at = [&](int step) {
    return step < steps ? job.run_size + (step < long_steps) : 0;
  };
  const bool streams_first = job.in[0] != nullptr;
  const bool streams_other = job.runs.step[kStreamed] != 0;
  const auto is_fixed = [&](int i) {
    return job.in[i] != nullptr && (i != kStreamed || !streams_other);
  };

  std::array<PendingRun<T, kRun>, kOperands> pending;
#pragma unroll
  for (int i = 1; i < kOperands; ++i) {
    if (is_fixed(i))
      pending[i].load({job.in[i] + place.offset[i], size_at(0)}, job.strides[i], job.formats[i]);
  }
  Values<T, kOperands, kRun> fixed{};
#pragma unroll
  for (int i = 1; i < kOperands; ++i) {
    if (is_fixed(i)) fixed[i] = pending[i].values(job.formats[i]);
  }

  Values<T, kDepth, kRun> other;
  for (auto& run : other) run = fixed[kStreamed];
  Values<T, kDepth, kRun> values{};  // the first operand's, and then the output's
#pragma unroll 1
  for (int step = 0; step < steps; step += kDepth) {
    std::array<int, kDepth> sizes;
#pragma unroll
    for (int d = 0; d < kDepth; ++d) sizes[d] = size_at(step + d);
    const auto stream = [&](int i) {
      std::array<Run, kDepth> runs;
      const std::byte* at = job.in[i] + place.offset[i] + step * job.runs.step[i];
#pragma unroll
      for (int d = 0; d < kDepth; ++d, at += job.runs.step[i]) runs[d] = {at, sizes[d]};
      return load_any_runs<T, kRun>(runs, job.strides[i], job.formats[i]);
    };
    if (streams_first) values = stream(0);
    if (streams_other) other = stream(kStreamed);
    if (step == 0 || streams_first || streams_other) {
      if (!streams_first) values = {};
      Rules::template with_rule<T>(job, [&](const auto& rule) {
#pragma unroll
        for (int i = 0; i < kDepth * kRun; ++i) {
          const int d = i / kRun;
          const int k = i % kRun;
          OperandValues<T> operands;
#pragma unroll
          for (int a = 0; a < kOperands; ++a) {
            operands[a] = a == 0 ? values[d][k] : a == kStreamed ? other[d][k] : fixed[a][k];
          }
          // Beyond a run, an integer divisor is 0.
          if (std::is_floating_point_v<T> || k < sizes[d]) values[d][k] = rule(operands);
        }
      });
    }
    const int64_t out_step = job.runs.step[kOperands];
    store_runs(values, sizes, job.out + place.offset[kOperands] + step * out_step,
               job.strides[kOperands], out_step, job.formats[kOperands]);
  }
}

}  // namespace axfold::cuda
