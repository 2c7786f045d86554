#include "cpu/rows.h"

#include <algorithm>
#include <tuple>
#include <utility>

#include "plan/tuning.h"
#include "tensor/buffer.h"

namespace axfold::cpu {

bool fold_rows(const ReducerKernels& reducer, const RowRegion& region, const States& states,
               const Stage& stage, const Outlook& outlook) {
  const int64_t stored_bytes = size_of(stage.conversion.from.dtype);
  const int64_t bytes = size_of(stage.conversion.to.dtype);
  const bool staged = !stage.conversion.is_plain() || stage.sieve != nullptr;
  const bool packer_fetches = staged && stage.packer_fetches();
  const int64_t most = staged ? stage.elements / region.length : tuning::kBatchRows;
  AxisList outer = region.kept;
  MoveAhead ahead;
  if (outlook.reach != Reach::kAtHand) {
    outer.push_back({region.length, stored_bytes, 0});
    const int64_t disorder =
        staged ? std::min(most, tuning::kBatchRows) * region.length * stored_bytes / 2
               : (reducer.is_laborious ? kCacheLine : 0);
    ahead.source.aim(outlook, region.in, outer, stored_bytes, bytes * (packer_fetches ? 2 : 1),
                     disorder);
    outer.pop_back();
  }
  const Axis inner = take_innermost(outer);

  States batch = states;
  int64_t held = 0;
  const auto merge_batch = [&] {
    for (int64_t shift = 1, cells = held * reducer.row_strands / 2; shift < reducer.row_strands;
         shift *= 2, cells /= 2) {
      reducer.merge_pairs(batch, cells, shift);
    }
    batch.cell += std::exchange(held, 0);
  };

  bool settled = false;
  for_each_position(outer, [&](Offsets at) {
    for (int64_t done = 0; done < inner.extent;) {
      const int64_t count = std::min({inner.extent - done, tuning::kBatchRows - held, most});
      Rows rows{region.in + at.from + done * inner.from, count, inner.from, region.length,
                region.first_index};
      if (staged) {
        AxisList axes{{count, rows.stride, rows.length * bytes},
                      {rows.length, stored_bytes, bytes}};
        MoveAhead idle;
        if (stage.sieve == nullptr) {
          stage_block(rows.in, stage.block, axes, stage.conversion, stage.scratch, idle);
          rows.in = stage.block;
        } else {
          const Sifting sifting{rows.in,
                                axes,
                                region.first_place + at.to + done * inner.to,
                                {{count, inner.to, 0}, {rows.length, region.place_stride, 0}}};
          std::tie(rows.in, rows.to_weight) =
              stage.sieve->sift(sifting, true, stage, packer_fetches ? ahead : idle);
        }
        rows.stride = rows.length * bytes;
      }
      const States strands{batch.data, batch.pitch, batch.cell + held * reducer.row_strands};
      settled = reducer.fold_rows(rows, strands, ahead.source);
      done += count;
      held += count;
      if (held == tuning::kBatchRows) merge_batch();
    }
  });
  if (held > 0) merge_batch();
  return settled;
}

}  // namespace axfold::cpu
