#include "cpu/select/neighbours.h"

#include <algorithm>
#include <cstddef>

#include "cpu/staging.h"

namespace axfold::cpu {

Finisher::Finisher(Arena& arena, int64_t count)
    : lower(arena.take<std::byte>(count * 8)),
      upper(arena.take<std::byte>(count * 8)),
      fractions(arena.take<double>(count)),
      scratch(arena.take<std::byte>(count * kStagingBytes)) {}

void Finisher::write(const Quantiles& job, const Window& band, int64_t pitch, int64_t first_level,
                     int64_t levels, Mixing mixing) const {
  const ConstView& out = *job.views[kOut];
  const auto deliver = [&](const void* results, DType dtype, int64_t offset = 0) {
    AxisList axes{{levels, 0, job.level_stride}};
    for (const auto& axis : band.axes) axes.push_back({axis.extent, 0, axis.strides[kOut]});
    make_dense(axes, &Axis::from, size_of(dtype));
    axes[0].from = pitch * size_of(dtype);
    merge_neighbours(axes);
    offset += band.origin[kOut] + first_level * job.level_stride;
    MoveAhead idle;
    stage_block(static_cast<const std::byte*>(results),
                static_cast<std::byte*>(const_cast<void*>(out.data)) + offset, axes,
                {{dtype}, encoding_of(out)}, scratch, idle);
  };
  const DType dtype = job.views[kX]->dtype;
  const int64_t count = levels * pitch;
  if (mixing == Mixing::kAverage) kernels().select->average(lower, upper, count, dtype);
  if (mixing != Mixing::kByFractions || !is_float(out.dtype)) return deliver(lower, dtype);

  if (out.dtype == dtype && !job.gives_between) {
    kernels().select->interpolate(lower, upper, fractions, count, dtype);
    return deliver(lower, dtype);
  }

  // Each is widened into an array that is free by then.
  const ConvertKernel widen = kernels().converter(dtype, DType::kFloat64);
  std::byte* const wide_upper = scratch;
  std::byte* const wide_lower = upper;
  widen(upper, wide_upper, count);
  widen(lower, wide_lower, count);
  if (job.gives_between) {
    deliver(wide_upper, DType::kFloat64, offsetof(Between, upper));  // which needs no scratch
    deliver(fractions, DType::kFloat64, offsetof(Between, fraction));
  } else {
    kernels().select->interpolate(wide_lower, wide_upper, fractions, count, DType::kFloat64);
  }
  deliver(wide_lower, DType::kFloat64);
}

WantedRanks::WantedRanks(const Quantiles& job, Arena& arena)
    : levels_(job.levels),
      none_(ascending_keys(job.views[kX]->dtype).absent),
      positions_(arena.take<Position>(job.levels.size())),
      ranks_(arena.take<int64_t>(2 * job.levels.size())) {}

void WantedRanks::aim(int64_t count) {
  if (count == count_) return;
  count_ = count;
  int64_t* end = ranks_;
  for (int64_t level = 0; level < levels_.size(); ++level) {
    const Position position = positions_[level] = levels_.position(level, count);
    if (count > 0) *end++ = position.rank;
    if (position.fraction > 0) *end++ = position.rank + 1;
  }
  std::sort(ranks_, end);
  end = std::unique(ranks_, end);
  size_ = end - ranks_;
  for (int64_t level = 0; level < levels_.size(); ++level) {
    positions_[level].rank = std::lower_bound(ranks_, end, positions_[level].rank) - ranks_;
  }
}

}  // namespace axfold::cpu
