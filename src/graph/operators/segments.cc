// The segment operators. Each is named by a prefix, which says how rows are chosen and divided,
// and a kind, which says how a segment's rows are reduced.

#include <algorithm>
#include <string_view>

#include "graph/operators/families.h"
#include "graph/operators/segment_kernels.h"

namespace axfold::graph {
namespace {

struct SegmentKind {
  const char* name;
  const char* result;
  Reduction reduction;
  bool is_weighted = false;
  bool less_log_count = false;
};

constexpr SegmentKind kSum{"Sum", "sum", Reduction::kSum};
constexpr SegmentKind kMean{"Mean", "mean", Reduction::kMean};
constexpr SegmentKind kWeightedSum{"WeightedSum", "weighted sum", Reduction::kSum, true};
constexpr SegmentKind kMax{"Max", "maximum", Reduction::kMax};
constexpr SegmentKind kLogSumExp{"LogSumExp", "log(sum(exp(x)))", Reduction::kLogSumExp};
constexpr SegmentKind kLogMeanExp{"LogMeanExp", "log(mean(exp(x)))", Reduction::kLogSumExp, false,
                                  true};

struct SegmentPrefix {
  std::string_view name;
  Division division;
  const SegmentKind* kinds[5];  // null after the last

  bool is_sparse() const { return name.starts_with("Sparse"); }
};

constexpr SegmentPrefix kSegmentPrefixes[] = {
    {"Lengths", Division::kLengths, {&kSum, &kMean, &kWeightedSum, &kMax}},
    {"SortedSegment", Division::kSortedIds, {&kSum, &kMean, &kWeightedSum}},
    {"UnsortedSegment", Division::kUnsortedIds, {&kSum, &kMean, &kWeightedSum}},
    {"SortedSegmentRange", Division::kSortedIds, {&kSum, &kMean, &kMax, &kLogSumExp, &kLogMeanExp}},
    {"SparseLengths", Division::kLengths, {&kSum, &kMean, &kWeightedSum}},
    {"SparseSortedSegment", Division::kSortedIds, {&kSum, &kMean, &kWeightedSum}},
    {"SparseUnsortedSegment", Division::kUnsortedIds, {&kSum, &kMean, &kWeightedSum}},
};

// An operator's type, and its inputs as a schema lists them.
struct Signature {
  std::string type;
  std::string inputs;

  Strings names() const {
    Strings names(1);
    for (const char letter : inputs) {
      if (letter == ',') names.emplace_back();
      if (letter != ',' && letter != ' ') names.back() += letter;
    }
    return names;
  }

  int place_of(std::string_view name) const {
    const Strings all = names();
    const auto found = std::find(all.begin(), all.end(), name);
    return found == all.end() ? -1 : static_cast<int>(found - all.begin());
  }
};

class SegmentOperator {
 public:
  SegmentOperator(const SegmentPrefix& prefix, const SegmentKind& kind)
      : prefix_(prefix), kind_(kind) {}

  void add_to(Registry& registry) const {
    const Signature signature = forward();
    const SegmentForm form = form_of(signature);
    std::vector<ArgumentDoc> arguments = shared_arguments();
    add_gradient(registry, gradient(false));
    if (has_lengths() && kind_.is_weighted) {
      add_gradient(registry, gradient(true));
      arguments.push_back({"grad_on_weights", "0", "Give the weights a gradient too."});
    } else if (has_lengths() && &kind_ != &kMax) {  // older nets create it by hand
      add_gradient(registry, {signature.type + "Gradient", "dY, lengths"});
    }
    registry.add({.type = signature.type,
                  .doc = doc(),
                  .inputs = signature.inputs,
                  .outputs = "Y",
                  .arguments = arguments,
                  .shape_rule = [form](const Call& call) { return segment_types(form, call); },
                  .gradient = [*this](GradientBuilder& g) { make_gradient(g); }},
                 [form](const Call& call) { return plan_segments(form, call); });
  }

 private:
  bool has_lengths() const { return prefix_.division == Division::kLengths; }
  const char* division_name() const { return has_lengths() ? "lengths" : "ids"; }
  std::string weights() const { return kind_.is_weighted ? "w, " : ""; }

  Signature forward() const {
    return {std::string(prefix_.name) + kind_.name,
            "X, " + weights() + (prefix_.is_sparse() ? "indices, " : "") + division_name()};
  }

