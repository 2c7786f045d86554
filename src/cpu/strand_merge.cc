// Neighbouring strands merge first, one axis at a time from the innermost. A row's strands lie side
// by side, and are merged where they are. Others are first moved outermost, which makes each merge
// one vertical run over all of the outputs. Both ways give the same bits.
#include "cpu/strand_merge.h"

#include <bit>

#include "cpu/move.h"

namespace axfold::cpu {
namespace {

void merge_side_by_side(const ReducerKernels& reducer, Region& region, AxisList& strands,
                        const States& states) {
  const Part& part = region.part;
  if (strands.empty() || part.bridged_axes > 0) return;
  const FoldAxis& inner = part.axes[part.cell_order.back()];
  const bool is_last_strand = inner.role == Role::kStrand && inner.index == strands.size() - 1;
  if (!is_last_strand || !std::has_single_bit<uint64_t>(inner.extent)) return;
  for (int64_t step = 1; step < inner.extent; step *= 2) {
    region.cells /= 2;
    reducer.merge_pairs(states, region.cells, step * inner.to);
    for (const int i : part.cell_order) region.cell_strides[i] /= 2;
  }
  strands.back().extent = 1;
}

// The strands' `from` is where they are to go.
States move_strands_outermost(const ReducerKernels& reducer, const Region& region,
                              const AxisList& strands, const AxisList& kept, const States& states,
                              std::byte* spare) {
  AxisList cells;
  bool in_order = true;
  for (const int i : region.part.cell_order) {
    const FoldAxis& axis = region.part.axes[i];
    const bool is_kept = axis.role == Role::kKept;
    const Axis& place = (is_kept ? kept : strands)[axis.index];
    cells.push_back({place.extent, region.cell_strides[i], is_kept ? place.to : place.from});
    in_order &= place.extent == 1 || cells.back().from == cells.back().to;
  }
  if (in_order) return states;

  MoveAhead idle;
  for (int field = 0; field < reducer.fields; ++field) {
    const int64_t bytes = reducer.field_bytes[field];
    AxisList axes;
    for (const Axis& axis : cells) {
      axes.push_back({axis.extent, axis.from * bytes, axis.to * bytes});
    }
    move_block(states.data + field * states.pitch, spare + field * states.pitch, axes, bytes, idle);
  }
  return {spare, states.pitch, 0};
}

}  // namespace

States merge_strands(const ReducerKernels& reducer, Region& region, const AxisList& kept,
                     const States& folded, std::byte* spare) {
  const int64_t outputs = volume_of(kept);
  AxisList strands = region.part.strands;
  merge_side_by_side(reducer, region, strands, folded);
  make_dense(strands, &Axis::from, outputs);
  const States states = move_strands_outermost(reducer, region, strands, kept, folded, spare);

  // Once an axis is merged, its totals are in its first strand.
  while (!strands.empty()) {
    const Axis axis = take_innermost(strands);
    for_each_position(strands, [&](Offsets outer) {
      const auto strand = [&](int64_t i) {
        return States{states.data, states.pitch, outer.from + i * axis.from};
      };
      for (int64_t step = 1; step < axis.extent; step *= 2) {
        for (int64_t i = 0; i + step < axis.extent; i += 2 * step) {
          reducer.merge(strand(i), strand(i + step), outputs, step * axis.to);
        }
      }
    });
  }
  return states;
}

}  // namespace axfold::cpu
