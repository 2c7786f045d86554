#include "graph/operators/fold.h"

#include <algorithm>
#include <bit>
#include <bitset>
#include <limits>

#include "api/checks.h"
#include "tensor/layout.h"

namespace axfold::graph {
namespace {

// Caffe2 treats norms and magnitudes this small as zero in gradients.
constexpr double kZeroThreshold = 1e-12;

constexpr int kLowHalfOffset = std::endian::native == std::endian::little ? 0 : 4;
constexpr int kHighHalfOffset = 4 - kLowHalfOffset;

}  // namespace

int64_t slice_size(const Dims& shape, const Dims& axes) {
  int64_t size = 1;
  for (const int64_t axis : axes) size *= shape[axis];
  return size;
}

int64_t checked_axis(int64_t axis, const Dims& shape) {
  const int rank = shape.size();
  if (axis < -rank || axis >= rank) {
    fail<AxisError>("axis ", axis, " is out of range for shape ", shape,
                    rank == 0 ? ", which has no axes" : text("; expected ", -rank, "..", rank - 1));
  }
  return axis < 0 ? axis + rank : axis;
}

Dims axes_argument(const Call& call, const Dims& shape) {
  std::bitset<kMaxRank> listed;
  for (const int64_t axis : call.arguments().integers("axes")) {
    listed.set(checked_axis(axis, shape));
  }
  Dims axes;
  for (int axis = 0; axis < shape.size(); ++axis) {
    if (listed.none() || listed[axis]) axes.push_back(axis);
  }
  return axes;
}

std::vector<ArgumentDoc> axes_argument_docs() {
  return {{"axes", "all", "The axes to reduce. Negative ones count from the end."},
          {"keepdims", "1", "Keep the reduced axes, with extent 1."}};
}

PreparedFold::PreparedFold(const Fold& fold, const ConstView& x, const Placement& placement)
    : reduction_(fold.reduction),
      empty_(fold.empty),
      dtype_(x.dtype),
      slice_size_(slice_size(x.shape, fold.axes)) {
  const Axes axes(fold.axes);
  const Dims kept = reduced_shape(x.shape, axes);
  output_size_ = element_count(kept);
  if (slice_size_ == 0) return;
  if (!is_float(dtype_) && reduction_ == Reduction::kMean) {
    plan_integer_mean(x, axes, kept, placement);
    return;
  }
  if (fold.average) {
    const std::string_view mean =
        reduction_ == Reduction::kNormL1 ? "mean_magnitude" : "mean_square";
    average_ = std::make_shared<PreparedReduction>(
        "average", Recipe{mean, dtype_, dtype_}, x, resolve_axes("average", axes, x.shape),
        View(nullptr, dtype_, kept), 0, placement.context());
    return;
  }
  ReduceOptions options;
  if (dtype_ == DType::kInt32 && reduction_ == Reduction::kSum) options.dtype = dtype_;
  plan_.emplace(reduction_, x, axes, View(nullptr, dtype_, kept), options, placement.context());
}

PreparedFold PreparedFold::sum_to(const TensorType& whole, const Dims& part,
                                  const Placement& placement) {
  Dims axes;
  const int added = whole.shape.size() - part.size();
  for (int axis = 0; axis < whole.shape.size(); ++axis) {
    if (axis < added || part[axis - added] != whole.shape[axis]) axes.push_back(axis);
  }
  return {
      {Reduction::kSum, axes}, ConstView(nullptr, to_dtype(whole.dtype), whole.shape), placement};
}

void PreparedFold::run(const void* x, void* y, const Context& context) {
  if (average_) {
    average_->run(x, {bytes_of(y)}, context);
  } else if (!plan_) {
    with_arithmetic_type(dtype_, [&]<class T>(T) {
      using Limits = std::numeric_limits<T>;
      const T farthest = reduction_ == Reduction::kMin ? Limits::max() : Limits::lowest();
      fill(empty_ == Empty::kFarthest ? farthest : T{0}, View(y, dtype_, {output_size_}), context);
    });
  } else if (!is_float(dtype_) && reduction_ == Reduction::kMean) {
    run_integer_mean(x, y, context);
  } else {
    plan_->run(x, y, context);
  }
}

void PreparedFold::plan_integer_mean(const ConstView& x, const Axes& axes, const Dims& kept,
                                     const Placement& placement) {
  const auto plan_sum = [&](DType half, DType sum) {
    return ReducePlan(Reduction::kSum, ConstView(nullptr, half, x.shape, x.byte_strides), axes,
                      View(nullptr, sum, kept), {}, placement.context());
  };
  const TensorType sums{DataType::kInt64, kept};
  plan_ = plan_sum(DType::kInt32, DType::kInt64);
  sums_ = Tensor::for_overwrite(sums, placement);
  if (dtype_ == DType::kInt64) {
    low_plan_ = plan_sum(DType::kUint32, DType::kUint64);
    low_sums_ = Tensor::for_overwrite(sums, placement);
    join_halves_ = elementwise(Formula::kMeanOfHalves, sums, kept, kept, Dims());
  }
}

void PreparedFold::run_integer_mean(const void* x, void* y, const Context& context) {
  if (!plan_ || output_size_ == 0) return;
  auto* const sums = static_cast<int64_t*>(sums_.data());
  if (!low_plan_ || !join_halves_) {
    plan_->run(x, sums, context);
    return divide({sums, {output_size_}}, slice_size_, {y, dtype_, {output_size_}}, context);
  }
  plan_->run(bytes_of(x) + kHighHalfOffset, sums, context);
  low_plan_->run(bytes_of(x) + kLowHalfOffset, low_sums_.data(), context);
  join_halves_->run(y, {sums, low_sums_.data(), Scalar(slice_size_, context).data()}, context);
}

void fold_backward(const Fold& fold, const ConstView& x, const void* y, const void* dy,
                   const View& dx, const Context& context) {
  if (element_count(dx.shape) == 0) return;
  const Axes axes(fold.axes);
  const Dims kept = reduced_shape(dx.shape, axes, true);
  const bool integer_mean = !is_float(dx.dtype) && fold.reduction == Reduction::kMean;
  std::optional<Temporary> shares;
  if (fold.average || integer_mean) {
    const int64_t count = element_count(kept);
    void* const divided = shares.emplace(count * size_of(dx.dtype), context).data();
    divide({dy, dx.dtype, {count}}, slice_size(dx.shape, fold.axes), {divided, dx.dtype, {count}},
           context);
    dy = divided;
  }
  reduce_backward(
      integer_mean ? Reduction::kSum : fold.reduction, x, axes, ConstView(y, dx.dtype, kept),
      ConstView(dy, dx.dtype, kept), dx,
      {.ties = Ties::kEach, .zero_norm = ZeroNorm::kPassThrough, .zero_threshold = kZeroThreshold},
      context);
}

}  // namespace axfold::graph
