// Products.
#pragma once

#include "reducers/derivative.h"
#include "reducers/elementary.h"
#include "reducers/list.h"
#include "reducers/wrapping.h"

namespace axfold::reducers {

// The exponent is kept apart, since strands would otherwise turn a harmless
// 1e300 * 1e-300 * 1e300 * ... into infinity in one and zero in the next.
template <class V>
struct Product : Reducer<Product<V>> {
  using D = As<V, double>;

  struct State : Scaled<D> {
    AXFOLD_INLINE void visit(auto&& f) {
      f(this->fraction);
      f(this->exponent);
    }
  };

  AXFOLD_INLINE static State start() { return {{1, 0}}; }

  AXFOLD_INLINE static void multiply(State& state, const Scaled<D>& factor) {
    const Scaled<D> product = split_normal(state.fraction * factor.fraction);
    state = {{product.fraction, state.exponent + factor.exponent + product.exponent}};
  }

  AXFOLD_INLINE static void fold(State& state, const auto& x) {
    if constexpr (sizeof(ElementOf<V>) == 8) {
      const auto factor = [](V value) AXFOLD_LAMBDA { return split(value); };
      const auto times = [](const Scaled<D>& a, const Scaled<D>& b) AXFOLD_LAMBDA {
        return Scaled<D>{a.fraction * b.fraction, a.exponent + b.exponent};
      };
      multiply(state, tree(x, factor, times));
    } else {  // four float32s cannot leave float64's range
      const auto factor = [](auto value) AXFOLD_LAMBDA { return to<double>(value); };
      half_trees(x, factor, kMultiply, [&](D half) AXFOLD_LAMBDA { multiply(state, {half, 0}); });
    }
  }

  AXFOLD_INLINE static void merge(State& state, const State& other, int64_t /*shift*/) {
    multiply(state, other);
  }

  AXFOLD_INLINE static V finish(const State& state, const Counts& /*counts*/) {
    return to<ElementOf<V>>(value_of<D>(state));
  }
};

template <class V>
struct IntegerProduct : Wrapping<V, IntegerProduct<V>, true> {
  AXFOLD_INLINE static V term(V x) { return x; }
};

// ---- Gradients

template <class V>
AXFOLD_INLINE V times_sign(V value, V x) {
  return select(x < 0, V(0) - value, value);
}

// The product as a fraction and an exponent. Zero, infinity and NaN *absorb* the other factors, and
// cannot be divided out again. So a lone one counts only by its sign, and is marked by a fraction
// below 1; several leave nothing to save.
template <class V>
struct ProductParts : Reducer<ProductParts<V>> {
  struct State {
    typename Product<V>::State ordinary;
    V absorbing, absorbers;  // their product, and their number
    AXFOLD_INLINE void visit(auto&& f) {
      ordinary.visit(f);
      f(absorbing);
      f(absorbers);
    }
  };

  AXFOLD_INLINE static State start() { return {Product<V>::start(), 1, 0}; }

  AXFOLD_INLINE static void fold(State& state, const auto& x) {
    const auto ordinary = [](V value)
                              AXFOLD_LAMBDA { return select(is_ordinary(value), value, V(1)); };
    Product<V>::fold(state.ordinary, mapped(x, ordinary));
    const auto factor = [](V value)
                            AXFOLD_LAMBDA { return select(is_ordinary(value), V(1), value); };
    const auto one = [](V value) AXFOLD_LAMBDA { return zero_where(is_ordinary(value), V(1)); };
    state.absorbing = state.absorbing * tree(x, factor, kMultiply);
    state.absorbers = state.absorbers + tree(x, one, kAdd);
  }

  AXFOLD_INLINE static void merge(State& state, const State& other, int64_t shift) {
    Product<V>::merge(state.ordinary, other.ordinary, shift);
    state.absorbing = state.absorbing * other.absorbing;
    state.absorbers = state.absorbers + other.absorbers;
  }

  AXFOLD_INLINE static auto finish(const State& state, const Counts& /*counts*/) {
    using T = ElementOf<V>;
    const V fraction = to<T>(state.ordinary.fraction);
    const V exponent = to<T>(state.ordinary.exponent);
    const auto is_lone = state.absorbers == 1;
    const V marked = times_sign(fraction * 0.25F, state.absorbing);
    return Pair<V, V>{select(is_lone, marked, fraction * state.absorbing),
                      select(is_lone, exponent + 2, exponent)};
  }
};

// first() and second() are those of ProductParts. y() is read only where it is absorbed, so exact.
struct ProductDerivative {
  AXFOLD_INLINE static auto of(const auto& at, const DerivativeOptions& /*options*/) {
    using V = decltype(at.x());
    const Scaled<V> x = split(at.x());
    const Scaled<V> dy = split(at.dy());
    const auto divides = is_ordinary(at.x());
    const V product = select(divides & (abs(at.first()) < 1), at.y(), at.first());
    const V others = product / select(divides, x.fraction, times_sign(V(1), at.x()));
    const V exponent = at.second() - select(divides, x.exponent, V(0));
    return value_of<V>({others * dy.fraction, exponent + dy.exponent});
  }
};

struct Products {
  // clang-format off
  template <class V> using NanProduct = NanAs<V, Product<V>, 1>;
  template <class V> using NanProductParts = NanAs<V, ProductParts<V>, 1>;
  // clang-format on

  template <class T>
  static void list(auto& offer) {
    if constexpr (kIsFloat<T>) {
      offer.reducers(Named<Product>{"prod"});
      offer.reducers(Named<NanProduct>{"nanprod"});
    }
    if constexpr (std::is_same_v<T, int64_t>) offer.reducers(Named<IntegerProduct>{"prod"});
    if constexpr (kIsGradientType<T>) {
      offer.reducers(Named<ProductParts>{"product_parts"});
      offer.reducers(Named<NanProductParts>{"nanproduct_parts"});
      offer.derivatives(Derives<ProductDerivative>{"prod"},
                        Derives<SkippingNan<ProductDerivative>>{"nanprod"});
    }
  }
};

}  // namespace axfold::reducers
