#include "api/grouped_fold.h"

#include <algorithm>
#include <atomic>
#include <bit>
#include <cmath>

#include "api/exact_totals.h"
#include "api/number.h"
#include "api/prepared_reduction.h"
#include "cpu/dispatch.h"
#include "cpu/float_mode.h"
#include "cpu/grouped/long_totals.h"
#include "cpu/move.h"
#include "tensor/text.h"

namespace axfold {
namespace {

using cpu::grouped::Batch;

cpu::ReducerKernels kernels_for(const Recipe& recipe, const Selection& selection) {
  if (!recipe.is_exact) return cpu::reducer_named(recipe.reducer, recipe.reads);
  return cpu::grouped::long_totals(recipe.reads, skips_nan(recipe), selection.is_masked());
}

Companions companions_for(const GroupedInput& input, const Recipe& recipe) {
  return companions_of(input.selection, recipe, input.x, AxisSet().set(input.grouping.axis()));
}

cpu::Escapes run(const GroupedInput& input, const Recipe& recipe,
                 const cpu::ReducerKernels& reducer, int exponent, const ConstView& out,
                 const cpu::grouped::Receiver& receiver) {
  const auto beside = [](const std::optional<ConstView>& view) { return view ? &*view : nullptr; };
  const Selection& selection = input.selection;
  Conversion in = way_in(encoding_of(input.x), recipe.reads);
  in.scale = std::ldexp(1.0, exponent);
  const auto job = std::make_unique<cpu::grouped::Job>(
      reducer, in,
      cpu::grouped::Arrays{beside(selection.where), beside(selection.hidden),
                           beside(selection.weights), &out, &input.x},
      input.grouping.axis(), companions_for(input, recipe), input.weighs_members);
  return input.grouping.fold(*job, receiver);
}

int64_t members_of(const Batch& batch, int64_t group) {
  const int64_t* const bounds = batch.starts + batch.first_group + group;
  return bounds[1] - bounds[0];
}

void append_counts(const Batch& batch, int field, DType reads) {
  auto* cell = reinterpret_cast<int64_t*>(batch.states.data + field * batch.states.pitch);
  const bool is_real = is_float(reads);
  for (int64_t group = 0; group < batch.groups; ++group) {
    const int64_t count = members_of(batch, group);
    const int64_t bits = is_real ? std::bit_cast<int64_t>(static_cast<double>(count)) : count;
    cell = std::fill_n(cell, batch.width, bits);
  }
}

// Takes each batch to its place in the outputs.
class Finisher {
 public:
  Finisher(const GroupedInput& input, const GroupedRecipe& recipe, const View& out,
           std::byte* second_out)
      : input_(input),
        recipe_(recipe),
        out_(out),
        outs_{bytes_of(out.data), second_out},
        folder_(kernels_for(recipe.folds, input.selection)),
        finisher_(kernels_for(recipe.finishes, input.selection)),
        way_out_(way_out(finisher_.result_dtype, encoding_of(out))),
        counts_{static_cast<double>(input.grouping.longest()), recipe.correction} {
    if (recipe.fill_value) fill_ = bits_of(*recipe.fill_value, way_out_.from.dtype);
    if (recipe.folds.is_exact) {
      rounding_ = rounding_for(recipe.folds, input.selection);
    } else if (input.selection.initial) {
      initial_ = companions_for(input, recipe.finishes).initial;
    }
  }

  // A float64 total that left the range is rescued by doing all again, with x scaled.
  bool run_all() {
    cpu::grouped::Receiver receiver{{}, [this](const Batch& batch) { take(batch); }};
    if (fill_ || recipe_.needs_members || lacks_count() || refuses_void()) {
      receiver.count = [this](const int64_t* starts) { check_members(starts); };
    }
    const cpu::Escapes escapes = run(input_, recipe_.folds, folder_, 0, out_, receiver);
    for (const int exponent : {-reducers::kRescueExponent, reducers::kRescueExponent}) {
      if (!is_doubtful_ || (escapes & escape_for(exponent)) == 0) continue;
      exponent_ = exponent;
      run(input_, recipe_.folds, folder_, exponent, out_, receiver);
    }
    return !has_void_;
  }

 private:
  static cpu::Escapes escape_for(int exponent) { return exponent < 0 ? FE_OVERFLOW : FE_UNDERFLOW; }
  bool lacks_count() const { return folder_.fields < finisher_.fields; }
  bool refuses_void() const { return folder_.may_refuse && !input_.selection.allows_void; }

  void check_members(const int64_t* starts) const {
    const int64_t* const end = starts + input_.grouping.groups() + 1;
    const int64_t* const empty = recipe_.needs_members ? std::adjacent_find(starts, end) : end;
    if (empty == end) return;
    fail(input_.grouping.operation(), ": ", input_.grouping.labels() ? "group " : "segment ",
         empty - starts, " has no members; expected one in each to choose from, or a fill_value");
  }

