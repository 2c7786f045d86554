#include "chunks.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string_view.h>

#include "api/checks.h"
#include "api/chunked_reduction.h"
#include "api/exact_chunks.h"
#include "call.h"
#include "numpy_arrays.h"
#include "tensor/layout.h"

namespace axfold::python {
namespace {

class BoundReduction {
 public:
  BoundReduction(std::string_view name, nb::handle whole, const Keywords& options,
                 const Keywords& arrays, std::optional<int64_t> longest_part)
      : whole_(nb::borrow(whole)), call_(numpy_arrays(), {name, whole, options, arrays}) {
    const nb::handle groups = Call(name, whole, options, arrays).groups;
    if (!groups.is_none()) groups_ = integer_from({name, "groups"}, groups);
    if (call_.spec.recipe.is_exact) return;
    reduction_.emplace(call_.reduction, call_.x, call_.axes, call_.options, call_.unwrapped,
                       longest_part, groups_.has_value());
  }

  int64_t state_bytes() const { return reduction_ ? reduction_->state_bytes() : kUsualExactBytes; }

  // `arrays` has the chunk's own masks and weights, and if there are groups, its labels and as
  // `indices`, the numbers of its rows.
  nb::any fold(nb::handle given_chunk, nb::handle given_corner, const Keywords& arrays) const {
    const ConstView chunk = numpy_arrays().input({name(), "a chunk"}, given_chunk);
    if (chunk.rank() != call_.x.rank()) check_shape(name(), "a chunk", chunk.shape, call_.x.shape);
    const Dims corner = integers_from(name(), given_corner);
    const nb::dict no_options;
    const Call given(name(), nb::none(), no_options, arrays);
    const std::unique_ptr<const Selection> selection = selection_of(chunk, given);
    const int64_t elements = element_count(chunk.shape);
    const Context context = call_.context({});
    std::optional<ChunkedReduction::Labelled> labelled;
    if (groups_) {
      const ConstView labels = numpy_arrays().input({name(), "labels"}, given.labels);
      const GroupedArguments grouped{"group_reduce",       call_.reduction, chunk,
                                     call_.axes.list()[0], labels,          groups_};
      std::optional<cpu::grouped::Integers> numbers;
      if (!given.indices.is_none()) {
        const ConstView view = numpy_arrays().input({name(), "indices"}, given.indices);
        check_shape(name(), "the numbers of a chunk's rows", view.shape, labels.shape);
        numbers.emplace(view);
      }
      labelled.emplace(grouped, context, numbers);
    }
    if (!reduction_) {
      return exact_partial(elements, [&] {
        const Selection own = selection ? *selection : Selection();
        if (!labelled) return exact_chunks::fold(call_.spec, chunk, own, context);
        return exact_chunks::fold(wide_recipe_for(call_.reduction, chunk.dtype, {}, call_.options),
                                  {chunk, labelled->grouping, own});
      });
    }
    const ChunkedReduction::Labelled* const beside = labelled ? &*labelled : nullptr;
    const size_t bytes = reduction_->partial_bytes(reduction_->partial_shape(chunk.shape, beside));
    return new_partial(bytes, elements, [&](auto partial) {
      reduction_->fold(chunk, selection.get(), corner, partial, context, beside);
    });
  }

  nb::any merge(const nb::tuple& given) const {
    const std::vector<Partial> partials = partials_from(given);
    const Dims shape = result_shape(partials);
    if (!reduction_) {
      return exact_partial(element_count(shape),
                           [&] { return exact_chunks::merge(partials, shape.size()); });
    }
    return new_partial(reduction_->partial_bytes(shape), element_count(shape),
                       [&](auto merged) { reduction_->merge(partials, merged); });
  }

