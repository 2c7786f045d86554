#include "api/chunked_reduction.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <functional>
#include <memory>
#include <numeric>
#include <utility>
#include <vector>

#include "api/checks.h"
#include "api/copy.h"
#include "api/grouped_fold.h"
#include "api/partial.h"
#include "api/prepared_reduction.h"
#include "cpu/dispatch.h"
#include "cpu/rescue.h"
#include "cpu/tasks.h"
#include "reducers/table.h"
#include "tensor/text.h"

namespace axfold {
namespace {

using Partials = ChunkedReduction::Partials;
using reducers::kRescueExponent;

constexpr int64_t kNowhere = INT64_MAX;  // an index that loses every tie

// A partial that lasts for one task.
class Spare {
 public:
  explicit Spare(const PartialLayout& layout)
      : bytes_(std::make_unique_for_overwrite<std::byte[]>(layout.bytes())),
        states_(layout.states(bytes_.get())) {
    layout.start(bytes_.get(), 0);
  }
  const cpu::States& states() const { return states_; }

 private:
  std::unique_ptr<std::byte[]> bytes_;
  cpu::States states_;
};

// The results of some states, as the reducer gives them.
class Finished {
 public:
  Finished(const cpu::ReducerKernels& reducer, const cpu::States& states, int64_t cells,
           const reducers::Counts& counts) {
    cells = std::max(cells, reducer.vector_cells);
    const int64_t each = cells * size_of(reducer.result_dtype);
    bytes_ = std::make_unique_for_overwrite<std::byte[]>(each * reducer.results);
    values = {bytes_.get(), bytes_.get() + each};
    is_doubtful = reducer.finish(states, cells, counts, values.data());
  }

  cpu::Results values;
  bool is_doubtful;

 private:
  std::unique_ptr<std::byte[]> bytes_;
};

// The states of one task, which produce(exponent, states) gives for input times 2^exponent.
struct Task {
  const cpu::ReducerKernels& reducer;
  const PartialLayout& layout;
  DType input;
  std::function<void(int, const cpu::States&)> produce;

  bool may_leave_range() const { return reducer.rescale != nullptr && input == DType::kFloat64; }

  // taken(cell, exponent, the states at that exponent, their results) is told of each rescue.
  Finished finish(const cpu::States& states, const reducers::Counts& counts,
                  const auto& taken) const {
    Finished results(reducer, states, layout.cells(), counts);
    if (!results.is_doubtful || !may_leave_range()) return results;
    const Spare scaled(layout);
    std::optional<Finished> again;
    const auto redo = [&](int exponent, int64_t /*cell*/) {
      produce(exponent, scaled.states());
      again.emplace(reducer, scaled.states(), layout.cells(), counts);
      return cpu::Redone{again->values, 0, layout.cells()};
    };
    cpu::rescue(
        reducer, results.values, layout.cells(), cpu::kAnyEscape, redo,
        [&](int64_t cell, int exponent) { taken(cell, exponent, scaled.states(), again->values); });
    return results;
  }

