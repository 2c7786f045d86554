// Running totals whose own error is far below an ulp of the input's type, at any length.
#pragma once

#include "reducers/reducer.h"

namespace axfold::reducers {

// For float32 and narrower: a float64, with 29 bits to spare.
template <class D>
struct WideTotal {
  D sum;

  AXFOLD_INLINE static WideTotal zero() { return {D(0)}; }
  AXFOLD_INLINE void visit(auto&& f) { f(sum); }
  AXFOLD_INLINE void add(D term) { sum = sum + term; }
  AXFOLD_INLINE void add(const WideTotal& other) { add(other.sum); }
  AXFOLD_INLINE void add_roughly(D term) { add(term); }
  AXFOLD_INLINE void scale(D power_of_two) { sum = sum * power_of_two; }
  AXFOLD_INLINE D value() const { return sum; }
  AXFOLD_INLINE D rough_value() const { return sum; }
};

// For float64: a sum, and all that its additions rounded away (Knuth's two-sum).
template <class D>
struct CompensatedTotal {
  D sum;
  D error;

  AXFOLD_INLINE static CompensatedTotal zero() { return {D(0), D(0)}; }
  AXFOLD_INLINE void visit(auto&& f) {
    f(sum);
    f(error);
  }
  AXFOLD_INLINE void add(D term) {
    const D next = sum + term;
    const D taken = next - sum;
    error = error + ((sum - (next - taken)) + (term - taken));
    sum = next;
  }
  AXFOLD_INLINE void add(const CompensatedTotal& other) {
    add(other.sum);
    error = error + other.error;
  }
  // Dekker's shorter form. A term that outweighs the sum may be rounded once, but nothing drifts.
  AXFOLD_INLINE void add_roughly(D term) {
    const D next = sum + term;
    error = error + (term - (next - sum));
    sum = next;
  }
  AXFOLD_INLINE void scale(D power_of_two) {
    sum = sum * power_of_two;
    error = error * power_of_two;
  }
  // An infinite sum leaves NaN in the error.
  AXFOLD_INLINE D value() const { return select(is_finite(sum), sum + error, sum); }
  AXFOLD_INLINE D rough_value() const { return sum + error; }
};

template <class V>
using Total = std::conditional_t<sizeof(ElementOf<V>) == 8, CompensatedTotal<As<V, double>>,
                                 WideTotal<As<V, double>>>;

}  // namespace axfold::reducers
