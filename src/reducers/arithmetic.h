// The element-by-element arithmetic of the operators, written once for both devices.
#pragma once

#include <tuple>

#include "reducers/reducer.h"

namespace axfold::arithmetic {

// Integers wrap, so their arithmetic is done without a sign.
template <class T>
AXFOLD_INLINE auto wrapping(T value) {
  if constexpr (std::is_integral_v<T>) {
    return static_cast<std::make_unsigned_t<T>>(value);
  } else {
    return value;
  }
}

struct Add {
  template <class T>
  AXFOLD_INLINE T operator()(T a, T b) const {
    return T(wrapping(a) + wrapping(b));
  }
};

struct Subtract {
  template <class T>
  AXFOLD_INLINE T operator()(T a, T b) const {
    return T(wrapping(a) - wrapping(b));
  }
};

struct Multiply {
  template <class T>
  AXFOLD_INLINE T operator()(T a, T b) const {
    return T(wrapping(a) * wrapping(b));
  }
};

struct Negate {
  template <class T>
  AXFOLD_INLINE T operator()(T a) const {
    return T(-wrapping(a));
  }
};

// An integer divisor must not be 0.
struct Divide {
  template <class T>
  AXFOLD_INLINE T operator()(T a, T b) const {
    return std::is_integral_v<T> && b == T(-1) ? Negate()(a) : a / b;
  }
};

struct AddScaled {
  template <class T>
  AXFOLD_INLINE T operator()(T sum, T x, T weight) const {
    return Add()(sum, Multiply()(x, weight));
  }
};

// Of c = a / b.
struct DivisorGradient {
  template <class T>
  AXFOLD_INLINE T operator()(T dc, T c, T b) const {
    return Negate()(Divide()(Multiply()(dc, c), b));
  }
};

struct AddShare {
  template <class T>
  AXFOLD_INLINE T operator()(T sum, T whole, T count) const {
    return Add()(sum, Divide()(whole, count));
  }
};

// The mean of int64s, from the sums of their high halves and of their unsigned low ones.
struct MeanOfHalves {
  template <class T>
  requires std::is_same_v<T, int64_t> AXFOLD_INLINE T operator()(T high, T low, T count) const {
    return static_cast<T>((high * (__int128_t{1} << 32) + wrapping(low)) / count);
  }
};

// Each is asked for by its place here; see api/elementwise.h.
using Formulas = std::tuple<Add, Subtract, Multiply, Negate, Divide, AddScaled, DivisorGradient,
                            AddShare, MeanOfHalves>;

template <class Formula, size_t kPlace = 0>
constexpr int number_of() {
  if constexpr (std::is_same_v<Formula, std::tuple_element_t<kPlace, Formulas>>) {
    return kPlace;
  } else {
    return number_of<Formula, kPlace + 1>();
  }
}

}  // namespace axfold::arithmetic
