#include "graph/operators/blocks.h"

#include <algorithm>

#include "api/copy.h"
#include "api/slabs.h"

namespace axfold::graph {
namespace {

// So that the few arrays of a block stay in L2.
constexpr int64_t kBlockBytes = int64_t{64} * 1024;
constexpr int64_t kMostArraysInBlock = 8;

}  // namespace

int64_t extent_of_axes(const Dims& shape, int64_t begin, int64_t end) {
  int64_t extent = 1;
  for (int64_t axis = begin; axis < end; ++axis) extent *= shape[axis];
  return extent;
}

Slicing::Slicing(const Dims& shape, int64_t begin, int64_t end)
    : outer(extent_of_axes(shape, 0, begin)),
      length(extent_of_axes(shape, begin, end)),
      inner(extent_of_axes(shape, end, shape.size())) {}

Block::Block(const Slicing& slicing, DType dtype, int64_t first, int64_t count,
             const Context& context)
    : dtype_(dtype),
      first_(first),
      element_shape_{count, slicing.length, slicing.inner},
      statistic_shape_{count, 1, slicing.inner},
      context_(context) {}

int64_t Block::byte_offset(const Dims& shape) const {
  return first_ * shape[1] * shape[2] * size_of(dtype_);
}

ConstView Block::elements_of(const Tensor& tensor) const {
  return {bytes_of(tensor.data()) + byte_offset(element_shape_), dtype_, element_shape_};
}

View Block::elements_of(Tensor& tensor) const {
  return {bytes_of(tensor.data()) + byte_offset(element_shape_), dtype_, element_shape_};
}

ConstView Block::statistics_of(const Tensor& tensor) const {
  return {bytes_of(tensor.data()) + byte_offset(statistic_shape_), dtype_, statistic_shape_};
}

View Block::statistics_of(Tensor& tensor) const {
  return {bytes_of(tensor.data()) + byte_offset(statistic_shape_), dtype_, statistic_shape_};
}

ConstView Block::along_slices(const Tensor& tensor) const {
  return {tensor.data(), dtype_, {1, element_shape_[1], 1}};
}

View Block::new_array(const Dims& shape) {
  return {arrays_.emplace_back(element_count(shape) * size_of(dtype_), context_).data(), dtype_,
          shape};
}

View Block::new_elements() { return new_array(element_shape_); }

View Block::new_statistics() { return new_array(statistic_shape_); }

ConstView Block::constant(double value) {
  return constants_.emplace_back(float_scalar(value, dtype_, context_)).view();
}

void Block::apply(Formula formula, const View& out, std::initializer_list<ConstView> inputs) const {
  const ConstView* const in = inputs.begin();
  if (inputs.size() == 1) {
    Elementwise(formula, dtype_, out.shape, {in[0].shape}).run(out.data, {in[0].data}, context_);
  } else if (inputs.size() == 2) {
    Elementwise(formula, dtype_, out.shape, {in[0].shape, in[1].shape})
        .run(out.data, {in[0].data, in[1].data}, context_);
  } else {
    Elementwise(formula, dtype_, out.shape, {in[0].shape, in[1].shape, in[2].shape})
        .run(out.data, {in[0].data, in[1].data, in[2].data}, context_);
  }
}

void Block::fold(Reduction reduction, const ConstView& x, const View& out,
                 const ReduceOptions& options) const {
  reduce(reduction, x, {1}, out, options, context_);
}

void Block::limit(Reduction reduction, const View& values, double bound) const {
  reduce(reduction, values, {}, values, {.initial = bound}, context_);
}

void Block::add_in_quadrature(const View& statistics, double other) {
  const int64_t count = element_count(statistics.shape);
  const View pairs = new_array({2, count});
  const View flat(statistics.data, dtype_, {count});
  copy(flat, View(pairs.data, dtype_, {count}), context_);
  fill(other, View(bytes_of(pairs.data) + pairs.byte_strides[0], dtype_, {count}), context_);
  reduce(Reduction::kNormL2, pairs, {0}, flat, {}, context_);
}

void for_each_block(const Slicing& slicing, DataType dtype, const Context& context,
                    const std::function<void(Block&)>& work) {
  const DType floats = to_dtype(dtype);
  for_each_run_of_rows(slicing.outer, slicing.length * slicing.inner * size_of(floats), context,
                       [&](int64_t first, int64_t count, const Context& own_context) {
                         Block block(slicing, floats, first, count, own_context);
                         work(block);
                       });
}

void for_each_run_of_rows(
    int64_t rows, int64_t row_bytes, const Context& context,
    const std::function<void(int64_t first, int64_t count, const Context&)>& work) {
  if (rows == 0 || row_bytes == 0) return;
  const int64_t each = std::max<int64_t>(kBlockBytes / row_bytes, 1);
  if (is_gpu(context) || each >= rows) return work(0, rows, without_scratch(context));
  const ConstView bytes(nullptr, DType::kUint8, {rows, row_bytes});
  for_each_slab(cut_slabs(bytes, AxisSet().set(1), each), kMostArraysInBlock * each * row_bytes,
                context, [&](const Box& box, const Context& own_context) {
                  work(box[0].start, box[0].extent, own_context);
                });
}

}  // namespace axfold::graph
