#include "cpu/blocks.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <utility>

#include "cpu/move.h"
#include "plan/order.h"
#include "plan/tuning.h"
#include "tensor/buffer.h"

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
    if (width <= kCacheLine) return INT64_MAX;
    return std::max<int64_t>(tuning::thresholds.pass_bytes / order::kGroup / width, 1) *
           order::kGroup;
  }

  // The lead clears what the kernel reads out of order: a pass, or all of a block that is staged.
  void look_ahead(int64_t bytes, bool staged, const Axis& repeats) {
    AxisList axes = all_axes();
    int64_t lead = std::max(volume_of(axes) * bytes, tuning::kLeadBytes);
    axes.push_back(repeats);
    const bool has_lines_inside =
        cells.size() > 1 && !steps.empty() && cells[cells.size() - 2].from < steps.back().from;
    if (!staged && !has_lines_inside) {
      const int64_t width = cells.back().extent * bytes;
      lead = tuning::kLeadBytes + (width <= kCacheLine ? 0 : std::min(lead, pass(bytes) * width));
    }
    ahead.from = Lookahead(in, axes, &Axis::from, bytes, lead);
    if (repeats.extent > 1) ahead.from.halve_pace();
  }

  // Takes the block to be packed at `place` as [steps][cells], and returns the move that does it.
  AxisList pack_at(const std::byte* place, int64_t bytes) {
    AxisList axes = all_axes();
    make_dense(axes, &Axis::to, bytes);
    for (int i = 0; i < steps.size(); ++i) steps[i].from = axes[i].to;
    for (int i = 0; i < cells.size(); ++i) cells[i].from = axes[steps.size() + i].to;
    merge_neighbours(cells);
    in = place;
    return axes;
  }
};

// Cuts a block into panels for the kernel, taking the innermost of its axes for them.
class Folder {
 public:
  Folder(const ReducerKernels& reducer, Block& block, int64_t bytes, int64_t all_cells)
      : reducer_(reducer),
        block_(block),
        bytes_(bytes),
        all_cells_(all_cells),
        pass_(block.pass(bytes)) {
    const bool has_width = !block.cells.empty() && block.cells.back().to == 1;
    shape_.width = has_width ? take_innermost(block.cells).extent : 1;
    shape_.lines = take_innermost(block.cells);
    shape_.steps = take_innermost(block.steps);
    if (shape_.steps.to < 0) reverse(shape_.steps, origin_);
  }

  void fold(const States& states) const {
    Panel panel = shape_;
    panel.fresh = block_.fresh;
    for_each_position(block_.steps, [&](Offsets step) {
      panel.first_index = block_.first_index + origin_.to + step.to;
      for_each_position(block_.cells, [&](Offsets cell) {
        panel.in = block_.in + origin_.from + step.from + cell.from;
        fold_panel(panel, pass_,
                   {states.data, states.pitch, states.cell + block_.first_cell + cell.to},
                   block_.ahead.from);
      });
      panel.fresh = false;
    });
  }

 private:
  // Goes in memory order: lines that lie between the steps share each pass, and others do not.
  void fold_panel(Panel panel, int64_t pass, States states, Lookahead& ahead) const {
    const bool is_narrow = panel.width < reducer_.vector_cells;
    const bool has_lines_inside = std::abs(panel.lines.from) < std::abs(panel.steps.from);
    if (!is_narrow && (has_lines_inside || panel.steps.extent <= pass)) {
      const bool is_plain = panel.lines.extent == 1 || !has_lines_inside;
      return fold_passes(panel, is_plain ? pass : order::kGroup, states, ahead);
    }
    const Axis lines = std::exchange(panel.lines, kUnitAxis);
    for (int64_t line = 0; line < lines.extent; ++line) {
      is_narrow ? fold_narrow(panel, states, ahead) : fold_passes(panel, pass, states, ahead);
      panel.in += lines.from;
      states.cell += lines.to;
    }
  }

