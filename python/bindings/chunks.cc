#include "chunks.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string_view.h>

#include "api/checks.h"
#include "api/chunked_reduction.h"
#include "call.h"
#include "numpy_arrays.h"
#include "tensor/layout.h"

namespace axfold::python {
namespace {

class BoundReduction {
 public:
  BoundReduction(std::string_view name, nb::handle whole, const Keywords& options,
                 std::optional<int64_t> longest_part)
      : whole_(nb::borrow(whole)),
        call_(numpy_arrays(), {name, whole, options, nb::dict()}),
        reduction_(call_.reduction, call_.x, call_.axes, call_.options, longest_part) {}

  bool gives_index() const { return reduction_.gives_index(); }
  int64_t state_bytes() const { return reduction_.state_bytes(); }

  nb::any fold(nb::handle given_chunk, nb::handle given_corner) const {
    const ConstView chunk = numpy_arrays().input({name(), "a chunk"}, given_chunk);
    const Dims corner = integers_from(name(), given_corner);
    return new_partial(chunk.shape, element_count(chunk.shape), [&](auto partial) {
      reduction_.fold(chunk, corner, partial, call_.context({}));
    });
  }

  nb::any merge(const nb::tuple& given) const {
    const std::vector<Partial> partials = partials_from(given);
    const Dims shape = reduction_.result_shape(partials);
    return new_partial(shape, element_count(shape),
                       [&](auto merged) { reduction_.merge(partials, merged); });
  }

  // The results keep the reduced axes.
  nb::typed<nb::list, nb::any> finish(const nb::tuple& given) const {
    const std::vector<Partial> partials = partials_from(given);
    const Dims shape = reduction_.result_shape(partials);
    nb::list results;
    cpu::Results outs = {};
    for (int i = 0; i < row_of(call_.reduction).results(); ++i) {
      const nb::object result = call_.new_result(numpy_arrays(), shape, {});
      outs[i] = bytes_of(numpy_arrays().output({name(), "out"}, result).data);
      results.append(result);
    }
    compute(numpy_arrays(), element_count(shape),
            [&](const Context&) { reduction_.finish(partials, outs, call_.context({})); });
    return results;
  }

 private:
  using Partial = ChunkedReduction::Partial;

  std::string_view name() const { return name_of(call_.reduction); }

  nb::any new_partial(const Dims& shape, int64_t elements, const auto& fill) const {
    const size_t bytes = reduction_.partial_bytes(shape);
    nb::object partial =
        numpy_arrays().empty(DType::kUint8, {static_cast<int64_t>(bytes)}, {}, {}, {});
    std::byte* const data = bytes_of(numpy_arrays().output({name(), "out"}, partial).data);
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
  ChunkedReduction reduction_;
};

}  // namespace

void bind_chunks(nb::module_& module) {
  nb::class_<BoundReduction>(module, "ChunkedReduction")
      .def(nb::init<std::string_view, nb::handle, const Keywords&, std::optional<int64_t>>(),
           nb::arg("name"), nb::arg("whole"), nb::arg("options"), nb::arg("longest_part").none())
      .def_prop_ro("gives_index", &BoundReduction::gives_index)
      .def_prop_ro("state_bytes", &BoundReduction::state_bytes)
      .def("fold", &BoundReduction::fold)
      .def("merge", &BoundReduction::merge)
      .def("finish", &BoundReduction::finish);
}

}  // namespace axfold::python
