// Reductions with one output of the input's dtype.

#include "graph/operators/families.h"
#include "graph/operators/reduction_family.h"
#include "graph/operators/rows.h"

namespace axfold::graph {
namespace {

constexpr const char* kTiesDoc = " NaN wins. Every element that ties gets the whole gradient.";

FoldCall dropping_axes(const Fold& fold, const Dims& x) {
  return {fold, reduced_shape(x, Axes(fold.axes))};
}

void add_over_axes(Registry& registry, const char* type, Reduction reduction, Accepts accepts,
                   const std::string& doc) {
  const bool is_extreme = reduction == Reduction::kMin || reduction == Reduction::kMax;
  const Empty empty = is_extreme ? Empty::kFarthest : Empty::kZero;
  const auto choose = [=](const Call& call, const Dims& x) -> FoldCall {
    const Dims axes = axes_argument(call, x);
    return {{reduction, axes, empty},
            reduced_shape(x, Axes(axes), call.arguments().flag("keepdims", true))};
  };
  add_reduction(registry, {.type = type,
                           .doc = is_extreme ? doc + kTiesDoc : doc,
                           .arguments = axes_argument_docs(),
                           .accepts = accepts,
                           .choose = choose,
                           .gradient = {.dy = 0, .x = 1, .y = 2}});
}

void add_front_and_back(Registry& registry, const std::string& name, Reduction reduction,
                        const std::string& result) {
  for (const bool front : {true, false}) {
    const auto choose = [=](const Call& call, const Dims& x) {
      const int count = call.arguments().integer("num_reduce_dim", 1);
      if (count < 0 || count > x.size()) {
        fail("num_reduce_dim is ", count, "; expected 0..", x.size(), " for shape ", x);
      }
      return dropping_axes({reduction, front ? range(0, count) : range(x.size() - count, x.size())},
                           x);
    };
    const bool is_max = reduction == Reduction::kMax;
    add_reduction(
        registry,
        {.type = (front ? "ReduceFront" : "ReduceBack") + name,
         .doc = "The " + result + " over the " + (front ? "first" : "last") +
                " axes of X. With lengths, output j uses only the first lengths[j] of its elements."
                " An empty slice gives 0." +
                (is_max ? kTiesDoc : ""),
         .arguments = {{"num_reduce_dim", "1", "How many axes to reduce."}},
         .choose = choose,
         .gradient = {.dy = 0, .x = 1, .y = is_max ? 2 : -1},
         .takes_lengths = true});
  }
}

void add_matrix_max(Registry& registry, const char* type, int axis, const std::string& doc) {
  const auto choose = [=](const Call& call, const Dims& x) {
    ranked_input(call, 0, 3);
    return dropping_axes({Reduction::kMax, {axis}, Empty::kError}, x);
  };
  add_reduction(registry, {.type = type,
                           .doc = doc + kTiesDoc,
                           .choose = choose,
                           .gradient = {.dy = 2, .x = 0, .y = 1}});
}

FoldCall choose_sum_elements(const Call& call, const Dims& x) {
  const bool average = call.arguments().flag("average");
  return {{average ? Reduction::kMean : Reduction::kSum, range(0, x.size())}, {}};
}

FoldCall choose_sum_elements_int(const Call& /*call*/, const Dims& x) {
  return {{Reduction::kSum, range(0, x.size())}, {}};
}

FoldCall choose_sum_of_squares(const Call& call, const Dims& x) {
  const bool average = call.arguments().flag("average");
  return {{Reduction::kSumSquares, range(0, x.size()), Empty::kZero, average}, {}};
}

FoldCall choose_lp_norm(const Call& call, const Dims& x) {
  const int p = call.arguments().integer("p", 2);
  if (p != 1 && p != 2) fail("p is ", p, "; expected 1 or 2");
  const bool average = call.arguments().flag("average");
  return {{p == 1 ? Reduction::kNormL1 : Reduction::kSumSquares, range(0, x.size()),
           average ? Empty::kError : Empty::kZero, average},
          {1}};
}

FoldCall choose_average(const Call& /*call*/, const Dims& x) {
  return {{Reduction::kMean, range(0, x.size())}, {}};
}

FoldCall choose_tail_sum(const Call& call, const Dims& x) {
  return {{Reduction::kSum, range(1, x.size())}, {row_count(call, 0)}};
}

void add_over_everything(Registry& registry) {
  const ArgumentDoc average{"average", "0", "Divide by the number of elements."};
  add_reduction(registry, {.type = "SumElements",
                           .doc = "The sum of all elements, with shape ().",
                           .arguments = {average},
                           .choose = choose_sum_elements,
                           .gradient = {.dy = 1, .x = 0}});
  add_reduction(registry,
                {.type = "AveragedLoss",
                 .doc = "The mean of all elements, with shape (), or 0 if there are none.",
                 .accepts = Accepts::kFloats,
                 .choose = choose_average,
                 .gradient = {.dy = 1, .x = 0}});
  add_reduction(registry, {.type = "SumElementsInt",
                           .doc = "The sum of all elements, with shape (). Integers wrap.",
                           .choose = choose_sum_elements_int});
  add_reduction(registry, {.type = "SumSqrElements",
                           .doc = "The sum of the squares of all elements, with shape ().",
                           .arguments = {average},
                           .accepts = Accepts::kFloats,
                           .choose = choose_sum_of_squares});
  add_reduction(registry, {.type = "LpNorm",
                           .doc = "The sum of |x|^p over all elements, with shape (1,). No root is"
                                  " taken.",
                           .arguments = {{"p", "2", "The power: 1 or 2."}, average},
                           .accepts = Accepts::kFloats,
                           .choose = choose_lp_norm,
                           .gradient = {.dy = 1, .x = 0}});
}

}  // namespace

void add_reductions(Registry& registry) {
  add_over_axes(registry, "ReduceSum", Reduction::kSum, Accepts::kArithmetic,
                "The sum over any axes. Integers wrap.");
  add_over_axes(registry, "ReduceMean", Reduction::kMean, Accepts::kArithmetic,
                "The mean over any axes. An empty slice gives 0, and integers truncate.");
  add_over_axes(registry, "ReduceMin", Reduction::kMin, Accepts::kArithmetic,
                "The minimum over any axes. An empty slice gives the highest finite value.");
  add_over_axes(registry, "ReduceMax", Reduction::kMax, Accepts::kArithmetic,
                "The maximum over any axes. An empty slice gives the lowest finite value.");
  add_over_axes(registry, "ReduceL1", Reduction::kNormL1, Accepts::kFloats,
                "The sum of magnitudes over any axes. Elements within 1e-12 of 0 get no gradient.");
  add_over_axes(registry, "ReduceL2", Reduction::kNormL2, Accepts::kFloats,
                "The Euclidean norm over any axes. Where it is below 1e-12, its gradient passes to"
                " every element unchanged.");
  add_front_and_back(registry, "Sum", Reduction::kSum, "sum");
  add_front_and_back(registry, "Mean", Reduction::kMean, "mean");
  add_front_and_back(registry, "Max", Reduction::kMax, "maximum");
  add_matrix_max(registry, "RowwiseMax", 2, "The maximum of each row: (B, M, N) gives (B, M).");
  add_matrix_max(registry, "ColwiseMax", 1, "The maximum of each column: (B, M, N) gives (B, N).");
  add_over_everything(registry);
  add_reduction(registry, {.type = "ReduceTailSum",
                           .doc = "The sum of each row, with shape (len(X),).",
                           .choose = choose_tail_sum});
}

}  // namespace axfold::graph
