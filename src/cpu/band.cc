#include "cpu/band.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "cpu/blocks.h"
#include "cpu/move.h"
#include "cpu/rescue.h"
#include "cpu/strand_merge.h"

namespace axfold::cpu {

Band::Band(const Fold& fold, int64_t index, const std::byte* x, std::byte* scratch)
    : fold_(fold), scratch_(scratch), in_(fold.in), kept_(fold.plan.slices.kept) {
  const Offsets corner = crop(kept_, fold.plan.bands.box(index));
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

  Region region{part, x_ + part.origin.from + corner.from, part.origin.to + corner.to};
  for (int i = 0; i < part.axes.size(); ++i) {
    const FoldAxis& axis = part.axes[i];
    const AxisList& family =
        axis.role == Role::kKept ? kept_ : (axis.role == Role::kStep ? steps : part.strands);
    region.extents[i] = family[axis.index].extent;
  }
  for (int i = part.cell_order.size() - 1; i >= 0; --i) {
    region.cell_strides[part.cell_order[i]] = region.cells;
    region.cells *= region.extents[part.cell_order[i]];
  }
  fold_blocks(fold_.reducer, region, folded,
              {in_, scratch_ + fold_.areas.staged, scratch_ + fold_.areas.staging},
              plan.looks_ahead);
  if (part.strands.empty() && !is_tail) return folded;
  return merge_strands(fold_.reducer, region, kept_, folded, scratch_ + fold_.areas.compacted);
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

bool Band::finish(const States& totals, Results results) {
  const ReducerKernels& reducer = fold_.reducer;
  const int64_t bytes = size_of(reducer.result_dtype);
  const bool writes = results[0] != nullptr;
  for (int i = 0; writes && i < reducer.results; ++i) results[i] += out_offset_;
  const bool in_place = writes && fold_.out.is_plain() && outputs_ >= reducer.vector_cells &&
                        is_dense(cells_, &Axis::to, bytes);
  const Results values = in_place ? results : spare_results(0);

  if (finish_into(totals, values)) {
    if (reducer.may_refuse) return false;
    const auto redo = [&](int exponent) {
      in_.scale = std::ldexp(1.0, exponent);
      finish_into(fold_all(), spare_results(1));
      return spare_results(1);
    };
    if (in_.from.dtype == DType::kFloat64) {
      rescue(reducer, values, outputs_, redo, [](int64_t /*cell*/, int /*exponent*/) {});
    }
  }
  for (int i = 0; writes && !in_place && i < reducer.results; ++i) {
    AxisList axes = cells_;
    make_dense(axes, &Axis::from, bytes);
    Lookaheads idle;
    stage_block(values[i], results[i], axes, fold_.out, scratch_ + fold_.areas.staging, idle);
  }
  return true;
}

// Returns whether any result is doubtful. Cells that only fill the vector must not raise the doubt.
bool Band::finish_into(const States& totals, const Results& values) const {
  const ReducerKernels& reducer = fold_.reducer;
  const int64_t cells = std::max(outputs_, reducer.vector_cells);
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
    Lookaheads idle;
    move_block(totals.data + field * totals.pitch,
               all.data + field * all.pitch + out_offset_ * bytes, axes, bytes, idle);
  }
}

Results Band::spare_results(int set) const {
  std::byte* const first = scratch_ + fold_.areas.results + fold_.areas.band_pitch * 2 * set;
  return {first, first + fold_.areas.band_pitch};
}

}  // namespace axfold::cpu
