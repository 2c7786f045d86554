// The bytes that pass between the tasks of a chunked reduction.
//
// A header gives the count of elements in each slice so far, and the shape of the results. Then
// come the reducer's fields, as its kernels want them, and last a scale for each cell.
//
// A merge cannot read the input again, so it could not rescue a float64 result (see
// reducers/parameters.h). Instead each task keeps the state from which the rescue succeeded, and
// the cell's scale says that it is of input times 2^(scale * kRescueExponent).
#pragma once

#include <span>

#include "axfold/dims.h"
#include "cpu/kernels.h"

namespace axfold {

struct PartialHeader {
  int64_t count;
  Dims shape;

  // Throws if `bytes` is too short to have one.
  static PartialHeader read(std::span<const std::byte> bytes, int rank);
};

// Where each part lies, for one reducer and shape.
class PartialLayout {
 public:
  PartialLayout(const cpu::ReducerKernels& reducer, const Dims& shape);

  size_t bytes() const { return scales_ + cells_; }
  int64_t cells() const { return cells_; }

  // Writes the header, and clears the scales and the cells that only fill a vector.
  void start(std::byte* partial, int64_t count) const;

  // Kernels write only to those that are given as their destination.
  cpu::States states(const std::byte* partial) const {
    return {const_cast<std::byte*>(partial) + fields_, pitch_, 0};
  }
  int8_t* scales(const std::byte* partial) const {
    return reinterpret_cast<int8_t*>(const_cast<std::byte*>(partial) + scales_);
  }

  void copy_cells(const cpu::States& into, const cpu::States& from, int64_t first,
                  int64_t count) const;

 private:
  const cpu::ReducerKernels& reducer_;
  Dims shape_;
  int64_t cells_;
  int64_t pitch_;
  int64_t fields_;
  int64_t scales_;
};

}  // namespace axfold
