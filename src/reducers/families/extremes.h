// Minima and maxima, and their gradients.
#pragma once

#include "reducers/derivative.h"
#include "reducers/extreme.h"
#include "reducers/list.h"

namespace axfold::reducers {

// The index of the extreme, or minus the number of ties if there are several.
template <class V, Seek kSeek>
struct LonePlace : Reducer<LonePlace<V, kSeek>> {
  static constexpr bool kOrderFree = true;
  static constexpr bool kIndexed = true;
  using Ties = TieCount<V, kSeek>;
  using R = Rank<V>;
  using I = ElementOf<R>;
  using State = Pair<typename Ties::State, R>;  // and the index of any one of them

  AXFOLD_INLINE static State start() { return {Ties::start(), 0}; }

  AXFOLD_INLINE static void fold(State& state, const auto& x) {
    const auto take = [&](R best, const auto& falls_short) AXFOLD_LAMBDA {
      R ties = zero_where(falls_short(last_of(x)), R(1));
      R offset = static_cast<I>((x.size - 1) * x.index_stride);
      for_each_but_last_backward(x, [&](V value, int k) AXFOLD_LAMBDA {
        ties = select(falls_short(value), ties, ties + 1);
        offset = select(falls_short(value), offset, R(static_cast<I>(k * x.index_stride)));
      });
      merge(state, {{best, ties}, offset}, x.first_index);
    };
    with_best<kSeek, Nan::kWins, R, V>(x, take);
  }

  AXFOLD_INLINE static void merge(State& state, const State& other, int64_t shift) {
    state.second = select(other.first.first < state.first.first, state.second,
                          other.second + static_cast<I>(shift));
    Ties::merge(state.first, other.first, 0);
  }

  AXFOLD_INLINE static auto finish(const State& state, const Counts& /*counts*/) {
    const R ties = state.first.second;
    return to<int64_t>(select(ties == 1, state.second, R(0) - ties));
  }
};

// Every tie gets all of dy.
template <bool kByMagnitude>
struct EachExtremeDerivative {
  AXFOLD_INLINE static auto compared(const auto& at) { return kByMagnitude ? abs(at.x()) : at.x(); }
  AXFOLD_INLINE static auto signed_dy(const auto& at) {
    return kByMagnitude ? signed_by(at.x(), at.dy(), splat_like(at.x(), 0)) : at.dy();
  }
  AXFOLD_INLINE static auto of(const auto& at, const DerivativeOptions& /*options*/) {
    return select(compared(at) == at.y(), signed_dy(at), splat_like(at.x(), 0));
  }
};

// Right if each slice has one mark. A NaN result is traced to the NaNs.
template <bool kByMagnitude>
struct UntiedExtremeDerivative {
  using Each = EachExtremeDerivative<kByMagnitude>;
  static constexpr bool kMarks = true;

