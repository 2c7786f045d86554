// The reducers that compare, and that every working type has.
#pragma once

#include "cuda/kernels/fold.cuh"
#include "reducers/places.h"

namespace axfold::cuda {

template <class T>
void offer_extremes(Search<T>& search) {
  using namespace reducers;  // NOLINT(google-build-using-namespace): this function lists them
  using V = Lane<T>;
  search.template offer_wide<Extreme<V, Seek::kMin>>({Reduction::kMin});
  search.template offer_wide<Extreme<V, Seek::kMax>>({Reduction::kMax});
  search.template offer_wide<Extreme<V, std::is_unsigned_v<T> ? Seek::kMax : Seek::kAbsMax>>(
      {Reduction::kAbsMax});
  search.template offer<Both<Extreme<V, Seek::kMin>, Extreme<V, Seek::kMax>>>({Helper::kMinMax});
  search.template offer_wide<ArgExtreme<V, Seek::kMin, Nan::kWins>>({Reduction::kArgMin});
  search.template offer_wide<ArgExtreme<V, Seek::kMax, Nan::kWins>>({Reduction::kArgMax});
}

}  // namespace axfold::cuda
