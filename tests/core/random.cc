#include "random.h"

#include <algorithm>

#include "tensor/layout.h"

namespace axfold::test {

uint64_t Random::bits() {  // SplitMix64
  uint64_t mixed = state_ += 0x9e3779b97f4a7c15;
  mixed = (mixed ^ mixed >> 30) * 0xbf58476d1ce4e5b9;
  mixed = (mixed ^ mixed >> 27) * 0x94d049bb133111eb;
  return mixed ^ mixed >> 31;
}

Dims Random::shape(int64_t elements) {
  Dims extents;
  for (int more = pick({0, 1, 1, 1, 1, 2, 2, 2, 3, 4}); more > 0; --more) {
    int64_t extent = 1 + below(pick({4, 9, 70, 600}));
    if (one_in(3)) extent = (int64_t{2} << below(10)) + pick({-1, 0, 0, 1});
    if (extent > elements) continue;
    extents.push_back(extent);
    elements /= extent;
  }
  extents.push_back(elements + below(elements / 4 + 2));
  Dims shuffled;
  for (const int64_t axis : permutation(extents.size())) shuffled.push_back(extents[axis]);
  return shuffled;
}

Dims Random::axes(int rank) {
  const Dims some = axes_in(bits(), rank);
  return some.empty() && rank > 0 && !one_in(8) ? Dims{below(rank)} : some;
}

Dims Random::permutation(int rank) {
  Dims order = all_axes(rank);
  for (int i = 1; i < rank; ++i) std::swap(order[i], order[below(i + 1)]);
  return order;
}

Layout Random::output_layout(int rank) {
  Layout layout;
  if (one_in(2)) return layout;
  if (one_in(2)) layout.order = permutation(rank);
  if (one_in(3)) layout.reversed = bits();
  if (one_in(4)) layout.gap_bytes = pick({1, 2, 4, 8, 16});
  if (one_in(3)) layout.padding = pick({1, 3});
  if (one_in(2)) layout.shift_bytes = pick({1, 3, 4, 8, 16, 40});
  layout.swapped = one_in(5);
  return layout;
}

Layout Random::input_layout(int rank) {
  Layout layout = output_layout(rank);
  if (one_in(8)) layout.broadcast = bits();
  return layout;
}

Real Random::number(DType dtype, Content content) {
  if (content == Content::kSmallIntegers) return below(8) - (lowest(dtype) < 0 ? 3 : 0);
  if (dtype == kBool) return content == Content::kNearOne ? !one_in(500) : one_in(50);
  if (!is_float(dtype)) return decode(dtype, bits() | (content == Content::kNearOne ? 1 : 0));
  const double centred = unit() - 0.5;
  if (content == Content::kNearOne) return (1 + centred / 64) * pick({1, 1, -1});
  return centred * (1 << below(6));
}

Array Random::array(DType dtype, const Dims& shape, Content content, const Layout& layout) {
  Bits elements(element_count(shape));
  for (uint64_t& element : elements) element = encode(dtype, number(dtype, content));
  if (content == Content::kSpecial && !elements.empty()) {
    const int64_t size = std::ssize(elements);
    for (int kinds = 0; kinds < 3; ++kinds) {
      const Real special = is_float(dtype) ? pick({kNan, kNan, -kNan, kInfinity, -kInfinity, 0.0L,
                                                   -0.0L, ulp(dtype, 0), highest(dtype)})
                                           : pick({lowest(dtype), highest(dtype)});
      for (int64_t left = 1 + size / pick({4, 100, 5000}); left > 0; --left) {
        elements[below(size)] = encode(dtype, special);
      }
    }
  }
  Array result(dtype, shape, layout);
  result.set_bits(elements);
  return result;
}

Array Random::any_array(DType dtype, const Dims& shape) {
  const Layout layout = input_layout(shape.size());
  return array(dtype, shape, content(), layout);
}

Array Random::cancelling(DType dtype, const Dims& shape, const Layout& layout) {
  Values values(element_count(shape));
  for (Real& value : values) {
    const double centred = unit() - 0.5;
    value = centred * (1 << below(8));
  }
  return Array::of(dtype, shape, values, layout);
}

}  // namespace axfold::test
