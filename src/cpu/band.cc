#include "cpu/band.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "cpu/blocks.h"
#include "cpu/move.h"
#include "cpu/rows.h"
#include "cpu/strand_merge.h"
#include "plan/tuning.h"

namespace axfold::cpu {

Band::Band(const Fold& fold, const Box& box, const std::byte* x, std::byte* scratch)
    : fold_(fold),
      whole_x_(x),
      box_(box),
      scratch_(scratch),
      in_(fold.in),
      kept_(fold.plan.slices.kept) {
  const Offsets corner = crop(kept_, box);
  x_ = x + fold.plan.slices.kept_origin.from + corner.from;
  out_offset_ = fold.plan.slices.kept_origin.to + corner.to;

  const Part& body = fold.plan.body;
  outputs_ = 1;
  for (int i = body.cell_order.size() - 1; i >= 0; --i) {
    const FoldAxis& axis = body.axes[body.cell_order[i]];
    if (axis.role != Role::kKept) continue;
    Axis& kept = kept_[axis.index];
    cells_.push_back(kept);
    kept.to = outputs_;
    outputs_ *= kept.extent;
  }
  std::reverse(cells_.begin(), cells_.end());
}

States Band::fold_piece(int64_t piece) {
  const FoldPlan& plan = fold_.plan;
  const States folded{scratch_ + fold_.areas.folded, fold_.areas.strand_pitch, 0};
  if (plan.slices.count == 0) {
    const int64_t width = std::max(outputs_, fold_.reducer.vector_cells);
    Lookahead idle;
    fold_.reducer.fold({scratch_, kUnitAxis, {0, 0, 0}, width, 0, 0, true}, folded, idle);
    return folded;
  }

  const bool is_tail = plan.has_tail && piece == plan.pieces() - 1;
  const Part& part = is_tail ? plan.tail : plan.body;
  AxisList steps = part.steps;
  const Offsets corner = is_tail ? Offsets() : crop(steps, plan.chunks.box(piece));

  const Stage stage{in_,
                    scratch_ + fold_.areas.staged,
                    plan.block_elements,
                    scratch_ + fold_.areas.staging,
                    fold_.sieve.get(),
                    scratch_ + fold_.areas.sieve};
  Region region{part, x_ + part.origin.from + corner.from, part.origin.to + corner.to};
  AxisList kept = plan.slices.kept;
  make_dense(kept, &Axis::to, plan.slices.count);
  region.first_place = crop(kept, box_).to + region.first_index;
  if (plan.in_rows) {
    const RowRegion rows{region.in,          kept,       steps[0].extent, region.first_index,
                         region.first_place, steps[0].to};
    is_settled_ = fold_rows(fold_.reducer, rows, folded, stage, outlook(piece));
    return folded;
  }
  for (int i = 0; i < part.axes.size(); ++i) {
    const FoldAxis& axis = part.axes[i];
    const AxisList& family =
        axis.role == Role::kKept ? kept : (axis.role == Role::kStep ? steps : part.strands);
    region.extents[i] = family[axis.index].extent;
    region.place_strides[i] = family[axis.index].to;
  }
  for (int i = part.cell_order.size() - 1; i >= 0; --i) {
    const int axis = part.cell_order[i];
    const bool is_bridged = axis >= part.axes.size() - part.bridged_axes;
    region.cell_strides[axis] =
        is_bridged ? part.axes[axis].from / size_of(in_.from.dtype) : region.cells;
    region.cells += (region.extents[axis] - 1) * region.cell_strides[axis];
  }
  fold_blocks(fold_.reducer, region, folded, stage, outlook(piece));
  if (part.strands.empty() && !is_tail && part.bridged_axes == 0) return folded;
  return merge_strands(fold_.reducer, region, kept_, folded, scratch_ + fold_.areas.compacted);
}

// Unless the chunks are tasks of their own, a band takes them all before the next band begins.
Outlook Band::outlook(int64_t piece) const {
  const FoldPlan& plan = fold_.plan;
  if (plan.reach == Reach::kAtHand || piece >= plan.chunks.count()) return {Reach::kAtHand, 0};
  // From one box to the next, or back to the first after the last.
  const auto advance = [](const Partition& boxes, Box box, AxisList axes, int64_t& bytes) {
    bytes -= crop(axes, box).from;
    const bool has_more = boxes.advance(box);
    bytes += crop(axes, box).from;
    return has_more;
  };
  int64_t bytes = 0;
  const auto next_chunk = [&] {
    return advance(plan.chunks, plan.chunks.box(piece), plan.body.steps, bytes);
  };
  const auto next_band = [&] { return advance(plan.bands, box_, plan.slices.kept, bytes); };
  if (plan.split && !next_band()) next_chunk();
  if (!plan.split && !next_chunk()) next_band();
  return {plan.reach, bytes};
}

States Band::fold_all() {
  const int64_t pieces = fold_.plan.pieces();
  if (pieces == 1) return fold_piece(0);
  const States totals{scratch_ + fold_.areas.totals, fold_.areas.band_pitch, 0};
  copy(totals, fold_piece(0));
  for (int64_t piece = 1; piece < pieces; ++piece) merge(totals, fold_piece(piece));
  return totals;
}

void Band::copy(const States& into, const States& other) const {
  for (int field = 0; field < fold_.reducer.fields; ++field) {
    std::memcpy(into.data + field * into.pitch, other.data + field * other.pitch,
                outputs_ * fold_.reducer.field_bytes[field]);
  }
}

void Band::merge(const States& into, const States& other) const {
  fold_.reducer.merge(into, other, outputs_, 0);
}

bool Band::finish(const States& totals, Results results, const RangeWatch& watch,
                  Escapes elsewhere) {
  const ReducerKernels& reducer = fold_.reducer;
  const int64_t bytes = size_of(reducer.result_dtype);
  const bool writes = results[0] != nullptr;
  for (int i = 0; writes && i < reducer.results; ++i) results[i] += out_offset_;
  const bool in_place = writes && fold_.out.is_plain() && outputs_ >= reducer.vector_cells &&
                        is_dense(cells_, &Axis::to, bytes);
  const Results values = in_place ? results : spare_results(0);

  if (finish_into(totals, values)) {
    if (reducer.may_refuse) return false;
    // A slice alone fills one lane, so after a few the rest are redone together.
    int64_t lone_left = outputs_ / tuning::kOutputsPerLoneSlice;
    rescue(
        reducer, values, outputs_, watch.escapes() | elsewhere,
        [&](int exponent, int64_t cell) { return redo(exponent, cell, lone_left-- > 0); },
        [](auto... /*taken*/) {});
  }
  for (int i = 0; writes && !in_place && i < reducer.results; ++i) {
    AxisList axes = cells_;
    make_dense(axes, &Axis::from, bytes);
    MoveAhead idle;
    stage_block(values[i], results[i], axes, fold_.out, scratch_ + fold_.areas.staging, idle);
  }
  return true;
}

// Covers the whole band, or that cell alone.
Redone Band::redo(int exponent, int64_t cell, bool alone) const {
  Box box = box_;
  for (int i = 0; alone && i < box.size(); ++i) {
    box[i] = {box[i].start + cell / kept_[i].to % kept_[i].extent, 1};
  }
  Band again(fold_, box, whole_x_, scratch_);
  again.in_.scale = std::ldexp(1.0, exponent);
  again.finish_into(again.fold_all(), spare_results(1));
  const int64_t first = alone ? cell : 0;
  return {spare_results(1), first, first + again.outputs_};
}

// Returns whether any result is doubtful. Cells that only fill the vector must not raise the doubt.
bool Band::finish_into(const States& totals, const Results& values) const {
  const ReducerKernels& reducer = fold_.reducer;
  const int64_t cells = std::max(outputs_, reducer.vector_cells);
  if (fold_.initial) fold_initial(reducer, *fold_.initial, in_.scale, totals, outputs_);
  const bool doubtful = reducer.finish(totals, cells, fold_.counts, values.data());
  if (!doubtful || cells == outputs_) return doubtful;
  for (int field = 0; field < reducer.fields; ++field) {
    std::byte* const first = totals.data + field * totals.pitch;
    const int64_t bytes = reducer.field_bytes[field];
    for (int64_t cell = outputs_; cell < cells; ++cell)
      std::memcpy(first + cell * bytes, first, bytes);
  }
  return reducer.finish(totals, cells, fold_.counts, values.data());
}

void Band::save(const States& totals, const States& all) const {
  for (int field = 0; field < fold_.reducer.fields; ++field) {
    const int64_t bytes = fold_.reducer.field_bytes[field];
    AxisList axes = cells_;
    make_dense(axes, &Axis::from, bytes);
    for (Axis& axis : axes) axis.to *= bytes;
    MoveAhead idle;
    move_block(totals.data + field * totals.pitch,
               all.data + field * all.pitch + out_offset_ * bytes, axes, bytes, idle);
  }
}

Results Band::spare_results(int set) const {
  std::byte* const first = scratch_ + fold_.areas.results + fold_.areas.band_pitch * 2 * set;
  return {first, first + fold_.areas.band_pitch};
}

}  // namespace axfold::cpu
