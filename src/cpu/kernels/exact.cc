// The kernels of reducers/exact_total.h: the general fold's, and one that rounds their states.
#include "cpu/kernels/entries.h"
#include "cpu/kernels/family.h"
#include "reducers/exact_total.h"

namespace axfold::cpu::AXFOLD_TARGET {
namespace {

using reducers::Gaps;

template <class T, Gaps kGaps>
void describe(ReducerKernels& kernels) {
  using V = FullLanes<T>;
  using R = reducers::ExactSum<V, kGaps>;
  kernels = {};
  describe_folds<R, V, false>(kernels);
  kernels.fold_rows = fold_rows<Reading<R>, V>;
  kernels.order_free = kernels.is_laborious = true;
  describe_merges<R, V>(kernels);
  kernels.result_dtype = DType::kFloat64;
}

template <class T>
void describe_for(bool skips_nan, bool is_masked, ReducerKernels& kernels) {
  if constexpr (reducers::kIsFloat<T>) {
    if (skips_nan) return describe<T, Gaps::kNan>(kernels);
  }
  is_masked ? describe<T, Gaps::kMasked>(kernels) : describe<T, Gaps::kNone>(kernels);
}

}  // namespace

void find_exact_sum(DType reads, bool skips_nan, bool is_masked, ReducerKernels& found) {
  if (reads == DType::kFloat32) return describe_for<float>(skips_nan, is_masked, found);
  if (reads == DType::kFloat64) return describe_for<double>(skips_nan, is_masked, found);
  if (reads == DType::kInt64) return describe_for<int64_t>(skips_nan, is_masked, found);
  describe_for<uint64_t>(skips_nan, is_masked, found);
}

bool round_exactly(const States& states, int64_t cells, const reducers::ExactRounding& given,
                   double* results) {
  using D = FullLanes<double>;
  const reducers::ExactRounding rounding = given;
  const D of_nothing = rounding.is_mean ? __builtin_nan("") : 0.0;
  bool has_unsettled = false;
  for (int64_t cell = 0; cell < cells; cell += D::kLanes) {
    auto total = load_state<reducers::ExactSum<D, Gaps::kNone>>(states, cell);
    if (rounding.has_initial) {
      total.add(rounding.initial[0]);
      total.add(rounding.initial[1]);
      total.note_special(rounding.initial[0]);
      total.count = total.count + 1;
    }
    reducers::normalize(total);
    if (rounding.is_mean) reducers::divide_by_count<HWY_NATIVE_FMA != 0>(total);
    const D result = select(total.count == 0, of_nothing, rounded(total, rounding.to_odd));
    has_unsettled |= any(bits<uint64_t>(result) == reducers::kUnsettledBits);
    result.store(reinterpret_cast<std::byte*>(results + cell));
  }
  return has_unsettled;
}

}  // namespace axfold::cpu::AXFOLD_TARGET
