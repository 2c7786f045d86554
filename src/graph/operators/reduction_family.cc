#include "graph/operators/reduction_family.h"

#include <algorithm>
#include <map>
#include <memory>
#include <optional>
#include <utility>

#include "graph/checks.h"
#include "tensor/layout.h"

namespace axfold::graph {
namespace {

// Folds that use only the first lengths[j] elements of slice j. The input is seen as a matrix with
// a row for each slice, and neighbouring rows of one length go to the library together.
class Ragged {
 public:
  Ragged(const Fold& fold, const TensorType& x, std::string lengths_name)
      : row_fold_{fold.reduction, {1}},
        dtype_(to_dtype(x.dtype)),
        row_size_(slice_size(x.shape, fold.axes)),
        lengths_name_(std::move(lengths_name)) {
    const int64_t bytes = size_of(dtype_);
    const bool reduces_front = !fold.axes.empty() && fold.axes[0] == 0;
    const int64_t rows = row_size_ == 0 ? 0 : x.size() / row_size_;
    row_stride_ = reduces_front ? bytes : row_size_ * bytes;
    column_stride_ = reduces_front ? rows * bytes : bytes;
  }

  void forward(const Tensor& x, const Tensor& lengths, Tensor& y, const Context& context) const {
    check(lengths);
    const Placement here{y.placement().gpu, context.stream};
    std::map<std::pair<int64_t, int64_t>, PreparedFold>
        plans;  // a short row costs less than its plan
    for_each_run(lengths, [&](int64_t first, const Dims& shape) {
      const ConstView rows = rows_of(bytes_of(x.data()), first, shape);
      PreparedFold& plan =
          plans.try_emplace({shape[0], shape[1]}, row_fold_, rows, here).first->second;
      plan.run(rows.data, bytes_of(y.data()) + first * size_of(dtype_), context);
    });
  }

  void backward(const void* x, const void* y, const void* dy, const Tensor& lengths, Tensor& dx,
                const Context& context) const {
    check(lengths);
    fill(0.0, dx.view(), context);
    for_each_run(lengths, [&](int64_t first, const Dims& shape) {
      const int64_t offset = first * size_of(dtype_);
      fold_backward(row_fold_, rows_of(bytes_of(x), first, shape), bytes_of(y) + offset,
                    bytes_of(dy) + offset, rows_of(bytes_of(dx.data()), first, shape), context);
    });
  }

 private:
  static int64_t length_at(const Tensor& lengths, int64_t i) {
    return lengths.dtype() == DataType::kInt32 ? static_cast<const int32_t*>(lengths.data())[i]
                                               : static_cast<const int64_t*>(lengths.data())[i];
  }

  void check(const Tensor& lengths) const {
    for (int64_t i = 0; i < lengths.size(); ++i) {
      const int64_t length = length_at(lengths, i);
      if (length < 0 || length > row_size_) {
        fail("entry ", i, " of blob '", lengths_name_, "' is ", length,
             "; expected a length in 0..", row_size_);
      }
    }
  }

  static void for_each_run(const Tensor& lengths, const auto& visit) {
    for (int64_t first = 0, end = 0; first < lengths.size(); first = end) {
      const int64_t length = length_at(lengths, first);
      while (end < lengths.size() && length_at(lengths, end) == length) ++end;
      visit(first, Dims{end - first, length});
    }
  }

  template <class Byte, class Void = std::conditional_t<std::is_const_v<Byte>, const void, void>>
  BasicView<Void> rows_of(Byte* data, int64_t first, const Dims& shape) const {
    return {row_size_ == 0 ? data : data + first * row_stride_,
            dtype_,
            shape,
            {row_stride_, column_stride_}};
  }

  Fold row_fold_;
  DType dtype_;
  int64_t row_size_;
  int64_t row_stride_;  // in bytes
  int64_t column_stride_;
  std::string lengths_name_;
};

class Family {
 public:
  explicit Family(ReductionOperator op)
      : op_(std::move(op)),
        gradient_input_count_(std::max({op_.gradient.dy, op_.gradient.x, op_.gradient.y}) + 1) {}

  Types forward_types(const Call& call) const {
    const TensorType& x = typed_input(call, 0, op_.accepts);
    return {output_type(call, x, 1)};
  }

  Step plan_forward(const Call& call) const {
    const TensorType& x = call.input(0);
    const Fold fold = op_.choose(call, x.shape).fold;
    if (call.input_count() > 1) {
      return [ragged = Ragged(fold, x, call.def().inputs[1])](const Operands& io) {
        ragged.forward(*io.inputs[0], *OnCpu(*io.inputs[1]), *io.outputs[0], io.context);
      };
    }
    PreparedFold plan(fold, ConstView(nullptr, to_dtype(x.dtype), x.shape), call.placement());
    return [plan = std::move(plan)](const Operands& io) mutable {
      plan.run(io.inputs[0]->data(), io.outputs[0]->data(), io.context);
    };
  }

