// Variances of 8- and 16-bit integers, in slices of under 2^31, from totals that are exact.
#pragma once

#include "reducers/elementary.h"
#include "reducers/integers.h"
#include "reducers/variance.h"

namespace axfold::reducers {

template <class V>
struct IntegerVariance : Reducer<IntegerVariance<V>> {
  static constexpr bool kOrderFree = true;
  using U = As<V, uint64_t>;
  using D = As<V, double>;
  using State = Pair<U, U>;  // the sum, and that of the squares

  AXFOLD_INLINE static State start() { return {0, 0}; }

  template <class Group>
  AXFOLD_INLINE static void fold(State& state, const Group& x) {
    IntegerSum<V>::fold(state.first, x);
    const auto square = [&](int k) AXFOLD_LAMBDA {
      const auto value = bits<uint32_t>(to<int32_t>(x[k]));
      return value * value;
    };
    if constexpr (sizeof(ElementOf<V>) == 1) {  // a group's squares fit 32 bits
      state.second = state.second + to<uint64_t>(tree<Group::kSize>(square, kAdd));
    } else {
      const auto wide = [&](int k) AXFOLD_LAMBDA { return to<uint64_t>(square(k)); };
      state.second = state.second + tree<Group::kSize>(wide, kAdd);
    }
  }

  AXFOLD_INLINE static void merge(State& state, const State& other, int64_t /*shift*/) {
    state = {state.first + other.first, state.second + other.second};
  }

  // Measured from the integer nearest the mean, at most half of the squares cancel.
  AXFOLD_INLINE static D finish(const State& state, const Counts& counts) {
    const auto real = [](U whole) AXFOLD_LAMBDA { return to<double>(bits<int64_t>(whole)); };
    const D rounder = Format<double>::kRounder;
    const D mean = real(state.first) * (1 / counts.elements);
    const U pivot = bits<uint64_t>(mean + rounder) - bits<uint64_t>(rounder);
    const U sum = state.first - pivot * static_cast<uint64_t>(counts.elements);
    const U squares = state.second - pivot * (state.first + sum);
    return variance_from<Nan::kWins>(D(counts.elements), real(sum), real(squares), counts);
  }
};

template <class V>
struct IntegerDeviation : IntegerVariance<V> {
  AXFOLD_INLINE static auto finish(const typename IntegerVariance<V>::State& state,
                                   const Counts& counts) {
    return sqrt(IntegerVariance<V>::finish(state, counts));
  }
};

template <class V>
struct IntegerMoments : IntegerVariance<V> {
  AXFOLD_INLINE static auto finish(const typename IntegerVariance<V>::State& state,
                                   const Counts& counts) {
    return Pair<As<V, double>, As<V, double>>{IntegerMean<V>::finish(state.first, counts),
                                              IntegerVariance<V>::finish(state, counts)};
  }
};

}  // namespace axfold::reducers
