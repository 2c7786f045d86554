// Seeded shapes, layouts and contents. They are the same on every machine.
#pragma once

#include <initializer_list>

#include "array.h"

namespace axfold::test {

enum class Content : uint8_t {
  kSmallIntegers,  // sums are exact, so one lost element shows; extremes tie
  kSpread,         // floats that round when added; integers of the whole range
  kNearOne,        // long products stay in range, and do not wrap to zero
  kSpecial,        // kSpread, with a few NaNs, infinities, zeros, subnormals and largest numbers
};

class Random {
 public:
  explicit Random(uint64_t seed) : state_(seed) {}

  uint64_t bits();
  int64_t below(int64_t end) { return static_cast<int64_t>(bits() % end); }
  bool one_in(int64_t count) { return below(count) == 0; }
  double unit() { return static_cast<double>(bits() >> 11) * 0x1p-53; }
  template <class T>
  T pick(std::initializer_list<T> choices) {
    return choices.begin()[below(std::ssize(choices))];
  }

  // About this many elements, with extents that favour the edges of vectors and tiles.
  Dims shape(int64_t elements);
  Dims axes(int rank);
  Dims permutation(int rank);
  Layout output_layout(int rank);
  Layout input_layout(int rank);
  Content content() { return static_cast<Content>(below(4)); }

  Array array(DType dtype, const Dims& shape, Content content, const Layout& layout = {});
  // Any layout and content.
  Array any_array(DType dtype, const Dims& shape);
  // The order of a float32 sum shows in its result only when much of it cancels.
  Array cancelling(DType dtype, const Dims& shape, const Layout& layout = {});

 private:
  Real number(DType dtype, Content content);

  uint64_t state_;
};

}  // namespace axfold::test