  void take(const Batch& batch) {
    const int64_t cells = batch.groups * batch.width;
    const int64_t pitch = (cells + cpu::kMostVectorCells) * 8;
    const int64_t bytes = size_of(finisher_.result_dtype);
    cpu::Results values{batch.spare, batch.spare + pitch};
    const bool is_in_place = exponent_ == 0 && way_out_.is_plain() && !rounding_ &&
                             !refuses_void() && cells >= finisher_.vector_cells &&
                             is_dense(batch.cells, &Axis::to, bytes);
    for (int i = 0; is_in_place && i < finisher_.results; ++i)
      values[i] = outs_[i] + batch.out_offset;
    finish(batch, cells, values);
    const auto transfer = [&](int result, std::byte* held, bool is_outward) {
      AxisList axes = batch.cells;
      make_dense(axes, &Axis::from, bytes);
      std::byte* const placed = outs_[result] + batch.out_offset;
      std::byte* const scratch = batch.spare + 4 * pitch;
      cpu::MoveAhead idle;
      if (is_outward) return cpu::stage_block(held, placed, axes, way_out_, scratch, idle);
      for (Axis& axis : axes) std::swap(axis.from, axis.to);
      cpu::stage_block(placed, held, axes, {way_out_.to, way_out_.from}, scratch, idle);
    };
    if (exponent_ != 0) {
      const cpu::Redone scaled{values, 0, cells};
      values = {batch.spare + 2 * pitch, batch.spare + 3 * pitch};
      for (int i = 0; i < finisher_.results; ++i) transfer(i, values[i], false);
      cpu::rescue(
          finisher_, values, cells, escape_for(exponent_), [&](auto... /*cell*/) { return scaled; },
          [](auto... /*taken*/) {});
    }
    if (fill_ || refuses_void()) settle_empty(batch, values[0], bytes);
    for (int i = 0; !is_in_place && i < finisher_.results; ++i) transfer(i, values[i], true);
  }

  void finish(const Batch& batch, int64_t cells, const cpu::Results& values) {
    if (rounding_) {
      auto* const totals = reinterpret_cast<reducers::LongTotal*>(batch.states.data);
      auto* const results = reinterpret_cast<double*>(values[0]);
      for (int64_t cell = 0; cell < cells; ++cell) results[cell] = totals[cell].rounded(*rounding_);
      return;
    }
    if (lacks_count()) append_counts(batch, folder_.fields, recipe_.finishes.reads);
    if (initial_)
      cpu::fold_initial(finisher_, *initial_, std::ldexp(1.0, exponent_), batch.states, cells);
    const int64_t padded = std::max(cells, finisher_.vector_cells);
    if (finisher_.finish(batch.states, padded, counts_, values.data()) && !is_doubtful_) {
      is_doubtful_ = true;
    }
  }

  // Fills the groups that have no members, and looks for a void index in the others.
  void settle_empty(const Batch& batch, std::byte* values, int64_t bytes) {
    for (int64_t group = 0; group < batch.groups; ++group, values += batch.width * bytes) {
      if (fill_ && members_of(batch, group) == 0) {
        for (int64_t cell = 0; cell < batch.width; ++cell)
          std::memcpy(values + cell * bytes, &*fill_, bytes);
      } else if (refuses_void()) {
        const auto* const indices = reinterpret_cast<const int64_t*>(values);
        if (*std::min_element(indices, indices + batch.width) < 0) has_void_ = true;
      }
    }
  }

  const GroupedInput& input_;
  const GroupedRecipe& recipe_;
  ConstView out_;
  cpu::Results outs_;
  cpu::ReducerKernels folder_;
  cpu::ReducerKernels finisher_;
  Conversion way_out_;
  reducers::Counts counts_;
  std::optional<uint64_t> fill_;
  std::optional<reducers::ExactRounding> rounding_;
  std::optional<Initial> initial_;
  int exponent_ = 0;
  std::atomic<bool> is_doubtful_ = false;
  std::atomic<bool> has_void_ = false;
};

}  // namespace

bool fold_groups(const GroupedInput& input, const GroupedRecipe& recipe, const View& out,
                 std::byte* second_out) {
  std::optional<cpu::ExactArithmetic> mode;
  if (recipe.folds.is_exact) mode.emplace();
  return Finisher(input, recipe, out, second_out).run_all();
}

void fold_groups_to_states(const GroupedInput& input, const Recipe& folds, const Recipe& kept,
                           int exponent, const cpu::States& states) {
  const cpu::ReducerKernels folder = kernels_for(folds, input.selection);
  const cpu::ReducerKernels keeper = kernels_for(kept, input.selection);
  const bool lacks_count = folder.fields < keeper.fields;
  cpu::grouped::Receiver receiver;
  if (lacks_count) receiver.count = [](const int64_t* /*starts*/) {};
  receiver.take = [&](const Batch& batch) {
    if (lacks_count) append_counts(batch, folder.fields, kept.reads);
    for (int field = 0; field < keeper.fields; ++field) {
      const int64_t bytes = keeper.field_bytes[field];
      AxisList axes = batch.cells;
      make_dense(axes, &Axis::from, bytes);
      for (Axis& axis : axes) axis.to *= bytes;
      cpu::MoveAhead idle;
      cpu::move_block(batch.states.data + field * batch.states.pitch,
                      states.data + field * states.pitch + batch.out_offset * bytes, axes, bytes,
                      idle);
    }
  };
  run(input, folds, folder, exponent, {nullptr, DType::kUint8, input.grouping.result_shape()},
      receiver);
}

}  // namespace axfold
