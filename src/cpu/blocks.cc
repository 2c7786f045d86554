#include "cpu/blocks.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <tuple>
#include <utility>

#include "cpu/prefetcher.h"
#include "plan/order.h"
#include "plan/tuning.h"
#include "tensor/buffer.h"

namespace axfold::cpu {
namespace {

bool has_stints(const ReducerKernels& reducer, int64_t width) {
  return reducer.fold_stints != nullptr && width >= reducer.stint_cells;
}

// The fewest steps that a cell takes between two visits to its state.
int64_t least_pass(int64_t step_bytes) {
  return step_bytes % tuning::kL1AliasingBytes == 0 ? order::kGroup : tuning::kPassSteps;
}

struct Block {
  const std::byte* in;
  int64_t first_index;
  int64_t first_cell = 0;
  int64_t to_weight = 0;
  bool fresh = true;
  bool fetches_rows = false;
  AxisList steps;  // to: index
  AxisList cells;  // to: cells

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

  bool has_lines_inside() const {
    return cells.size() > 1 && !steps.empty() && cells[cells.size() - 2].from < steps.back().from;
  }

  // Side by side, they are streams of their own, and need no Lookahead.
  bool has_long_rows(int64_t bytes) const {
    int64_t row_bytes = cells.back().extent * bytes;
    if (has_lines_inside() && cells[cells.size() - 2].from <= 2 * row_bytes) {
      row_bytes *= cells[cells.size() - 2].extent;
    }
    return row_bytes >= tuning::kLeastStreamRowBytes;
  }

  AxisList all_axes() const {
    AxisList axes = steps;
    for (const Axis& axis : cells) axes.push_back(axis);
    return axes;
  }

  // Narrow cells take many steps at a time, which keeps their states in registers for longer.
  int64_t pass(const ReducerKernels& reducer, int64_t bytes) const {
    const int64_t width = cells.empty() ? 1 : cells.back().extent;
    if (width <= reducer.vector_cells || width == reducer.stint_cells) return INT64_MAX;
    if (fetches_rows) return order::kGroup;
    const int64_t groups = tuning::thresholds.pass_bytes / order::kGroup / (width * bytes);
    return std::max(groups * order::kGroup, least_pass(steps.empty() ? 0 : steps.back().from));
  }

