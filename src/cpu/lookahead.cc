#include "cpu/lookahead.h"

namespace axfold::cpu {

Lookahead::Lookahead(const std::byte* start, const AxisList& axes, int64_t Axis::*side,
                     int64_t element_bytes, int64_t lead)
    : at_(reinterpret_cast<int64_t>(start)), run_bytes_(element_bytes) {
  AxisList levels;
  for (const Axis& axis : axes) {
    if (axis.*side < 0) at_ += (axis.extent - 1) * axis.*side;
    if (axis.extent > 1 && axis.*side != 0)
      levels.push_back({axis.extent, std::abs(axis.*side), 0});
  }
  sort_descending(levels, [](const Axis& axis) { return axis.from; });
  // A gap of under a line is fetched anyway.
  while (!levels.empty() && levels.back().from < run_bytes_ + kLine) {
    const Axis inner = take_innermost(levels);
    run_bytes_ += (inner.extent - 1) * inner.from;
  }
  merge_neighbours(levels);
  runs_left_ = volume_of(levels);
  if (levels.empty()) {
    run_end_ = at_ + lead + run_bytes_;
    at_ = (at_ + lead) & -kLine;
    return;
  }

  const Axis rows = take_innermost(levels);
  rows_ = rows.extent;
  row_stride_ = rows.from;
  plane_stride_ = levels.empty() ? rows_ * row_stride_ : levels.back().from;
  const int64_t runs = lead / run_bytes_;
  row_ = runs % rows_;
  if (runs * run_bytes_ < lead) ++runs_left_;
  at_ += runs / rows_ * plane_stride_ + row_ * row_stride_;
  run_end_ = at_ + run_bytes_;
  at_ = (at_ + lead % run_bytes_) & -kLine;
}

}  // namespace axfold::cpu
