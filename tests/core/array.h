// Arrays that own their memory, in any layout.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "axfold/axfold.h"
#include "numbers.h"

namespace axfold::test {

using Values = std::vector<Real>;
using Bits = std::vector<uint64_t>;

// Which end of an array touches a page that may not be read.
enum class Fence : uint8_t { kNone, kBefore, kAfter };

// By default, C order.
struct Layout {
  Dims order = {};          // the axes, outermost first
  uint64_t reversed = 0;    // a bit for each axis
  uint64_t broadcast = 0;   // likewise
  int64_t gap_bytes = 0;    // after each element
  int64_t padding = 0;      // elements after each run along an axis
  int64_t shift_bytes = 0;  // from a cache line
  bool swapped = false;
  Fence fence = Fence::kNone;
};

// Copies share the memory, as views do.
class Array : public View {
 public:
  Array(DType type, const Dims& extents, const Layout& layout = {});
  static Array of(DType dtype, const Dims& shape, const Values& values, const Layout& layout = {});

  int64_t size() const;
  Array permuted(const Dims& axes) const;
  Array at(int axis, int64_t index) const;

  // All in C order.
  Bits bits() const;
  Values values() const;
  void set_bits(const Bits& bits) const;
  void set_values(const Values& values) const;

  // Makes the elements as they were when new: huge or NaN.
  void wipe() const;
  // Whether nothing was written between the elements.
  bool gaps_are_untouched() const;
  std::string describe() const;

 private:
  std::shared_ptr<std::byte> memory_;
  std::span<std::byte> span_;
};

// Zeroed pages between two that may not be touched. They cost nothing until written.
std::shared_ptr<std::byte> fenced_pages(int64_t bytes);

Dims all_axes(int rank);
Dims axes_in(uint64_t mask, int rank);

// The elements slice by slice: kept axes outside, reduced axes inside.
Array by_slice(const Array& x, const Dims& axes);

}  // namespace axfold::test
