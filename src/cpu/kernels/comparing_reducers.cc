// The list of reducers that compare, and of the dtypes that each reads unconverted.
#include "cpu/kernels/fold.h"
#include "reducers/places.h"

namespace axfold::cpu::AXFOLD_TARGET {
namespace {

using namespace reducers;  // NOLINT(google-build-using-namespace): this file lists them

template <class T>
void add_type(Catalog& catalog) {
  using V = FullLanes<T>;
  using W = WideningLanes<T>;
  catalog.add<Extreme<V, Seek::kMin>, V>(Reduction::kMin);
  catalog.add<Extreme<V, Seek::kMax>, V>(Reduction::kMax);
  catalog.add<Extreme<V, std::is_unsigned_v<T> ? Seek::kMax : Seek::kAbsMax>, V>(
      Reduction::kAbsMax);
  catalog.add<Both<Extreme<V, Seek::kMin>, Extreme<V, Seek::kMax>>, V>(Helper::kMinMax);
  catalog.add<ArgExtreme<W, Seek::kMin, Nan::kWins>, W>(Reduction::kArgMin);
  catalog.add<ArgExtreme<W, Seek::kMax, Nan::kWins>, W>(Reduction::kArgMax);
  if constexpr (kIsFloat<T>) {
    catalog.add<FloatExtreme<V, Seek::kMin, Nan::kSkipped>, V>(Reduction::kNanMin);
    catalog.add<FloatExtreme<V, Seek::kMax, Nan::kSkipped>, V>(Reduction::kNanMax);
    catalog.add<ArgExtreme<W, Seek::kMin, Nan::kSkipped>, W>(Reduction::kNanArgMin);
    catalog.add<ArgExtreme<W, Seek::kMax, Nan::kSkipped>, W>(Reduction::kNanArgMax);
  }
  if constexpr (std::is_floating_point_v<T>) {
    catalog.add<TieCount<V, Seek::kMin>, V>(Helper::kMinTies);
    catalog.add<TieCount<V, Seek::kMax>, V>(Helper::kMaxTies);
    catalog.add<TieCount<V, Seek::kAbsMax>, V>(Helper::kAbsMaxTies);
  }
}

template <class... Types>
void add_types(Catalog& catalog) {
  (add_type<Types>(catalog), ...);
}

}  // namespace

const ReducerKernels* find_comparing_reducer(Formula formula, DType dtype) {
  constexpr auto kAddAll = add_types<bool, int8_t, int16_t, int32_t, int64_t, uint8_t, uint16_t,
                                     uint32_t, uint64_t, Float16, BFloat16, float, double>;
  return catalog_filled_by<kAddAll>().find(formula, dtype);
}

}  // namespace axfold::cpu::AXFOLD_TARGET