  AXFOLD_INLINE static auto marks(const auto& at) {
    return (Each::compared(at) == at.y()) | is_nan(at.x());
  }
  AXFOLD_INLINE static auto of(const auto& at, const DerivativeOptions& /*options*/) {
    return select(marks(at), Each::signed_dy(at), splat_like(at.x(), 0));
  }
};

// first() counts the ties. Without any, dy is not divided, which could flush it. Clang would
// divide it after all, but it may not drop the addition of 0, which changes -0.
template <bool kByMagnitude>
struct SharedExtremeDerivative {
  AXFOLD_INLINE static auto of(const auto& at, const DerivativeOptions& /*options*/) {
    const auto dy = EachExtremeDerivative<kByMagnitude>::signed_dy(at);
    return select(UntiedExtremeDerivative<kByMagnitude>::marks(at),
                  select(at.first() == 1, dy, (dy + 0) / at.first()), splat_like(dy, 0));
  }
};

// first() and second() are the least and the greatest; third() and fourth() count their ties.
struct PeakToPeakDerivative {
  AXFOLD_INLINE static auto of(const auto& at, const DerivativeOptions& /*options*/) {
    const auto share = [&](auto extreme, auto ties) AXFOLD_LAMBDA {
      return zero_where(~(at.x() == extreme), at.dy() / ties);
    };
    return share(at.second(), at.fourth()) - share(at.first(), at.third());
  }
};

struct Extremes {
  // clang-format off
  template <class V> using Min = Extreme<V, Seek::kMin>;
  template <class V> using Max = Extreme<V, Seek::kMax>;
  template <class V> using AbsMax =
      Extreme<V, std::is_unsigned_v<ElementOf<V>> ? Seek::kMax : Seek::kAbsMax>;
  template <class V> using MinMax = Both<Min<V>, Max<V>>;
  template <class V> using NanMin = FloatExtreme<V, Seek::kMin, Nan::kSkipped>;
  template <class V> using NanMax = FloatExtreme<V, Seek::kMax, Nan::kSkipped>;
  template <class V> using NanMinMax = Both<NanMin<V>, NanMax<V>>;
  template <class V> using MinTies = TieCount<V, Seek::kMin>;
  template <class V> using MaxTies = TieCount<V, Seek::kMax>;
  template <class V> using MinMaxTies = Both<MinTies<V>, MaxTies<V>>;
  template <class V> using AbsMaxTies = TieCount<V, Seek::kAbsMax>;
  template <class V> using NanMinTies = TieCount<V, Seek::kMin, Nan::kSkipped>;
  template <class V> using NanMaxTies = TieCount<V, Seek::kMax, Nan::kSkipped>;
  template <class V> using MinPlace = LonePlace<V, Seek::kMin>;
  template <class V> using MaxPlace = LonePlace<V, Seek::kMax>;
  // clang-format on

  template <class T>
  static void list(auto& offer) {
    offer.hot_reducers(Named<Min>{"min"});
    offer.hot_reducers(Named<Max>{"max"});
    offer.hot_reducers(Named<AbsMax>{"abs_max"});
    offer.reducers(Named<MinMax>{"minmax"});
    offer.reducers(Named<PeakToPeak>{"ptp"});
    if constexpr (kIsFloat<T>) {
      offer.reducers(Named<NanMin>{"nanmin"});
      offer.reducers(Named<NanMax>{"nanmax"});
      offer.reducers(Named<NanMinMax>{"nanminmax"});
    }
    if constexpr (kIsGradientType<T>) {
      offer.hot_reducers(Named<MinTies>{"min_ties"});
      offer.hot_reducers(Named<MaxTies>{"max_ties"});
      offer.reducers(Named<MinMaxTies>{"minmax_ties"});
      offer.reducers(Named<AbsMaxTies>{"abs_max_ties"});
      offer.reducers(Named<NanMinTies>{"nanmin_ties"});
      offer.reducers(Named<NanMaxTies>{"nanmax_ties"});
      offer.reducers(Named<MinPlace>{"min_place"});
      offer.reducers(Named<MaxPlace>{"max_place"});
      offer.derivatives(Derives<SharedExtremeDerivative<false>>{"shared_extreme"},
                        Derives<EachExtremeDerivative<false>>{"each_extreme"},
                        Derives<SharedExtremeDerivative<true>>{"shared_magnitude"},
                        Derives<EachExtremeDerivative<true>>{"each_magnitude"},
                        Derives<SkippingNan<SharedExtremeDerivative<false>>>{"shared_nanextreme"},
                        Derives<UntiedExtremeDerivative<false>>{"untied_extreme"},
                        Derives<UntiedExtremeDerivative<true>>{"untied_magnitude"},
                        Derives<PeakToPeakDerivative>{"ptp"});
    } else if constexpr (std::is_same_v<T, int64_t>) {  // for Caffe2's integer tensors
      offer.derivatives(Derives<EachExtremeDerivative<false>>{"each_extreme"});
    }
  }
};

}  // namespace axfold::reducers
