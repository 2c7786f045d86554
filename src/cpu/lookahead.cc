#include "cpu/lookahead.h"

#include <algorithm>

#include "cpu/prefetcher.h"
#include "plan/tuning.h"
#include "tensor/buffer.h"

namespace axfold::cpu {

void Lookahead::cut(Reach reach, const std::byte* start, const AxisList& axes,
                    int64_t element_bytes, int64_t reported_bytes, bool is_in_order) {
  credit = kIdle;
  next_segment = reinterpret_cast<int64_t>(start);
  AxisList runs;
  for (const Axis& axis : axes) {
    if (axis.from < 0) next_segment += (axis.extent - 1) * axis.from;
    if (axis.extent > 1 && axis.from != 0) runs.push_back({axis.extent, std::abs(axis.from), 0});
  }
  sort_descending(runs, [](const Axis& axis) { return axis.from; });
  // A gap of under a line is fetched anyway.
  int64_t run_bytes = element_bytes;
  while (!runs.empty() && runs.back().from < run_bytes + kCacheLine) {
    const Axis inner = take_innermost(runs);
    run_bytes += (inner.extent - 1) * inner.from;
  }
  if (is_in_order && run_bytes >= tuning::kLeastFollowedBytes && prefetcher().follows_runs) return;
  merge_neighbours(runs);
  if (runs.size() + 2 > std::ssize(levels)) return;

  // Runs that crowd a few sets of L2 would push each other out before they are used. Zen 5
  // gains by them all the same.
  const bool alias = !runs.empty() && runs.back().from % tuning::kL2AliasingBytes == 0;
  const bool gains_by_streams = prefetcher().gains_by_streams;
  if (alias && gains_by_streams && run_bytes < kLines * tuning::kSegmentLines * kCacheLine) return;

  const bool lie_alike =
      std::ranges::all_of(runs, [](const Axis& axis) { return axis.from % kCacheLine == 0; });
  const int64_t skew = lie_alike ? next_segment & (kCacheLine - 1) : kCacheLine / 2;
  const int64_t lines = ceil_div(skew + run_bytes, kCacheLine);
  is_one_stream = gains_by_streams ? reach == Reach::kNear && lines >= tuning::kLeastNearLines
                                   : lines >= kLines;
  const int64_t pieces = is_one_stream ? 1 : ceil_div(lines, tuning::kSegmentLines);
  const int64_t segment_lines = is_one_stream ? round_up(lines, kLines) : ceil_div(lines, pieces);
  segment_bytes = segment_lines * kCacheLine;
  if (pieces > 1 || runs.empty()) runs.push_back({pieces, segment_bytes, 0});

  depth = runs.size();
  for (int i = 0; i < depth; ++i) {
    levels[i] = {runs[depth - 1 - i].extent, runs[depth - 1 - i].from, 0};
  }
  segments_left = volume_of(runs);
  offset = segment_bytes;
  cost = std::max<int64_t>(
      kLines * volume_of(axes) * reported_bytes / (segments_left * segment_lines), 1);
  credit = spent = 0;
}

void Lookahead::aim(const Outlook& outlook, const std::byte* start, const AxisList& axes,
                    int64_t element_bytes, int64_t reported_bytes, int64_t disorder) {
  const bool is_orderly = disorder <= tuning::kMostNearDisorderBytes;
  cut(is_orderly ? outlook.reach : Reach::kFar, start, axes, element_bytes, reported_bytes,
      disorder == 0);
  if (credit == kIdle) return;
  levels[depth++] = {INT64_MAX, outlook.following, 0};
  const int64_t lead = disorder + prefetcher().lead_bytes;
  if (is_one_stream) {  // the first fetches take the lead
    credit = lead / (kLines * kCacheLine) * cost;
    spent = -credit;
    ++segments_left;
    return;
  }
  for (int64_t i = 0, skipped = kLines + lead / segment_bytes; skipped > 0; ++i) {
    levels[i].position = skipped % levels[i].extent;
    next_segment += levels[i].position * levels[i].stride;
    skipped /= levels[i].extent;
  }
}

void Lookahead::aim_at_next(const std::byte* start, const AxisList& axes, int64_t element_bytes) {
  cut(Reach::kFar, start, axes, element_bytes, element_bytes, false);
}

}  // namespace axfold::cpu