  void fold_passes(Panel panel, int64_t pass, const States& states, Lookahead& ahead) const {
    const int64_t lanes = reducer_.vector_cells;
    if (panel.width >= 16 * lanes && (panel.steps.from | panel.lines.from) % kCacheLine == 0) {
      const uintptr_t element =
          reinterpret_cast<uintptr_t>(panel.in) >> std::countr_zero<uint64_t>(bytes_);
      panel.skew = static_cast<int64_t>(element) & (lanes - 1);
    }
    for (int64_t left = panel.steps.extent; left > 0; left -= panel.steps.extent) {
      panel.steps.extent = std::min(left, pass);
      reducer_.fold(panel, states, ahead);
      panel.in += panel.steps.extent * panel.steps.from;
      panel.first_index += panel.steps.extent * panel.steps.to;
      panel.fresh = false;
    }
  }

  // Folds a whole vector, and puts back the states of any cells that only filled it.
  void fold_narrow(Panel panel, const States& states, Lookahead& ahead) const {
    const int64_t end = states.cell + std::exchange(panel.width, reducer_.vector_cells);
    const auto beyond = [&](int field) {
      return states.data + field * states.pitch + end * reducer_.field_bytes[field];
    };
    const int fields = end < all_cells_ ? reducer_.fields : 0;
    std::byte saved[kMostStateFields][2 * kMostVectorCells];
    for (int i = 0; i < fields; ++i) std::memcpy(saved[i], beyond(i), sizeof saved[i]);
    reducer_.fold(panel, states, ahead);
    for (int i = 0; i < fields; ++i) std::memcpy(beyond(i), saved[i], sizeof saved[i]);
  }

  const ReducerKernels& reducer_;
  Block& block_;
  int64_t bytes_;
  int64_t all_cells_;
  int64_t pass_;
  Panel shape_{};
  Offsets origin_;
};

// `repeats` leads to further blocks of the same shape (to: cells), if they need no conversion.
void fold_staged(const ReducerKernels& reducer, Block& block, const Axis& repeats,
                 const States& states, const Stage& stage, int64_t all_cells) {
  const int64_t bytes = size_of(stage.conversion.to.dtype);
  const std::byte* const source = block.in;
  AxisList move = block.pack_at(stage.block, bytes);
  const Folder folder(reducer, block, bytes, all_cells);
  const auto fold = [&](int64_t i) { folder.fold({states.data, states.pitch, i * repeats.to}); };
  if (repeats.extent == 1) {
    stage_block(source, stage.block, move, stage.conversion, stage.scratch, block.ahead);
    return fold(0);
  }
  const auto use = [](const void* closure, int64_t i) {
    (*static_cast<decltype(&fold)>(closure))(i);
  };
  move_series(source, stage.block, move, bytes, {repeats.extent, repeats.from, use, &fold},
              block.ahead);
}

}  // namespace

void fold_blocks(const ReducerKernels& reducer, const Region& region, const States& states,
                 const Stage& stage, bool looks_ahead) {
  const Part& part = region.part;
  Partition blocks;
  for (int i = 0; i < part.axes.size(); ++i) blocks.add_axis(region.extents[i], part.axes[i].block);
  const bool readable = !part.staged && stage.conversion.is_plain();
  const int64_t bytes = size_of(stage.conversion.to.dtype);

  Box box = blocks.box(0);
  do {
    Block block(region, box);
    const bool staged = !readable || !block.has_vectors(bytes, reducer.vector_cells);
    Axis repeats = kUnitAxis;
    if (part.in_strips && stage.conversion.is_plain()) {
      const int axis = part.cell_order.back();
      Span& strip = box[axis];
      repeats = {(region.extents[axis] - strip.start) / strip.extent,
                 strip.extent * part.axes[axis].from, strip.extent};
      strip.start += (repeats.extent - 1) * strip.extent;
    }
    if (looks_ahead) block.look_ahead(size_of(stage.conversion.from.dtype), staged, repeats);
    if (staged) {
      fold_staged(reducer, block, repeats, states, stage, region.cells);
    } else {
      Folder(reducer, block, bytes, region.cells).fold(states);
    }
  } while (blocks.advance(box));
}

}  // namespace axfold::cpu