  // The elements that a kernel reads out of order: a pass, or all of a block that is staged.
  int64_t disorder(const ReducerKernels& reducer, int64_t bytes, bool staged) const {
    const int64_t elements = volume_of(steps) * volume_of(cells);
    if (staged || has_lines_inside()) return elements;
    const int64_t rows = pass(reducer, bytes);
    return rows == INT64_MAX ? 0 : std::min(elements, rows * cells.back().extent);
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
  Folder(const ReducerKernels& reducer, Block& block, int64_t bytes, int64_t all_cells,
         Lookahead& ahead)
      : ahead_(ahead),
        reducer_(reducer),
        block_(block),
        bytes_(bytes),
        all_cells_(all_cells),
        pass_(block.pass(reducer, bytes)) {
    const bool has_width = !block.cells.empty() && block.cells.back().to == 1;
    shape_.width = has_width ? take_innermost(block.cells).extent : 1;
    shape_.lines = take_innermost(block.cells);
    shape_.steps = take_innermost(block.steps);
    if (shape_.steps.to < 0) reverse(shape_.steps, origin_);
  }

  void fold(const States& states) const {
    Panel panel = shape_;
    panel.fresh = block_.fresh;
    panel.fetches_rows = block_.fetches_rows;
    panel.to_weight = block_.to_weight;
    for_each_position(block_.steps, [&](Offsets step) {
      panel.first_index = block_.first_index + origin_.to + step.to;
      for_each_position(block_.cells, [&](Offsets cell) {
        panel.in = block_.in + origin_.from + step.from + cell.from;
        fold_panel(panel, {states.data, states.pitch, states.cell + block_.first_cell + cell.to});
      });
      panel.fresh = false;
    });
  }

 private:
  // Goes in memory order: lines that lie between the steps share each pass, and others do not.
  void fold_panel(Panel panel, States states) const {
    const bool is_narrow = panel.width < reducer_.vector_cells;
    const bool has_lines_inside = std::abs(panel.lines.from) < std::abs(panel.steps.from);
    if (!is_narrow && (has_lines_inside || panel.steps.extent <= pass_)) {
      if (panel.lines.extent == 1 || !has_lines_inside) return fold_passes(panel, pass_, states);
      const int64_t pass = panel.fetches_rows ? order::kGroup : least_pass(panel.steps.from);
      return fold_passes(panel, has_stints(reducer_, panel.width) ? tuning::kStintPassSteps : pass,
                         states);
    }
    const Axis lines = std::exchange(panel.lines, kUnitAxis);
    for (int64_t line = 0; line < lines.extent; ++line) {
      is_narrow ? fold_narrow(panel, states) : fold_passes(panel, pass_, states);
      panel.in += lines.from;
      states.cell += lines.to;
    }
  }

  void fold_passes(Panel panel, int64_t pass, const States& states) const {
    const int64_t lanes = reducer_.vector_cells;
    if (panel.width >= 16 * lanes && (panel.steps.from | panel.lines.from) % kCacheLine == 0) {
      const uintptr_t element =
          reinterpret_cast<uintptr_t>(panel.in) >> std::countr_zero<uint64_t>(bytes_);
      panel.skew = static_cast<int64_t>(element) & (lanes - 1);
    }
    // Stints make their own passes along a line.
    panel.pass = std::min<int64_t>(pass, reducers::kStintSteps);
    const bool takes_all = panel.lines.extent == 1 && has_stints(reducer_, panel.width);
    for (int64_t left = panel.steps.extent; left > 0; left -= panel.steps.extent) {
      panel.steps.extent = takes_all ? left : std::min(left, pass);
      const bool pays =
          panel.steps.extent >= tuning::kLeastStintPassSteps && has_stints(reducer_, panel.width);
      (pays ? reducer_.fold_stints : reducer_.fold)(panel, states, ahead_);
      panel.in += panel.steps.extent * panel.steps.from;
      panel.first_index += panel.steps.extent * panel.steps.to;
      panel.fresh = false;
    }
  }

  // Folds a whole vector, and puts back the states of any cells that only filled it.
  void fold_narrow(Panel panel, const States& states) const {
    const int64_t end = states.cell + std::exchange(panel.width, reducer_.vector_cells);
    const auto beyond = [&](int field) {
      return states.data + field * states.pitch + end * reducer_.field_bytes[field];
    };
    const int fields = end < all_cells_ ? reducer_.fields : 0;
    std::byte saved[kMostStateFields][2 * kMostVectorCells];
    for (int i = 0; i < fields; ++i) std::memcpy(saved[i], beyond(i), sizeof saved[i]);
    reducer_.fold(panel, states, ahead_);
    for (int i = 0; i < fields; ++i) std::memcpy(beyond(i), saved[i], sizeof saved[i]);
  }

  Lookahead& ahead_;
  const ReducerKernels& reducer_;
  Block& block_;
  int64_t bytes_;
  int64_t all_cells_;
  int64_t pass_;
  Panel shape_{};
  Offsets origin_;
};

// The elements of a region that blocks take out of memory order, as they cut an inner axis too.
int64_t disorder_of_blocks(const Partition& blocks) {
  int outermost = 0;
  while (outermost < blocks.rank() && blocks[outermost].piece == 1) ++outermost;
  int64_t span = 1;
  for (int i = outermost; i < blocks.rank(); ++i) {
    span *= i == outermost ? blocks[i].piece : blocks[i].extent;
  }
  return span > blocks.volume() ? span : 0;
}

// A block's axes in the order of Block::pack_at(), with none merged.
Sifting sifting_of(const Region& region, const Box& box, const std::byte* in) {
  const Part& part = region.part;
  Sifting sifting{in, {}, region.first_place, {}};
  const auto append = [&](int i) {
    sifting.first_place += box[i].start * region.place_strides[i];
    sifting.axes.push_back({box[i].extent, part.axes[i].from, 0});
    sifting.places.push_back({box[i].extent, region.place_strides[i], 0});
  };
  for (int i = 0; i < part.axes.size(); ++i) {
    if (part.axes[i].role == Role::kStep) append(i);
  }
  for (const int i : part.cell_order) append(i);
  return sifting;
}

// The bridged axes, with their gaps, become one dense axis of cells.
void fold_bridged(const ReducerKernels& reducer, const Region& region, const States& states,
                  const Stage& stage, const Outlook& outlook) {
  Part part = region.part;
  const int first = part.axes.size() - part.bridged_axes;
  int64_t span = 1;
  for (int i = first; i < part.axes.size(); ++i)
    span += (region.extents[i] - 1) * region.cell_strides[i];
  for (; part.bridged_axes > 1; --part.bridged_axes) {
    part.axes.pop_back();
    part.cell_order.pop_back();
  }
  part.bridged_axes = 0;
  part.axes[first].from = size_of(stage.conversion.from.dtype);
  part.axes[first].block *= region.cell_strides[first];

  Region dense(part, region.in, region.first_index);
  dense.cells = region.cells;
  std::copy_n(region.extents, first, dense.extents);
  for (const int i : part.cell_order) dense.cell_strides[i] = region.cell_strides[i];
  dense.extents[first] = span;
  dense.cell_strides[first] = 1;
  fold_blocks(reducer, dense, states, stage, outlook);
}

}  // namespace

void fold_blocks(const ReducerKernels& reducer, const Region& region, const States& states,
                 const Stage& stage, const Outlook& outlook) {
  const Part& part = region.part;
  if (part.bridged_axes > 0) return fold_bridged(reducer, region, states, stage, outlook);
  Partition blocks;
  for (int i = 0; i < part.axes.size(); ++i) blocks.add_axis(region.extents[i], part.axes[i].block);
  const bool readable = !part.staged && stage.conversion.is_plain();
  const int64_t stored_bytes = size_of(stage.conversion.from.dtype);
  const int64_t bytes = size_of(stage.conversion.to.dtype);
  // A kernel that packs a block fetches as much as the one that folds it, so memory stays busy.
  const bool packer_fetches = stage.packer_fetches();
  const int64_t reported_bytes = bytes * (part.staged && packer_fetches ? 2 : 1);

  const bool rows_suffice = outlook.reach == Reach::kNear ||
                            (outlook.reach == Reach::kFar && !prefetcher().gains_by_streams);

  MoveAhead ahead;
  int64_t done = 0;
  Box box = blocks.box(0);
  do {
    Block block(region, box);
    const bool staged = !readable || !block.has_vectors(bytes, reducer.vector_cells);
    const bool rows_are_streams = rows_suffice && !staged && block.has_long_rows(bytes);
    block.fetches_rows = rows_are_streams && !prefetcher().follows_runs;
    if (done == 0 && outlook.reach != Reach::kAtHand && !rows_are_streams) {
      AxisList axes;
      for (int i = 0; i < blocks.rank(); ++i)
        axes.push_back({blocks[i].extent, part.axes[i].from, 0});
      const int64_t disorder =
          std::max(block.disorder(reducer, bytes, staged), disorder_of_blocks(blocks));
      ahead.source.aim(outlook, region.in, axes, stored_bytes, reported_bytes,
                       disorder * stored_bytes);
    }
    ahead.source.keep_pace(done * reported_bytes);
    done += volume_of(block.steps) * volume_of(block.cells);
    if (staged) {
      const std::byte* const source = block.in;
      AxisList move = block.pack_at(stage.block, bytes);
      MoveAhead idle;
      MoveAhead& packing = packer_fetches ? ahead : idle;
      if (stage.sieve == nullptr) {
        stage_block(source, stage.block, move, stage.conversion, stage.scratch, packing);
      } else {
        const bool may_stay = block.has_vectors(bytes, reducer.vector_cells);
        std::tie(block.in, block.to_weight) =
            stage.sieve->sift(sifting_of(region, box, source), may_stay, stage, packing);
      }
    }
    Folder(reducer, block, bytes, region.cells, ahead.source).fold(states);
  } while (blocks.advance(box));
}

}  // namespace axfold::cpu