  // The names and the orders of inputs are Caffe2's.
  Signature gradient(bool on_weights) const {
    const std::string ending =
        std::string(kind_.name) + (on_weights ? "WithMainInputGradient" : "Gradient");
    const std::string usual = weights() + "dY, " + division_name() + (on_weights ? ", X" : "");
    if (prefix_.name == "SortedSegmentRange")
      return {"SortedSegmentRange" + ending, "X, Y, dY, ids"};
    if (prefix_.division == Division::kSortedIds) return {"SortedSegment" + ending, usual};
    if (prefix_.division == Division::kUnsortedIds) return {"UnsortedSegment" + ending, usual};
    if (prefix_.is_sparse())
      return {"SparseLengthsIndicesInGradient" + ending, usual + ", indices"};
    if (kind_.is_weighted) return {"Lengths" + ending, usual};
    if (&kind_ != &kMax) return {"LengthsIndicesInGradient" + ending, usual + ", X"};
    return {"LengthsMaxWithMainInputAndForwardOutputGradient", "Y, dY, lengths, X"};
  }

  SegmentForm form_of(const Signature& signature) const {
    return {prefix_.division,
            kind_.reduction,
            kind_.less_log_count,
            {.x = signature.place_of("X"),
             .weights = signature.place_of("w"),
             .indices = signature.place_of("indices"),
             .division = signature.place_of(division_name()),
             .y = signature.place_of("Y"),
             .dy = signature.place_of("dY")}};
  }

  std::vector<ArgumentDoc> shared_arguments() const {
    if (prefix_.division != Division::kUnsortedIds) return {};
    return {{"num_segments", "-1", "How many segments there are; -1 is the greatest id plus 1."}};
  }

  std::string doc() const {
    constexpr const char* kDivisions[] = {"which lie end to end with the given lengths",
                                          "by ids that start at 0 and rise by 0 or 1",
                                          "by ids in any order"};
    return text(
        "The ", kind_.result, " of each segment of the rows of ",
        prefix_.is_sparse() ? "X[indices], " : "X, ",
        kDivisions[static_cast<int>(prefix_.division)], ".",
        prefix_.division == Division::kSortedIds ? "" : " An empty one gives 0.",
        &kind_ == &kMax ? " NaN wins. Every element that ties gets the whole gradient." : "",
        prefix_.is_sparse() ? " A float16 X gives float32. The gradient is sparse." : "");
  }

  // Some serve a Sparse operator too, and exist by the time that it is added.
  void add_gradient(Registry& registry, const Signature& signature) const {
    if (registry.find(signature.type) != nullptr) return;
    const SegmentForm form = form_of(signature);
    const bool on_weights = form.at.weights >= 0 && form.at.x >= 0;
    registry.add(
        {.type = signature.type,
         .doc = "The gradient of " + forward().type + (on_weights ? ", with grad_on_weights" : "") +
                (prefix_.is_sparse() ? ": a row for each index." : "."),
         .inputs = signature.inputs,
         .outputs = on_weights ? "dX, dw" : "dX",
         .arguments = shared_arguments(),
         .shape_rule = [form](const Call& call) { return segment_gradient_types(form, call); }},
        [form](const Call& call) { return plan_segment_gradient(form, call); });
  }

  void make_gradient(GradientBuilder& g) const {
    const bool on_weights = kind_.is_weighted && Arguments(g.forward()).flag("grad_on_weights");
    if (on_weights && !has_lengths()) reject_form("grad_on_weights", "lengths in place of ids");
    const Signature own = forward();
    const Signature made = gradient(on_weights);
    Strings inputs = made.names();
    for (std::string& name : inputs) {
      name = name == "dY" ? g.dy(0) : name == "Y" ? g.y(0) : g.x(own.place_of(name));
    }
    Strings outputs{prefix_.is_sparse() ? g.sparse_dx(0, own.place_of("indices")) : g.dx(0)};
    if (on_weights) outputs.push_back(g.dx(1));
    g.add(made.type, std::move(inputs), std::move(outputs));
  }

  const SegmentPrefix& prefix_;
  const SegmentKind& kind_;
};

}  // namespace

void add_segments(Registry& registry) {
  for (const SegmentPrefix& prefix : kSegmentPrefixes) {
    for (const SegmentKind* kind : prefix.kinds) {
      if (kind != nullptr) SegmentOperator(prefix, *kind).add_to(registry);
    }
  }
}

}  // namespace axfold::graph
