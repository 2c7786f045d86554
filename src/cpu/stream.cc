#include "cpu/stream.h"

#include <algorithm>
#include <utility>

#include "cpu/dispatch.h"
#include "cpu/move.h"
#include "cpu/prefetcher.h"
#include "plan/partition.h"
#include "plan/tuning.h"
#include "tensor/buffer.h"

namespace axfold::cpu {

void stream_runs(const std::byte* from, std::byte* to, AxisList& axes, int64_t bytes,
                 MoveAhead& ahead) {
  merge_neighbours(axes);
  if (!axes.empty() && axes.back().from == bytes && axes.back().to == bytes) {
    bytes *= take_innermost(axes).extent;
  }
  const Axis inner = take_innermost(axes);
  const Axis outer = take_innermost(axes);
  for_each_position(axes, [&](Offsets at) {
    kernels().stream_elements(from + at.from, to + at.to, outer, inner, bytes, ahead);
  });
}

namespace {

constexpr int64_t kSpareRows = 5 * kCacheLine;  // before and after a block's own

int64_t most_columns(const CopyPlan& plan) {
  return (plan.blocks[plan.blocks.rank() - 2].piece + 1) * kCacheLine / plan.matrix.bytes;
}

// Lists the offsets of `count` places along some axes, in C order from place `first`.
void list_offsets(const AxisList& axes, int64_t Axis::*side, int64_t first, int64_t count,
                  int64_t* offsets) {
  const Axis& inner = axes.back();
  for (int64_t done = 0; done < count;) {
    int64_t offset = 0;
    int64_t rest = first + done;
    const int64_t run = std::min(count - done, inner.extent - rest % inner.extent);
    for (int i = axes.size() - 1; i >= 0; rest /= axes[i--].extent) {
      offset += rest % axes[i].extent * axes[i].*side;
    }
    for (int64_t i = 0; i < run; ++i) offsets[done++] = offset + i * inner.*side;
  }
}

// As StreamedMatrix::rows. Those outside the matrix are only turned, so any row serves for them.
void list_rows(const Matrix& matrix, int64_t first, int64_t count, int64_t* offsets) {
  const int64_t rows = volume_of(matrix.rows);
  const int64_t before = std::max<int64_t>(-first, 0);
  const int64_t inside = std::clamp<int64_t>(rows - first, before, count);
  std::fill_n(offsets, count, 0);
  list_offsets(matrix.rows, &Axis::from, first + before, inside - before, offsets + before);
  if (!matrix.wraps) return;
  const int64_t wrapped = std::min(count - inside, rows);
  list_offsets(matrix.rows, &Axis::from, 0, wrapped, offsets + inside);
  for (int64_t i = inside; i < inside + wrapped; ++i) offsets[i] += matrix.bytes;
}

// Where rows wrap, the first has none before it to fill its first line, and the last none after it.
void move_unwrapped(const std::byte* from, std::byte* to, const Matrix& matrix, bool is_first,
                    bool is_last) {
  const Axis& across = matrix.columns[0];
  MoveAhead idle;
  if (is_first) {
    const Axis& inner = matrix.rows.back();
    const int64_t square = kCacheLine / matrix.bytes;
    AxisList head = inner.extent < square ? matrix.rows : AxisList{{square, inner.from, inner.to}};
    move_block(from, to, head, matrix.bytes, idle);
  }
  if (is_last) {
    AxisList places = matrix.rows;
    const int64_t last = across.extent - 1;
    move_block(from + last * across.from, to + last * across.to, places, matrix.bytes, idle);
  }
}

}  // namespace

int64_t stream_tiles_scratch_bytes(const CopyPlan& plan) {
  const int64_t offsets =
      most_columns(plan) + plan.blocks[plan.blocks.rank() - 1].piece + kSpareRows;
  return most_columns(plan) * kCacheLine + round_up(offsets * int64_t{sizeof(int64_t)}, kCacheLine);
}

// A block's rows are moved back to where a cache line begins. The last block takes what that
// leaves.
void stream_tiles(const std::byte* from, std::byte* to, const CopyPlan& plan, const Box& box,
                  std::byte* scratch) {
  const Matrix& matrix = plan.matrix;
  AxisList outer = plan.axes;
  const Offsets corner = crop(outer, box);
  const Span rows = box.back();
  const Span columns = box[box.size() - 2];
  const int64_t square = kCacheLine / matrix.bytes;
  const int64_t swath_bytes = swath_lines(matrix.bytes) * kCacheLine;
  const int64_t row_bytes = volume_of(matrix.rows) * matrix.bytes;
  const bool lie_alike = std::ranges::all_of(
      matrix.columns, [](const Axis& axis) { return axis.to % kCacheLine == 0; });
  const bool are_whole = std::ranges::all_of(
      matrix.columns, [&](const Axis& axis) { return axis.to % matrix.bytes == 0; });

  // The blocks count whole squares of columns, and the last takes the rest too.
  const int64_t first_column = columns.start * square;
  const bool is_last = columns.start + columns.extent == plan.blocks[box.size() - 2].extent;
  const int64_t width =
      is_last ? matrix.streamed_columns() - first_column : columns.extent * square;
  auto* const targets = reinterpret_cast<int64_t*>(scratch + most_columns(plan) * kCacheLine);
  int64_t* const sources = targets + width;
  list_offsets(matrix.columns, &Axis::to, first_column, width, targets);

  int64_t listed_start = INT64_MIN;
  for_each_position(outer, [&](Offsets at) {
    const std::byte* const source = from + corner.from + at.from;
    std::byte* const target = to + corner.to + at.to;
    const auto gap = static_cast<int64_t>(-reinterpret_cast<uintptr_t>(target) % kCacheLine);
    const bool is_ragged = !lie_alike || gap % matrix.bytes != 0;
    const int64_t back = matrix.wraps || (gap == 0 && !is_ragged) ? 0 : kCacheLine;
    const int64_t start = rows.start * matrix.bytes + (is_ragged ? 0 : gap) - back;
    const int64_t end = (rows.start + rows.extent) * matrix.bytes;
    const int64_t swaths =
        ceil_div(end == row_bytes ? end - start : rows.extent * matrix.bytes, swath_bytes);
    if (start != std::exchange(listed_start, start)) {
      list_rows(matrix, start / matrix.bytes, (swaths + 1) * swath_bytes / matrix.bytes + square,
                sources);
    }
    const int64_t row_stride = matrix.rows.back().from;
    const StreamedMatrix part{.rows = sources,
                              .columns = {targets, width},
                              .carried = scratch,
                              .swaths = swaths,
                              .start = start,
                              .row_bytes = row_bytes,
                              .is_ragged = is_ragged,
                              .gaps_are_elements = gap % matrix.bytes == 0 && are_whole,
                              .fetches = row_stride % tuning::kL2AliasingBytes != 0,
                              .sweeps_squares_apart = row_stride % tuning::kL1AliasingBytes == 0 &&
                                                      prefetcher().loses_aliased_rows,
                              .wraps = matrix.wraps};
    kernels().stream_tiles(source + first_column * matrix.bytes, target, part, matrix.bytes);
    if (matrix.wraps) move_unwrapped(source, target, matrix, first_column == 0, is_last);
  });
}

}  // namespace axfold::cpu