  // The results keep the reduced axes.
  nb::typed<nb::list, nb::any> finish(const nb::tuple& given) const {
    const std::vector<Partial> partials = partials_from(given);
    const Dims shape = result_shape(partials);
    const DType dtype = call_.spec.recipe.result;
    nb::list results;
    cpu::Results outs = {};
    for (int i = 0; i < row_of(call_.reduction).results(); ++i) {
      const nb::object result = call_.new_result(numpy_arrays(), dtype, shape, {});
      outs[i] = bytes_of(numpy_arrays().output({name(), "out"}, result).data);
      results.append(result);
    }
    compute(numpy_arrays(), element_count(shape), [&](const Context&) {
      if (reduction_) return reduction_->finish(partials, outs, call_.context({}));
      const auto start = selection_for({}, dtype, {.initial = call_.options.initial}, {});
      exact_chunks::finish(call_.spec, partials, start ? *start : Selection(),
                           {outs[0], dtype, shape}, call_.context({}));
    });
    return results;
  }

 private:
  using Partial = ChunkedReduction::Partial;
  static constexpr int64_t kUsualExactBytes = 48;

  std::string_view name() const { return name_of(call_.reduction); }

  Dims result_shape(ChunkedReduction::Partials partials) const {
    return reduction_ ? reduction_->result_shape(partials)
                      : exact_chunks::result_shape(partials, call_.x.rank());
  }

  std::unique_ptr<const Selection> selection_of(const ConstView& chunk, const Call& given) const {
    ReduceOptions own;
    std::optional<ConstView> hidden;
    take_input(numpy_arrays(), {name(), "where"}, given.where, own.where);
    take_input(numpy_arrays(), {name(), "weights"}, given.weights, own.weights);
    take_input(numpy_arrays(), {name(), "the mask"}, given.hidden, hidden);
    if (own.where) check_mask(name(), "where", *own.where, chunk.shape);
    if (hidden) check_mask(name(), "the mask", *hidden, chunk.shape);
    if (own.weights) check_broadcasts(name(), "weights", *own.weights, chunk.shape);
    return selection_for(
        chunk.shape, chunk.dtype, own,
        {.hidden = hidden ? &*hidden : nullptr, .holds_times = call_.unwrapped.holds_times});
  }

  static nb::any exact_partial(int64_t elements, const auto& make) {
    std::vector<std::byte> bytes;
    compute(numpy_arrays(), elements, [&](const Context&) { bytes = make(); });
    return new_partial(bytes.size(), 0,
                       [&](auto partial) { std::ranges::copy(bytes, partial.begin()); });
  }

  static nb::any new_partial(size_t bytes, int64_t elements, const auto& fill) {
    nb::object partial =
        numpy_arrays().empty(DType::kUint8, {static_cast<int64_t>(bytes)}, {}, {}, {});
    std::byte* const data = bytes_of(numpy_arrays().output({"fold", "out"}, partial).data);
    compute(numpy_arrays(), elements, [&](const Context&) { fill(std::span(data, bytes)); });
    return as_any(std::move(partial));
  }

  std::vector<Partial> partials_from(const nb::tuple& arrays) const {
    std::vector<Partial> partials;
    for (const nb::handle array : arrays) {
      const ConstView view = numpy_arrays().input({name(), "a partial result"}, array);
      check_shape(name(), "the strides of a partial result", view.byte_strides, {1});
      partials.emplace_back(bytes_of(view.data), view.shape[0]);
    }
    return partials;
  }

  nb::object whole_;  // which call_ refers to
  ReductionCall call_;
  std::optional<int64_t> groups_;
  std::optional<ChunkedReduction> reduction_;  // none if it is exact
};

}  // namespace

void bind_chunks(nb::module_& module) {
  nb::class_<BoundReduction>(module, "ChunkedReduction")
      .def(nb::init<std::string_view, nb::handle, const Keywords&, const Keywords&,
                    std::optional<int64_t>>(),
           nb::arg("name"), nb::arg("whole"), nb::arg("options"), nb::arg("arrays"),
           nb::arg("longest_part").none())
      .def_prop_ro("state_bytes", &BoundReduction::state_bytes)
      .def("fold", &BoundReduction::fold)
      .def("merge", &BoundReduction::merge)
      .def("finish", &BoundReduction::finish);
}

}  // namespace axfold::python
