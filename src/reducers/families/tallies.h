// Whether, and how many, elements are not zero or not NaN. All of it is done on their bits, so it
// does not depend on the floating-point mode, and signed integers are read as unsigned ones.
#pragma once

#include "reducers/keys.h"
#include "reducers/list.h"
#include "reducers/wrapping.h"

namespace axfold::reducers {

// Zero only for a zero, of either sign.
template <class V>
AXFOLD_INLINE auto magnitude_bits(V x) {
  using U = Unsigned<sizeof(ElementOf<V>)>;
  if constexpr (kIsFloat<ElementOf<V>>) {
    return bits<U>(x) & static_cast<U>(kHighest<U> >> 1);
  } else {
    return bits<U>(x);
  }
}

// The union of the magnitudes says whether any element is true, and the least whether all are.
template <class V, bool kAll>
struct Truth : Combining<As<V, Unsigned<sizeof(ElementOf<V>)>>, Truth<V, kAll>> {
  static constexpr bool kKeepsWidth = true;
  using State = As<V, Unsigned<sizeof(ElementOf<V>)>>;

  AXFOLD_INLINE static State start() { return kAll ? 1 : 0; }
  AXFOLD_INLINE static State term(V x) { return magnitude_bits(x); }
  AXFOLD_INLINE static State combine(State a, State b) { return kAll ? min(a, b) : a | b; }
  AXFOLD_INLINE static State finish(const State& state, const Counts& /*counts*/) {
    return min(state, State(1));
  }
};

// Self::one(x) is 1 or 0, in lanes as wide as x. A group is added in those, and widened once.
template <class V, class Self>
struct Counting : Wrapping<V, Self> {
  template <class Group>
  AXFOLD_INLINE static void fold(As<V, uint64_t>& state, const Group& x) {
    const auto one = [&](int k) AXFOLD_LAMBDA { return Self::one(x[k]); };
    using Whole = Signed<sizeof(ElementOf<V>) == 8 ? 8 : 4>;
    state = state + bits<uint64_t>(to<int64_t>(to<Whole>(tree<Group::kSize>(one, kAdd))));
  }
};

template <class V>
struct CountNonzero : Counting<V, CountNonzero<V>> {
  AXFOLD_INLINE static auto one(V x) {
    const auto magnitude = magnitude_bits(x);
    return min(magnitude, decltype(magnitude)(1));
  }
};

template <class V>
struct CountNumbers : Counting<V, CountNumbers<V>> {
  using I = Signed<sizeof(ElementOf<V>)>;

  AXFOLD_INLINE static As<V, I> one([[maybe_unused]] V x) {
    if constexpr (kIsFloat<ElementOf<V>>) {
      return zero_where(bits<I>(magnitude_bits(x)) > kInfinityBits<ElementOf<V>>, As<V, I>(1));
    } else {
      return 1;
    }
  }
};

struct Tallies {
  // clang-format off
  template <class V> using Any = Truth<V, false>;
  template <class V> using All = Truth<V, true>;
  // clang-format on

  template <class T>
  static void list(auto& offer) {
    if constexpr (kIsFloat<T> || std::is_unsigned_v<T>) {
      offer.reducers(Named<Any>{"any"});
      offer.reducers(Named<All>{"all"});
      offer.reducers(Named<CountNonzero>{"count_nonzero"});
      offer.reducers(Named<CountNumbers>{"count"});
    }
  }
};

}  // namespace axfold::reducers
