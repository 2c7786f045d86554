// For operators that alternate reductions with arithmetic, on either device. A CPU takes a block of
// whole slices through all the passes while it is in the cache, and shares the blocks among
// threads.
#pragma once

#include <cstdint>
#include <functional>
#include <initializer_list>
#include <list>

#include "axfold/reduce.h"
#include "graph/operators/support.h"

namespace axfold::graph {

// The product of the extents of axes [begin, end).
int64_t extent_of_axes(const Dims& shape, int64_t begin, int64_t end);

// A dense array with its axes merged into three, whose slices run along the middle one.
struct Slicing {
  // The slices span axes [begin, end).
  Slicing(const Dims& shape, int64_t begin, int64_t end);

  int64_t outer;
  int64_t length;
  int64_t inner;
};

// Some of the outer places. Its views have one float dtype, and the three axes.
class Block {
 public:
  Block(const Slicing& slicing, DType dtype, int64_t first, int64_t count, const Context& context);

  // Its part of a tensor with a value for each element, or for each slice.
  ConstView elements_of(const Tensor& tensor) const;
  View elements_of(Tensor& tensor) const;
  ConstView statistics_of(const Tensor& tensor) const;
  View statistics_of(Tensor& tensor) const;
  // A tensor with a value for each place along a slice.
  ConstView along_slices(const Tensor& tensor) const;

  const Context& context() const { return context_; }

  // These live as long as the block.
  View new_elements();
  View new_statistics();
  ConstView constant(double value);

  // `out` may be one of the inputs.
  void apply(Formula formula, const View& out, std::initializer_list<ConstView> inputs) const;
  void fold(Reduction reduction, const ConstView& x, const View& out,
            const ReduceOptions& options = {}) const;
  // Each value becomes the kMin or kMax of itself and `bound`.
  void limit(Reduction reduction, const View& values, double bound) const;
  // Each value v becomes sqrt(v^2 + other^2), with no overflow on the way.
  void add_in_quadrature(const View& statistics, double other);

 private:
  View new_array(const Dims& shape);
  int64_t byte_offset(const Dims& shape) const;

  DType dtype_;
  int64_t first_;
  Dims element_shape_;
  Dims statistic_shape_;
  const Context& context_;
  std::list<Temporary> arrays_;
  std::list<Scalar> constants_;
};

// Neither calls `work` if there are no elements. The cuts do not depend on the number of threads.
void for_each_block(const Slicing& slicing, DataType dtype, const Context& context,
                    const std::function<void(Block&)>& work);
void for_each_run_of_rows(
    int64_t rows, int64_t row_bytes, const Context& context,
    const std::function<void(int64_t first, int64_t count, const Context&)>& work);

}  // namespace axfold::graph
