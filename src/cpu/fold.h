// A reduction of any size: its plan, its kernels and the layout of its scratch.
#pragma once

#include <memory>

#include "axfold/context.h"
#include "cpu/fold_kernels.h"
#include "cpu/sieve.h"
#include "cpu/staging.h"
#include "plan/fold_plan.h"

namespace axfold::cpu {

FoldTraits traits_of(const ReducerKernels& reducer, const Conversion& in);

// Where each area starts in a worker's scratch.
struct FoldAreas {
  int64_t strand_pitch;  // between the fields of states that have strands
  int64_t band_pitch;    // between the fields of states that have none, and between results
  int64_t folded, compacted, totals, results, staged, staging, sieve, end;
};

struct Fold {
  // `out.from` is how to read the reducer's results. The slices have at least one output, and with
  // companions, their places numbered.
  Fold(const ReducerKernels& reducer, const Slices& slices, const Conversion& in,
       const Conversion& out, double correction, int threads,
       const Companions* companions = nullptr);

  int64_t scratch_bytes() const;

  // Returns false if some slice has no answer. Null results are computed and dropped.
  bool run(const std::byte* x, Results results, const Context& context) const;
  // Stops short of the results. The slices' output strides must count cells of `states`.
  void run_to_states(const std::byte* x, const States& states, const Context& context) const;

  ReducerKernels reducer;
  Conversion in;
  Conversion out;
  reducers::Counts counts;
  std::shared_ptr<const Sieve> sieve;  // null unless there are masks or weights to read
  std::optional<Initial> initial;
  FoldPlan plan;
  FoldAreas areas;
};

}  // namespace axfold::cpu
