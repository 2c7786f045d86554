#include "cpu/blocks.h"

#include <cstring>
#include <utility>

#include "plan/order.h"
#include "plan/tuning.h"

namespace axfold::cpu {
namespace {

struct Block {
  const std::byte* in;
  int64_t first_index;
  int64_t first_cell = 0;
  bool fresh = true;
  AxisList steps;  // to: index
  AxisList cells;  // to: cells
  Lookaheads ahead;

  Block(const Region& region, const Box& box) : in(region.in), first_index(region.first_index) {
    const Part& part = region.part;
    for (int i = 0; i < part.axes.size(); ++i) {
      const FoldAxis& axis = part.axes[i];
      in += box[i].start * axis.from;
      if (axis.role != Role::kStep) continue;
      first_index += box[i].start * axis.to;
      fresh &= box[i].start == 0;
      steps.push_back({box[i].extent, axis.from, axis.to});
    }
    for (const int i : part.cell_order) {
      first_cell += box[i].start * region.cell_strides[i];
      append_merged(cells, {box[i].extent, part.axes[i].from, region.cell_strides[i]});
    }
  }

  bool has_vectors(int64_t bytes, int64_t vector_cells) const {
    return !cells.empty() && cells.back().from == bytes && cells.back().to == 1 &&
           cells.back().extent >= vector_cells;
  }

  AxisList all_axes() const {
    AxisList axes = steps;
    for (const Axis& axis : cells) axes.push_back(axis);
    return axes;
  }

  // Narrow cells take many steps at a time, which keeps their states in registers for longer.
  int64_t pass(int64_t bytes) const {
    const int64_t width = cells.empty() ? bytes : cells.back().extent * bytes;
    if (width <= 64) return INT64_MAX;
    return std::max<int64_t>(tuning::kPassBytes / order::kGroup / width, 1) * order::kGroup;
  }

  // The lead clears what the kernel reads out of order: a pass, or all of a block that is staged.
  void look_ahead(int64_t bytes, bool staged) {
    const AxisList axes = all_axes();
    int64_t lead = volume_of(axes) * bytes;
    if (!staged) {
      const int64_t width = cells.back().extent * bytes;

      if (steps.empty() || cells.size() == 1 || cells[cells.size() - 2].from > steps.back().from)
        lead = tuning::kLeadBytes + (width <= 64 ? 0 : pass(bytes) * width);
    }
    ahead.from = Lookahead(in, axes, &Axis::from, bytes, lead);
  }

  // Packs the block as [steps][cells].
  void move_to(const Stage& stage) {
    AxisList axes = all_axes();
    make_dense(axes, &Axis::to, size_of(stage.conversion.to.dtype));
    for (int i = 0; i < steps.size(); ++i) steps[i].from = axes[i].to;
    for (int i = 0; i < cells.size(); ++i) cells[i].from = axes[steps.size() + i].to;
    merge_neighbours(cells);
    stage_block(in, stage.block, axes, stage.conversion, stage.scratch, ahead);
    in = stage.block;
  }
};

// Folds a whole vector, and puts back the states of the cells that only filled it.
void fold_narrow(const ReducerKernels& reducer, Panel panel, States states, Lookahead& ahead) {
  const Axis lines = std::exchange(panel.lines, kUnitAxis);
  const int64_t width = std::exchange(panel.width, reducer.vector_cells);
  std::byte saved[kMostStateFields][kMostVectorCells * 2];
  for (int64_t line = 0; line < lines.extent; ++line) {
    const auto for_each_field = [&](const auto& visit) {
      for (int field = 0; field < reducer.fields; ++field) {
        const int64_t bytes = reducer.field_bytes[field];
        visit(saved[field], states.data + field * states.pitch + (states.cell + width) * bytes,
              (panel.width - width) * bytes);
      }
    };
    for_each_field([](auto spare, auto beyond, int64_t size) { std::memcpy(spare, beyond, size); });
    reducer.fold(panel, states, ahead);
    for_each_field([](auto spare, auto beyond, int64_t size) { std::memcpy(beyond, spare, size); });
    panel.in += lines.from;
    states.cell += lines.to;
  }
}

void fold_panel(const ReducerKernels& reducer, Panel panel, const States& states, int64_t cells,
                Lookahead& ahead) {
  if (panel.width >= reducer.vector_cells) return reducer.fold(panel, states, ahead);
  if (states.cell + panel.width < cells || panel.lines.extent > 1) {
    return fold_narrow(reducer, panel, states, ahead);
  }
  panel.width = reducer.vector_cells;  // nothing lies beyond
  reducer.fold(panel, states, ahead);
}

void fold_block(const ReducerKernels& reducer, Block& block, const States& states, int64_t cells,
                int64_t bytes) {
  Panel panel{};
  panel.pass = block.pass(bytes);
  panel.width =
      !block.cells.empty() && block.cells.back().to == 1 ? take_innermost(block.cells).extent : 1;
  panel.lines = take_innermost(block.cells);
  panel.steps = take_innermost(block.steps);
  panel.aligns = panel.width >= 16 * reducer.vector_cells && panel.steps.from % 64 == 0;
  Offsets origin;
  if (panel.steps.to < 0) reverse(panel.steps, origin);

  for_each_position(block.steps, [&](Offsets step) {
    panel.first_index = block.first_index + origin.to + step.to;
    panel.fresh = std::exchange(block.fresh, false);
    for_each_position(block.cells, [&](Offsets cell) {
      panel.in = block.in + origin.from + step.from + cell.from;
      fold_panel(reducer, panel, {states.data, states.pitch, block.first_cell + cell.to}, cells,
                 block.ahead.from);
    });
  });
}

}  // namespace

void fold_blocks(const ReducerKernels& reducer, const Region& region, const States& states,
                 const Stage& stage, bool looks_ahead) {
  const Part& part = region.part;
  Tiling blocks;
  for (int i = 0; i < part.axes.size(); ++i) blocks.add_axis(region.extents[i], part.axes[i].block);
  const bool readable = !part.staged && stage.conversion.is_plain();
  const int64_t bytes = size_of(stage.conversion.to.dtype);

  Box box = blocks.box(0);
  do {
    Block block(region, box);
    const bool staged = !readable || !block.has_vectors(bytes, reducer.vector_cells);
    if (looks_ahead) block.look_ahead(size_of(stage.conversion.from.dtype), staged);
    if (staged) block.move_to(stage);
    fold_block(reducer, block, states, region.cells, bytes);
  } while (blocks.advance(box));
}

}  // namespace axfold::cpu
