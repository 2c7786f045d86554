#include "cpu/grouped/job.h"

#include <algorithm>

#include "plan/tuning.h"
#include "tensor/layout.h"

namespace axfold::cpu::grouped {

Job::Job(const ReducerKernels& reducer, const Conversion& in, const Arrays& arrays, int axis,
         const Companions& companions, bool weighs_members)
    : reducer(reducer),
      in(in),
      arrays(arrays),
      axis(axis),
      weighs_members(weighs_members),
      columns(shared_axes(arrays, ~AxisSet().set(axis))),
      is_large(element_count(arrays[kX]->shape) * size_of(in.from.dtype) >=
               tuning::thresholds.near_bytes),
      field_bytes(*std::max_element(reducer.field_bytes, reducer.field_bytes + reducer.fields)) {
  if (Sifter::is_needed(companions, reducer)) sifter.emplace(companions, reducer);
  for (const SharedAxis<kArrays>& column : columns) {
    column_count *= column.extent;
    if (std::abs(column.strides[kX]) <= std::abs(stride(kX))) inner_columns *= column.extent;
  }
}

Partition Job::cut_bands(int64_t width) const {
  Partition bands;
  for (const SharedAxis<kArrays>& column : columns) bands.add_axis(column.extent);
  bands.grow_outward(width, std::min(width, reducer.vector_cells));
  return bands;
}

RecordShape Job::record_for(int64_t width) const {
  const int64_t lanes = reducer.vector_cells;
  const bool may_take_vectors =
      width >= tuning::kLeastVectorColumns || reducer.in_one_lane.fold_runs == nullptr;
  // A stint writes a vector beyond its cells.
  const int64_t spare = reducer.fold_stints != nullptr ? lanes : 0;
  const int64_t pitch = (may_take_vectors ? round_up(width, lanes) + spare : width) * field_bytes;
  return {reducer.fields * pitch, pitch};
}

bool Job::prefers_vectors(int64_t width, int64_t members, int64_t runs) const {
  if (reducer.in_one_lane.fold_runs == nullptr) return true;
  if (width < tuning::kLeastVectorColumns) return false;
  return inner_columns >= tuning::kLeastVectorColumns || 2 * width > reducer.vector_cells ||
         members < runs * tuning::kLeastLoneRun;
}

}  // namespace axfold::cpu::grouped
