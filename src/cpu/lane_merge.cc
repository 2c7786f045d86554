// Neighbouring lanes merge first, one axis at a time from the innermost. A row's lanes lie side by
// side, and are merged where they are. Others are first moved outermost, which makes each merge one
// vertical run over all of the outputs. Both ways give the same bits.
#include "cpu/lane_merge.h"

#include <bit>

#include "cpu/move.h"

namespace axfold::cpu {
namespace {

void merge_side_by_side(const ReducerKernels& reducer, Region& region, AxisList& lanes,
                        const States& states) {
  const Part& part = region.part;
  if (lanes.empty()) return;
  const FoldAxis& inner = part.axes[part.cell_order.back()];
  const bool is_last_lane = inner.role == Role::kLane && inner.index == lanes.size() - 1;
  if (!is_last_lane || !std::has_single_bit<uint64_t>(inner.extent)) return;
  for (int64_t step = 1; step < inner.extent; step *= 2) {
    region.cells /= 2;
    reducer.merge_pairs(states, region.cells, step * inner.to);
    for (const int i : part.cell_order) region.cell_strides[i] /= 2;
  }
  lanes.back().extent = 1;
}

// The lanes' `from` is where they are to go.
States move_lanes_outermost(const ReducerKernels& reducer, const Region& region,
                            const AxisList& lanes, const AxisList& kept, const States& states,
                            std::byte* spare) {
  AxisList cells;
  bool in_order = true;
  for (const int i : region.part.cell_order) {
    const FoldAxis& axis = region.part.axes[i];
    const bool is_kept = axis.role == Role::kKept;
    const Axis& place = (is_kept ? kept : lanes)[axis.index];
    cells.push_back({place.extent, region.cell_strides[i], is_kept ? place.to : place.from});
    in_order &= place.extent == 1 || cells.back().from == cells.back().to;
  }
  if (in_order) return states;

  Lookaheads idle;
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

States merge_lanes(const ReducerKernels& reducer, Region& region, const AxisList& kept,
                   const States& folded, std::byte* spare) {
  const int64_t outputs = volume_of(kept);
  AxisList lanes = region.part.lanes;
  merge_side_by_side(reducer, region, lanes, folded);
  make_dense(lanes, &Axis::from, outputs);
  const States states = move_lanes_outermost(reducer, region, lanes, kept, folded, spare);

  // Once an axis is merged, its totals are in its first lane.
  while (!lanes.empty()) {
    const Axis axis = take_innermost(lanes);
    for_each_position(lanes, [&](Offsets outer) {
      const auto lane = [&](int64_t i) {
        return States{states.data, states.pitch, outer.from + i * axis.from};
      };
      for (int64_t step = 1; step < axis.extent; step *= 2) {
        for (int64_t i = 0; i + step < axis.extent; i += 2 * step) {
          reducer.merge(lane(i), lane(i + step), outputs, step * axis.to);
        }
      }
    });
  }
  return states;
}

}  // namespace axfold::cpu
