#include "cpu/blocks.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <utility>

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
    if (width <= 64) return INT64_MAX;
    return std::max<int64_t>(tuning::kPassBytes / order::kGroup / width, 1) * order::kGroup;
  }

  // The lead clears what the kernel reads out of order: a pass, or all of a block that is staged.
  void look_ahead(int64_t bytes, bool staged) {
    const AxisList axes = all_axes();
    int64_t lead = volume_of(axes) * bytes;
    if (!staged) {
      const int64_t width = cells.back().extent * bytes;

      if (width <= 64 && cells.size() == 1) lead = tuning::kLeadBytes;
 else if (steps.empty() || cells.size() == 1 || cells[cells.size() - 2].from > steps.back().from)
 lead = tuning::kLeadBytes + (width <= 64 ? 0 : std::min(lead, pass(bytes) * width));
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

// lines x steps x width elements, of which the last axis is dense. It cuts them into sweeps.
class Panel {
 public:
  Panel(const ReducerKernels& reducer, Block& block, int64_t bytes, int64_t all_cells)
      : reducer_(reducer), ahead_(block.ahead.from), bytes_(bytes), all_cells_(all_cells), pass_(block.pass(bytes)) {
    if (!block.cells.empty() && block.cells.back().to == 1) width_ = take_innermost(block.cells).extent;
    lines_ = take_innermost(block.cells);
    steps_ = take_innermost(block.steps);
    if (steps_.to < 0) reverse(steps_, origin_);
  }

  void fold(const std::byte* in, int64_t first_index, bool fresh, const States& states) const {
    const int64_t lanes = reducer_.vector_cells;
    Sweep sweep{in + origin_.from, steps_, first_index + origin_.to, {}, {}, {}, fresh};
    if (width_ < lanes) return fold_narrow(sweep, states);
    // Lines that lie between the steps are best finished one pass at a time, in memory order.
    const bool interleaved = lines_.extent > 1 && std::abs(lines_.from) < std::abs(steps_.from);
    const int64_t pass = interleaved ? order::kGroup : pass_;
    if (width_ == lanes) {
      sweep.second = sweep.stride = {lines_.from, lines_.to};
      sweep.last = {(lines_.extent - 1) * lines_.from, (lines_.extent - 1) * lines_.to};
      return for_each_pass(sweep, pass, [&](const Sweep& part) { reducer_.fold(part, states, ahead_); });
    }
    sweep.second = sweep.stride = {lanes * bytes_, lanes};
    sweep.last = {(width_ - lanes) * bytes_, width_ - lanes};
    if (interleaved) {
      for_each_pass(sweep, pass, [&](const Sweep& part) {
        for_each_line(part, states, [&](Sweep& line, const States& own) { fold_wide(line, own); });
      });
    } else {
      for_each_line(sweep, states, [&](const Sweep& line, const States& own) {
        for_each_pass(line, pass, [&](Sweep& part) { fold_wide(part, own); });
      });
    }
  }

 private:
  void for_each_line(Sweep sweep, States states, const auto& visit) const {
    for (int64_t line = 0; line < lines_.extent; ++line) {
      visit(sweep, states);
      sweep.in += lines_.from;
      states.cell += lines_.to;
    }
  }

  void for_each_pass(Sweep sweep, int64_t pass, const auto& visit) const {
    for (int64_t left = steps_.extent; left > 0; left -= sweep.steps.extent) {
      sweep.steps.extent = std::min(left, pass);
      visit(sweep);
      sweep.in += sweep.steps.extent * steps_.from;
      sweep.first_index += sweep.steps.extent * steps_.to;
      sweep.fresh = false;
    }
  }

  // After its first vector, a long sweep's loads are aligned, if all its steps can be.
  void fold_wide(Sweep& sweep, const States& states) const {
    if (width_ >= 16 * reducer_.vector_cells && steps_.from % kCacheLine == 0) {
      const auto skew = static_cast<int64_t>(reinterpret_cast<uintptr_t>(sweep.in) & (sweep.stride.from - 1)) >> std::countr_zero<uint64_t>(bytes_);
      sweep.second = {sweep.stride.from - skew * bytes_, sweep.stride.to - skew};
    }
    reducer_.fold(sweep, states, ahead_);
  }

  // Folds a whole vector, and puts back the states of any cells that only filled it.
  void fold_narrow(const Sweep& sweep, const States& states) const {
    for_each_line(sweep, states, [&](const Sweep& line, const States& own) {
      const int fields = own.cell + width_ < all_cells_ ? reducer_.fields : 0;
      std::byte saved[kMostStateFields][kMostVectorCells * 2];
      const auto beyond = [&](int field) {
        return own.data + field * own.pitch + (own.cell + width_) * reducer_.field_bytes[field];
      };
      for (int i = 0; i < fields; ++i) std::memcpy(saved[i], beyond(i), sizeof saved[i]);
      reducer_.fold(line, own, ahead_);
      for (int i = 0; i < fields; ++i) std::memcpy(beyond(i), saved[i], sizeof saved[i]);
    });
  }

  const ReducerKernels& reducer_;
  Lookahead& ahead_;
  int64_t bytes_;
  int64_t all_cells_;
  int64_t pass_;
  int64_t width_ = 1;
  Axis lines_{};
  Axis steps_{};
  Offsets origin_;
};

void fold_block(const ReducerKernels& reducer, Block& block, const States& states, int64_t cells,
                int64_t bytes) {
  const Panel panel(reducer, block, bytes, cells);
  for_each_position(block.steps, [&](Offsets step) {
    const bool fresh = std::exchange(block.fresh, false);
    for_each_position(block.cells, [&](Offsets cell) {
      panel.fold(block.in + step.from + cell.from, block.first_index + step.to, fresh,
                 {states.data, states.pitch, block.first_cell + cell.to});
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