  // The gradient operator's inputs, given what to call each blob.
  Strings gradient_inputs(const std::string& dy, const std::string& x, const std::string& y) const {
    Strings inputs(gradient_input_count_);
    inputs[op_.gradient.dy] = dy;
    inputs[op_.gradient.x] = x;
    if (op_.gradient.y >= 0) inputs[op_.gradient.y] = y;
    return inputs;
  }

  void make_gradient(GradientBuilder& g) const {
    Strings inputs = gradient_inputs(g.dy(0), g.x(0), g.y(0));
    if (g.forward().inputs.size() > 1) inputs.push_back(g.x(1));
    g.add(op_.type + "Gradient", std::move(inputs), {g.dx(0)});
  }

  Types backward_types(const Call& call) const {
    const TensorType x{typed_input(call, op_.gradient.dy, op_.accepts).dtype, shape_of_x(call)};
    x.size();
    const TensorType y = output_type(call, x, gradient_input_count_);
    expect_elements(call, op_.gradient.dy, y);
    if (op_.gradient.y >= 0) expect_elements(call, op_.gradient.y, y);
    return {x};
  }

  Step plan_backward(const Call& call) const {
    const Fold fold = op_.choose(call, call.output(0).shape).fold;
    const bool reads_x = fold.reduction != Reduction::kSum && fold.reduction != Reduction::kMean;
    std::optional<Ragged> ragged;
    if (call.input_count() > gradient_input_count_) {
      ragged.emplace(fold, call.output(0), call.def().inputs.back());
    }
    return [fold, reads_x, ragged, at = op_.gradient](const Operands& io) {
      // A blob that the reduction does not read is stood in for by one of its type.
      Tensor& dx = *io.outputs[0];
      const Tensor& x = reads_x ? *io.inputs[at.x] : dx;
      const void* dy = io.inputs[at.dy]->data();
      const void* y = at.y >= 0 ? io.inputs[at.y]->data() : dy;
      if (ragged) {
        ragged->backward(x.data(), y, dy, *OnCpu(*io.inputs.back()), dx, io.context);
      } else {
        fold_backward(fold, x.view(), y, dy, dx.view(), io.context);
      }
    };
  }

 private:
  TensorType output_type(const Call& call, const TensorType& x, int lengths_index) const {
    const FoldCall chosen = op_.choose(call, x.shape);
    if (chosen.fold.empty == Empty::kError && slice_size(x.shape, chosen.fold.axes) == 0) {
      fail("cannot reduce shape ", x.shape, " over axes ", chosen.fold.axes,
           ", which hold no elements");
    }
    TensorType y{x.dtype, chosen.output_shape};
    if (call.input_count() > lengths_index) {
      const TensorType& lengths = call.input(lengths_index);
      if ((lengths.dtype != DataType::kInt32 && lengths.dtype != DataType::kInt64) ||
          lengths.size() != y.size()) {
        reject_input(call, lengths_index, text(y.size(), " int32 or int64 lengths"));
      }
    }
    return y;
  }

  // The Front and Back sums and means may be given X's shape in place of X.
  Dims shape_of_x(const Call& call) const {
    const TensorType& dy = call.input(op_.gradient.dy);
    const TensorType& x = call.input(op_.gradient.x);
    if (op_.takes_lengths && op_.gradient.y < 0 && x.dtype == DataType::kInt64 &&
        x.shape.size() == 1 && x.shape[0] <= kMaxRank &&
        x.shape[0] - call.arguments().integer("num_reduce_dim", 1) == dy.shape.size()) {
      Dims shape = call.shape_in(op_.gradient.x);
      if (std::ranges::all_of(shape, [](int64_t extent) { return extent >= 0; }) &&
          op_.choose(call, shape).output_shape == dy.shape) {
        return shape;
      }
    }
    expect_dtype(call, op_.gradient.x, dy.dtype);
    return x.shape;
  }

  ReductionOperator op_;
  int gradient_input_count_;  // without lengths
};

}  // namespace

void add_reduction(Registry& registry, const ReductionOperator& op) {
  const auto family = std::make_shared<const Family>(op);
  const std::string lengths = op.takes_lengths ? ", lengths?" : "";
  Schema schema{.type = op.type,
                .doc = op.doc,
                .inputs = "X" + lengths,
                .outputs = "Y",
                .arguments = op.arguments,
                .shape_rule = [family](const Call& call) { return family->forward_types(call); }};
  if (op.gradient.dy >= 0) {
    schema.gradient = [family](GradientBuilder& g) { family->make_gradient(g); };
    std::string inputs;
    for (const std::string& name : family->gradient_inputs("dY", "X", "Y")) {
      inputs += (inputs.empty() ? "" : ", ") + name;
    }
    registry.add(
        {.type = op.type + "Gradient",
         .doc = "The gradient of " + op.type + ".",
         .inputs = inputs + lengths,
         .outputs = "dX",
         .arguments = op.arguments,
         .shape_rule = [family](const Call& call) { return family->backward_types(call); }},
        [family](const Call& call) { return family->plan_backward(call); });
  }
  registry.add(std::move(schema),
               [family](const Call& call) { return family->plan_forward(call); });
}

}  // namespace axfold::graph
