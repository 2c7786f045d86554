// What a family is: a struct in families/, named after its file in CamelCase, that lists what it
// has for each element type. Both devices and the tests build from these lists, and find an entry
// by its name.
//
//   struct Sums {
//     template <class T>
//     static void list(auto& offer) {
//       offer.reducers(Named<Sum>{"sum"}, Named<Mean>{"mean"});
//       offer.derivatives(Derives<MeanDerivative>{"mean"});
//     }
//   };
//
// reducers()      One reducer, or several that differ only in finish() and have kScaling or all
//                 lack it. Each is a template over V alone.
// hot_reducers()  The same, for those common enough to be worth more kernels: on a CPU, those for
//                 short slices, for stints, and for rows even if the order is free.
// derivatives()   For float32 and float64, the types that gradients are computed in.
//
// The entries of one call share a kernel on a GPU. No family includes another, or the table, so a
// change to one rebuilds it alone.
#pragma once

#include <string_view>

#include "reducers/reducer.h"

namespace axfold::reducers {

template <template <class> class R>
struct Named {
  template <class V>
  using For = R<V>;
  std::string_view name;
};

template <class D>
struct Derives {
  using Derivative = D;
  std::string_view name;
};

// Facts and derivatives are needed only for these types.
template <class T>
inline constexpr bool kIsGradientType = std::is_floating_point_v<T>;

// A reader of lists that wants nothing, for others to derive from.
struct Reader {
  void reducers(auto... /*entries*/) {}
  void hot_reducers(auto... /*entries*/) {}
  void derivatives(auto... /*entries*/) {}
};

}  // namespace axfold::reducers
