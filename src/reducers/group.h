// The ways for a reducer to go through a group.
//
// A group has `size` elements, from 1 to 8. The last is last_of(x), and only the others are x[k].
// The size need not be a constant, so each way takes a group in parts of 4, 2, 1 and 1, and a
// kernel has one copy of the reducer for all sizes. Element k has the index first_index + k *
// index_stride.
#pragma once

#include <type_traits>

#include "reducers/inline.h"

namespace axfold::reducers {

// A group that is known to have 8 elements is read from first to last. Zen 4 fetches ahead by
// itself only for loads that rise.
template <class Group>
inline constexpr bool kIsFull = requires {
  requires std::remove_cvref_t<Group>::kIsFull;
};

// A group that is known to have at most 4 elements gains too little from a shortcut.
template <class Group>
inline constexpr bool kIsFew = requires {
  requires std::remove_cvref_t<Group>::kIsFew;
};

// A group that is known to have one element.
template <class Group>
inline constexpr bool kIsLone = requires {
  requires std::remove_cvref_t<Group>::kIsLone;
};

// The last element of a row may lie out of step with the others.
AXFOLD_INLINE auto last_of(const auto& x) {
  if constexpr (requires { x.last(); }) {
    return x.last();
  } else {
    return x[x.size - 1];
  }
}

// In each lane, less any Filler::kZero that stands in for the last.
template <class D>
AXFOLD_INLINE D count_of(const auto& x) {
  if constexpr (requires { x.fillers; }) {
    return D(x.size) - x.fillers;
  } else {
    return D(x.size);
  }
}

// Calls visit(element) for each, in order.
AXFOLD_INLINE void for_each_element(const auto& x, const auto& visit) {
  const int others = x.size - 1;
  if ((others & 4) != 0) {
    visit(x[0]);
    visit(x[1]);
    visit(x[2]);
    visit(x[3]);
  }
  if ((others & 2) != 0) {
    visit(x[others & 4]);
    visit(x[(others & 4) + 1]);
  }
  if ((others & 1) != 0) visit(x[others - 1]);
  visit(last_of(x));
}

// Calls visit(element, its k).
AXFOLD_INLINE void for_each_but_last_backward(const auto& x, const auto& visit) {
  const int others = x.size - 1;
  const auto at = [&](int k) AXFOLD_LAMBDA { visit(x[k], k); };
  if ((others & 1) != 0) at(others - 1);
  if ((others & 2) != 0) {
    at((others & 4) + 1);
    at(others & 4);
  }
  if ((others & 4) != 0) {
    at(3);
    at(2);
    at(1);
    at(0);
  }
}

AXFOLD_INLINE auto tree_of_pair(const auto& x, int k, const auto& term, const auto& combine) {
  const auto left = term(x[k]);
  return combine(left, term(x[k + 1]));
}

AXFOLD_INLINE auto tree_of_four(const auto& x, int k, const auto& term, const auto& combine) {
  const auto left = tree_of_pair(x, k, term, combine);
  return combine(left, tree_of_pair(x, k + 2, term, combine));
}

// Of all the elements if there are at most four, and else of those after the first four.
AXFOLD_INLINE auto tree_of_rest(const auto& x, const auto& term, const auto& combine) {
  if constexpr (kIsFull<decltype(x)>) return tree_of_four(x, 4, term, combine);
  const int others = x.size - 1;
  auto rest = term(last_of(x));
  if ((others & 1) != 0) rest = combine(term(x[others - 1]), rest);
  if ((others & 2) != 0) rest = combine(tree_of_pair(x, others & 4, term, combine), rest);
  return rest;
}

// Combines the terms as a balanced tree of 8, less the leaves that are missing.
AXFOLD_INLINE auto tree(const auto& x, const auto& term, const auto& combine) {
  if constexpr (kIsFull<decltype(x)>) {
    const auto left = tree_of_four(x, 0, term, combine);
    return combine(left, tree_of_rest(x, term, combine));
  }
  auto all = tree_of_rest(x, term, combine);
  if (x.size > 4) all = combine(tree_of_four(x, 0, term, combine), all);
  return all;
}

// For terms that cannot afford a third level: calls use() with each half of that tree.
AXFOLD_INLINE void half_trees(const auto& x, const auto& term, const auto& combine,
                              const auto& use) {
  if (x.size > 4) use(tree_of_four(x, 0, term, combine));
  use(tree_of_rest(x, term, combine));
}

// Not lambdas, which outside a function would belong to the host alone.
struct Add {
  AXFOLD_INLINE auto operator()(auto a, auto b) const { return a + b; }
};
struct AddPairs {
  template <class P>
  AXFOLD_INLINE P operator()(const P& a, const P& b) const {
    return {a.first + b.first, a.second + b.second};
  }
};
struct Multiply {
  AXFOLD_INLINE auto operator()(auto a, auto b) const { return a * b; }
};
struct Greater {
  AXFOLD_INLINE auto operator()(auto a, auto b) const { return max(a, b); }
};
AXFOLD_CONSTANT Add kAdd;
AXFOLD_CONSTANT AddPairs kAddPairs;
AXFOLD_CONSTANT Multiply kMultiply;
AXFOLD_CONSTANT Greater kMax;

// A group whose elements are map(x[k]).
template <class Group, class Map>
struct Mapped {
  static constexpr bool kIsFull = reducers::kIsFull<Group>;
  static constexpr bool kIsLone = reducers::kIsLone<Group>;
  const Group& x;
  Map map;
  int size;
  AXFOLD_INLINE auto operator[](int k) const { return map(x[k]); }
  AXFOLD_INLINE auto last() const { return map(last_of(x)); }
};

template <class Group, class Map>
AXFOLD_INLINE Mapped<Group, Map> mapped(const Group& x, Map map) {
  return {x, map, x.size};
}

// An element, and its weight in the same type. Where a mask leaves an element out, both are 0. With
// no other weights, those that it keeps weigh 1.
template <class V>
struct Weighed {
  V value;
  V weight;
};

AXFOLD_INLINE auto values_of(const auto& x) {
  return mapped(x, [](const auto& element) AXFOLD_LAMBDA { return element.value; });
}

AXFOLD_INLINE auto weights_of(const auto& x) {
  return mapped(x, [](const auto& element) AXFOLD_LAMBDA { return element.weight; });
}

}  // namespace axfold::reducers
