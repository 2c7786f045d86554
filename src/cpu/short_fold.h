// A reduction of short slices: its plan, its kernels and the layout of its scratch.
#pragma once

#include "axfold/context.h"
#include "cpu/fold_kernels.h"
#include "plan/short_plan.h"
#include "tensor/encoding.h"

namespace axfold::cpu {

class ShortFold {
 public:
  // The results are written as the reducer gives them.
  ShortFold(const ReducerKernels& reducer, const ShortPlan& plan, const Conversion& in,
            double correction);

  int64_t scratch_bytes() const { return plan.workers * areas_.end; }

  // Returns false if some slice has no answer. Null results are computed and dropped.
  bool run(const std::byte* x, Results results, const Context& context) const;

  ReducerKernels reducer;
  ShortPlan plan;

 private:
  class Task;

  // Where each area starts in a worker's scratch. The strip comes first.
  struct Areas {
    int64_t pitch;  // between the fields of states, and between spare results
    int64_t unconverted, states, spare, staging, end;
  };

  Conversion in_;
  reducers::Counts counts_;
  Areas areas_;
};

}  // namespace axfold::cpu
