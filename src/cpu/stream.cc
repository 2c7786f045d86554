#include "cpu/stream.h"

#include <algorithm>

#include "cpu/dispatch.h"
#include "cpu/move.h"
#include "plan/partition.h"
#include "tensor/buffer.h"

namespace axfold::cpu {

void stream_runs(const std::byte* from, std::byte* to, AxisList& axes, int64_t bytes,
                 Lookaheads& ahead) {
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

// The block is shifted along its rows to the next cache line, which leaves a few elements at the
// two ends of each row for ordinary stores. Where rows are adjacent, the end of one and the start
// of the next make one more line instead.
void stream_tiles(const std::byte* from, std::byte* to, AxisList& axes, int64_t bytes,
                  bool is_first, bool is_last, Lookaheads& ahead) {
  const auto gap = static_cast<int64_t>(-reinterpret_cast<uintptr_t>(to) % kCacheLine);
  const Axis along = take_innermost(axes);
  const Axis across =
      take(axes, static_cast<int>(std::ranges::find(axes, bytes, &Axis::from) - axes.begin()));
  const auto move_cached = [&](Span rows, Span columns) {
    if (rows.extent == 0) return;
    AxisList part = axes;
    part.push_back({columns.extent, across.from, across.to});
    part.push_back({rows.extent, along.from, along.to});
    move_block(from + rows.start * along.from + columns.start * across.from,
               to + rows.start * along.to + columns.start * across.to, part, bytes, ahead);
  };
  if (gap % bytes != 0 || (across.extent - 1) * bytes < 32) {
    return move_cached({0, along.extent}, {0, across.extent});
  }

  const int64_t head = gap / bytes;
  const bool wraps = head > 0 && is_first && is_last && across.to == along.extent * bytes;
  const int64_t end =
      along.extent + head - (head > 0 && is_last && !wraps ? kCacheLine / bytes : 0);
  const Axis columns{across.extent - (wraps ? 1 : 0), across.from, across.to};
  for (int64_t first = head; first < end;) {
    int64_t offsets[256];
    const int64_t count = std::min<int64_t>(std::size(offsets), end - first);
    for (int64_t i = 0, row = first; i < count; ++i, ++row) {
      offsets[i] = wraps && row >= along.extent ? (row - along.extent) * along.from + bytes
                                                : row * along.from;
    }
    for_each_position(axes, [&](Offsets at) {
      kernels().moves(bytes)->stream_rows(from + at.from, to + at.to + first * bytes,
                                          {offsets, count}, columns, ahead);
    });
    first += count;
  }

  if (is_first) move_cached({0, head}, {0, wraps ? 1 : across.extent});
  if (wraps) {
    move_cached({head, along.extent - head}, {columns.extent, 1});
  } else if (is_last) {
    move_cached({end, along.extent - end}, {0, across.extent});
  }
}

}  // namespace axfold::cpu