  // Writes a partial, each of whose cells has the scale at which its results can be trusted.
  void keep(std::byte* partial, int64_t count) const {
    layout.start(partial, count);
    const cpu::States states = layout.states(partial);
    if (layout.cells() > 0) produce(0, states);
    if (layout.cells() == 0 || !may_leave_range()) return;
    finish(states, {static_cast<double>(count), 0},
           [&](int64_t cell, int exponent, const cpu::States& scaled, const cpu::Results& values) {
             // Results share a state, so one that is tiny must not make the other overflow.
             for (int i = 0; exponent > 0 && i < reducer.results; ++i) {
               if (!__builtin_isfinite(cpu::load_double(values[i], cell))) return;
             }
             layout.copy_cells(states, scaled, cell, 1);
             layout.scales(partial)[cell] = static_cast<int8_t>(exponent / kRescueExponent);
           });
  }
};

// In their order, each brought to the scale of `exponent` first.
void merge_at(const cpu::ReducerKernels& reducer, const PartialLayout& layout, Partials partials,
              int exponent, const cpu::States& into) {
  const int64_t cells = layout.cells();
  const int scale = exponent / kRescueExponent;
  for (size_t i = 0; i < partials.size(); ++i) {
    cpu::States states = layout.states(partials[i].data());
    const std::span<const int8_t> scales(layout.scales(partials[i].data()), cells);
    std::optional<Spare> rescaled;
    if (reducer.rescale != nullptr && std::ranges::count(scales, scale) != cells) {
      layout.copy_cells(rescaled.emplace(layout).states(), states, 0, cells);
      states = rescaled->states();
      // In two halves, since the whole factor may be beyond the range.
      std::vector<double> halves(cells + reducer.vector_cells, 1);
      for (int64_t cell = 0; cell < cells; ++cell) {
        halves[cell] = std::ldexp(1.0, (scale - scales[cell]) * (kRescueExponent / 2));
      }
      for (int half = 0; half < 2; ++half) reducer.rescale(states, cells, halves.data());
    }
    i == 0 ? layout.copy_cells(into, states, 0, cells) : reducer.merge(into, states, cells, 0);
  }
}

int64_t count_of(Partials partials) {
  int64_t count = 0;
  for (const auto partial : partials) count += PartialHeader::read(partial, 0).count;
  return count;
}

}  // namespace

ChunkedReduction::ChunkedReduction(Reduction reduction, const ConstView& whole, const Axes& axes,
                                   const ReduceOptions& options, const Unwrapped& unwrapped,
                                   std::optional<int64_t> longest_part, bool is_grouped)
    : reduction_(reduction),
      whole_shape_(whole.shape),
      input_(whole.dtype),
      correction_(options.correction),
      allows_void_(unwrapped.allows_void) {
  const ReductionSpec spec = reduction_spec(reduction, whole, axes, options, unwrapped);
  reduced_ = spec.reduced;
  // A total must hold a whole slice, but an index only a chunk's part, as it is widened after.
  const bool is_planned_whole = longest_part && !spec.recipe.gives_index;
  const auto count = is_planned_whole ? slice_length(whole.shape, reduced_) : longest_part;
  const auto folder_for = [&](const std::optional<ConstView>& where) -> Folder {
    ReduceOptions own = options;
    own.where = where;
    const Recipe recipe = (is_grouped ? wide_recipe_for : recipe_for)(
        reduction, input_, count, own, {.holds_times = unwrapped.holds_times});
    return {recipe, cpu::reducer_named(recipe.reducer, recipe.reads)};
  };
  plain_ = folder_for(std::nullopt);
  masked_ = folder_for(whole);
  merger_ = gives_index() ? cpu::reducer_named("argmax", DType::kInt64) : masked_.kernels;
  if (options.initial) {
    const auto start = selection_for({}, spec.recipe.result, {.initial = options.initial}, {});
    initial_ = companions_of(*start, masked_.recipe, whole, reduced_).initial;
  }
}

int64_t ChunkedReduction::state_bytes() const {
  return std::reduce(merger_.field_bytes, merger_.field_bytes + merger_.fields);
}

Dims ChunkedReduction::partial_shape(const Dims& chunk_shape, const Labelled* labelled) const {
  return labelled != nullptr ? labelled->grouping.result_shape()
                             : shape_after(chunk_shape, reduced_, true);
}

size_t ChunkedReduction::partial_bytes(const Dims& partial_shape) const {
  return PartialLayout(merger_, partial_shape).bytes();
}

Dims ChunkedReduction::result_shape(Partials partials) const {
  if (partials.empty()) fail(name_of(reduction_), ": there are no chunks; expected at least one");
  const Dims shape = PartialHeader::read(partials[0], whole_shape_.size()).shape;
  for (const Partial partial : partials) {
    check_shape(name_of(reduction_), "the result of a chunk",
                PartialHeader::read(partial, shape.size()).shape, shape);
    if (partial.size() != partial_bytes(shape)) {
      fail(name_of(reduction_), ": a partial result has ", partial.size(), " bytes; expected ",
           partial_bytes(shape), ", from the same version of axfold");
    }
  }
  return shape;
}

void ChunkedReduction::fold(const ConstView& x, const Selection* selection, const Dims& corner,
                            std::span<std::byte> partial, const Context& context,
                            const Labelled* labelled) const {
  if (x.rank() != whole_shape_.size() || (gives_index() && corner.size() != x.rank())) {
    fail(name_of(reduction_), ": a chunk has shape ", x.shape, "; expected a part of shape ",
         whole_shape_);
  }
  const Chunk chunk{x, selection, selection != nullptr && selection->is_masked() ? masked_ : plain_,
                    labelled};
  const PartialLayout layout(merger_, partial_shape(x.shape, labelled));
  const auto produce = [&](int exponent, const cpu::States& states) {
    if (gives_index()) return fold_places(chunk, corner, states, context);
    fold_to(chunk, exponent, states, context);
    if (labelled == nullptr && chunk.folder.kernels.fields < merger_.fields)
      add_counts(chunk, states);
  };
  // Groups keep their own counts, and the caller knows which are empty.
  const int64_t count = labelled != nullptr ? 1 : slice_length(x.shape, reduced_);
  Task{merger_, layout, input_, produce}.keep(partial.data(), count);
}

void ChunkedReduction::fold_to(const Chunk& chunk, int exponent, const cpu::States& states,
                               const Context& context) const {
  const ConstView& x = chunk.x;
  const auto& [recipe, kernels] = chunk.folder;
  if (chunk.labelled != nullptr) {
    return fold_groups_to_states(
        {x, chunk.labelled->grouping, chunk.selection != nullptr ? *chunk.selection : Selection()},
        recipe, gives_index() ? recipe : masked_.recipe, exponent, states);
  }
  const Dims cell_strides = dense_strides(shape_after(x.shape, reduced_, false), DType::kUint8);
  Slices slices = find_slices(x.shape, x.byte_strides, reduced_, cell_strides, gives_index());
  std::optional<Companions> companions;
  if (chunk.selection != nullptr) {
    companions = companions_of(*chunk.selection, recipe, x, reduced_);
    number_places(slices, gives_index());
  }
  Conversion in = way_in(encoding_of(x), recipe.reads);
  in.scale = std::ldexp(1.0, exponent);
  const Encoding result{kernels.result_dtype};
  cpu::Fold(kernels, slices, in, {result, result}, 0, cpu::threads_of(context),
            companions ? &*companions : nullptr)
      .run_to_states(bytes_of(x.data), states, context);
}

void ChunkedReduction::add_counts(const Chunk& chunk, const cpu::States& states) const {
  const int64_t count = slice_length(chunk.x.shape, reduced_);
  const bool is_real = is_float(masked_.recipe.reads);
  std::fill_n(reinterpret_cast<int64_t*>(states.data + (merger_.fields - 1) * states.pitch),
              slice_length(chunk.x.shape, ~reduced_),
              is_real ? std::bit_cast<int64_t>(static_cast<double>(count)) : count);
}

// The ranks are widened, and each index becomes that in the whole, or kNowhere for a void slice.
void ChunkedReduction::fold_places(const Chunk& part, const Dims& corner, const cpu::States& states,
                                   const Context& context) const {
  const ConstView& chunk = part.x;
  const cpu::ReducerKernels& folder = part.folder.kernels;
  const PartialLayout layout(folder, partial_shape(chunk.shape, part.labelled));
  const int64_t length = slice_length(chunk.shape, reduced_);
  const int64_t cells = layout.cells();
  auto* const ranks = reinterpret_cast<int64_t*>(states.data);
  auto* const indices = reinterpret_cast<int64_t*>(states.data + states.pitch);
  if (length == 0) {  // it loses to any other
    std::fill_n(ranks, cells, INT64_MIN);
    std::fill_n(indices, cells, kNowhere);
    return;
  }
  const Spare local(layout);
  fold_to(part, 0, local.states(), context);
  copy({local.states().data, integer_dtype(true, folder.field_bytes[0]), {cells}}, {ranks, {cells}},
       context);
  const Finished within(folder, local.states(), cells, {});
  std::memcpy(indices, within.values[0], cells * sizeof(int64_t));

  const Dims extents = shape_after(chunk.shape, ~reduced_, false);
  const Dims starts = shape_after(corner, ~reduced_, false);
  const Dims strides = dense_strides(shape_after(whole_shape_, ~reduced_, false), DType::kUint8);
  for (int64_t& index : std::span(indices, cells)) {
    if (index < 0 || index >= length) {
      index = kNowhere;
      continue;
    }
    if (part.labelled != nullptr && part.labelled->numbers) {
      index = (*part.labelled->numbers)[index];
      continue;
    }
    int64_t rest = std::exchange(index, 0);
    for (int i = extents.size() - 1; i >= 0; --i) {
      index += (starts[i] + (i > 0 ? rest % extents[i] : rest)) * strides[i];
      if (i > 0) rest /= extents[i];
    }
  }
}

void ChunkedReduction::merge(Partials partials, std::span<std::byte> merged) const {
  const PartialLayout layout(merger_, result_shape(partials));
  const auto produce = [&](int exponent, const cpu::States& states) {
    merge_at(merger_, layout, partials, exponent, states);
  };
  Task{merger_, layout, input_, produce}.keep(merged.data(), count_of(partials));
}

void ChunkedReduction::finish(Partials partials, cpu::Results outs, const Context& context) const {
  const Dims shape = result_shape(partials);
  const int64_t count = count_of(partials);
  if (count == 0 && !initial_) {  // which unknown extents may have hidden until now
    Dims empty = shape;
    for (int i = 0; i < empty.size(); ++i) empty[i] *= reduced_[i] ? 0 : 1;
    check_slices_have_elements(row_of(reduction_), empty, reduced_);
  }
  const PartialLayout layout(merger_, shape);
  const int64_t cells = layout.cells();
  if (cells == 0) return;
  const auto produce = [&](int exponent, const cpu::States& states) {
    merge_at(merger_, layout, partials, exponent, states);
    if (initial_) cpu::fold_initial(merger_, *initial_, std::ldexp(1.0, exponent), states, cells);
  };
  const Task task{merger_, layout, input_, produce};
  const Spare merged(layout);
  task.produce(0, merged.states());
  const Finished results = task.finish(merged.states(), {static_cast<double>(count), correction_},
                                       [](auto... /*rescued*/) {});
  if (gives_index()) {
    const std::span indices(reinterpret_cast<int64_t*>(results.values[0]), cells);
    if (!allows_void_ && std::ranges::max(indices) == kNowhere)
      refuse_void_slice(name_of(reduction_));
    std::ranges::replace(indices, kNowhere, -1);
  }
  const DType result = masked_.recipe.result;
  const DType computed = way_out(merger_.result_dtype, {result}).from.dtype;
  for (int i = 0; i < merger_.results; ++i) {
    copy({results.values[i], computed, {cells}}, {outs[i], result, {cells}}, context);
  }
}

}  // namespace axfold
