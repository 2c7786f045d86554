// Sums and means.
#pragma once

#include "reducers/derivative.h"
#include "reducers/integer_totals.h"
#include "reducers/list.h"
#include "reducers/mean.h"

namespace axfold::reducers {

struct MeanDerivative {
  AXFOLD_INLINE static auto of(const auto& at, const DerivativeOptions& options) {
    return at.dy() / splat_like(at.dy(), options.divisor);
  }
};

struct SumDerivative {
  AXFOLD_INLINE static auto of(const auto& at, const DerivativeOptions& /*options*/) {
    return at.dy();
  }
};

// first() counts the numbers.
struct NanMeanDerivative {
  AXFOLD_INLINE static auto of(const auto& at, const DerivativeOptions& /*options*/) {
    return at.dy() / at.first();
  }
};

struct Sums {
  template <class V>
  using RealSum = InFloat64<IntegerSum<V>>;

  template <class T>
  static void list(auto& offer) {
    if constexpr (kIsFloat<T>) {
      offer.hot_reducers(Named<Sum>{"sum"}, Named<Mean>{"mean"});
      offer.hot_reducers(Named<NanSum>{"nansum"}, Named<NanMean>{"nanmean"});
    } else if constexpr (sizeof(T) < 4) {
      offer.hot_reducers(Named<IntegerSum>{"sum"}, Named<IntegerMean>{"mean"},
                         Named<RealSum>{"real_sum"});
    } else if constexpr (!std::is_same_v<T, uint64_t>) {
      offer.hot_reducers(Named<IntegerSum>{"sum"}, Named<IntegerMean>{"mean"});
    }
    if constexpr (kIsGradientType<T>) {
      offer.derivatives(Derives<SumDerivative>{"copy"}, Derives<MeanDerivative>{"mean"},
                        Derives<SkippingNan<SumDerivative>>{"nansum"},
                        Derives<SkippingNan<NanMeanDerivative>>{"nanmean"});
    }
  }
};

}  // namespace axfold::reducers
