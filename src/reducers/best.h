// The best element of a group: the one with the greatest rank.
//
// A rank takes three operations. Lanes that can compare floats directly do so first, and rank only
// the winner, unless a NaN takes part. The answers are the same, as long as subnormals are not
// flushed, which the CPU's drivers see to.
#pragma once

#include "reducers/keys.h"

namespace axfold::reducers {

// A group's elements, as wide as their ranks R.
template <class R, class V>
using Compared = As<V, Ranked<ElementOf<V>, ElementOf<R>>>;

template <class W>
concept HasFloatComparisons = requires(W value) {
  are_numbers(value, value);
};

template <Seek kSeek, Nan kNan, class R, class V>
inline constexpr bool kComparesFloats =
    (kSeek != Seek::kAbsMax) && (kNan == Nan::kWins) &&
    (kIsFloat<ElementOf<V>>)&&HasFloatComparisons<Compared<R, V>>;

// Tests two elements at once.
template <class W>
AXFOLD_INLINE bool has_nan(const auto& x) {
  const auto test = [](auto a, auto b) AXFOLD_LAMBDA {
    return are_numbers(to<ElementOf<W>>(a), to<ElementOf<W>>(b));
  };
  if constexpr (kIsFull<decltype(x)>) {
    auto numbers = test(x[0], x[1]);
    numbers = numbers & test(x[2], x[3]);
    numbers = numbers & test(x[4], x[5]);
    return !all(numbers & test(x[6], x[7]));
  }
  const int others = x.size - 1;
  auto numbers = (others & 1) != 0 ? test(x[others - 1], last_of(x)) : test(last_of(x), last_of(x));
  if ((others & 2) != 0) numbers = numbers & test(x[others & 4], x[(others & 4) + 1]);
  if ((others & 4) != 0) numbers = numbers & test(x[0], x[1]) & test(x[2], x[3]);
  return !all(numbers);
}

// Here -0 is below +0.
template <Seek kSeek, Nan kNan, class R, class V>
AXFOLD_INLINE R best_rank(const auto& x) {
  if constexpr (kComparesFloats<kSeek, kNan, R, V> && !kIsFew<decltype(x)>) {
    using W = Compared<R, V>;
    if (!has_nan<W>(x)) [[likely]] {
      const auto wide = [](V value) AXFOLD_LAMBDA { return to<ElementOf<W>>(value); };
      const auto better = [](W a, W b) AXFOLD_LAMBDA {
        return extreme_with_sign<kSeek == Seek::kMax>(a, b);
      };
      return rank_of<kSeek, kNan, R>(tree(x, wide, better));
    }
  }
  return tree(
      x, [](V value) AXFOLD_LAMBDA { return rank_of<kSeek, kNan, R>(value); }, kMax);
}

// Calls use(best, falls_short). Here the zeros tie, and so do all NaNs: `best` is the least rank of
// those that tie for best, and falls_short(element) gives the lanes where it is not among them.
template <Seek kSeek, Nan kNan, class R, class V>
AXFOLD_INLINE void with_best(const auto& x, const auto& use) {
  if constexpr (kComparesFloats<kSeek, kNan, R, V> && !kIsFew<decltype(x)>) {
    using W = Compared<R, V>;
    if (!has_nan<W>(x)) [[likely]] {
      const auto wide = [](V value) AXFOLD_LAMBDA { return to<ElementOf<W>>(value); };
      const W winner = tree(x, wide, [](W a, W b) AXFOLD_LAMBDA {
        return kSeek == Seek::kMax ? max(a, b) : min(a, b);
      });
      const R best = rank_of<kSeek, kNan, R>(winner);
      return use(least_zero<kSeek, kNan, ElementOf<V>>(best), [&](V value) AXFOLD_LAMBDA {
        return mask_for<ElementOf<R>>(kSeek == Seek::kMax ? wide(value) < winner
                                                          : wide(value) > winner);
      });
    }
  }
  const auto rank = [](V value) AXFOLD_LAMBDA { return rank_of<kSeek, kNan, R>(value); };
  const R best = least_tie<kSeek, kNan, ElementOf<V>>(tree(x, rank, kMax));
  use(best, [&](V value) AXFOLD_LAMBDA { return rank(value) < best; });
}

}  // namespace axfold::reducers
