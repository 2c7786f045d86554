// What a kernel will need next, in memory order, for it to fetch while it works on what it has.
//
// Hardware follows a few long streams, but not a tile's many short ones, and it falls behind when
// arithmetic fills the instruction window. Nor does one stream keep a core's path to memory busy.
// So a driver describes the bytes to come, and the kernel reports the bytes that it has used, for
// which kernels/fetcher.h fetches as many. From memory they come in eight streams at once, if
// the processor gains by that, whatever the order in which the kernel reads.
#pragma once

#include <cstddef>
#include <cstdint>

#include "plan/axis.h"
#include "plan/reach.h"

namespace axfold::cpu {

struct Outlook {
  Reach reach;
  // Bytes to the like part of the input that this thread will probably take next.
  int64_t following;
};

struct Lookahead {
  static constexpr int kLines = 8;  // in one fetch
  static constexpr int64_t kIdle = INT64_MIN / 2;

  Lookahead() {}  // NOLINT(modernize-use-equals-default): that would zero the arrays

  // As many bytes as the source of `axes` has. They start beyond the `disorder` bytes that a kernel
  // reads out of order, and so end as far into what follows. Kernels will report `reported_bytes`
  // for each element.
  void aim(const Outlook& outlook, const std::byte* start, const AxisList& axes,
           int64_t element_bytes, int64_t reported_bytes, int64_t disorder);
  // Just those bytes, which come after the ones that the kernel has.
  void aim_at_next(const std::byte* start, const AxisList& axes, int64_t element_bytes);

  // Puts right what kernels have reported so far, as they may count an overlap twice.
  void keep_pace(int64_t reported) {
    if (credit > kIdle / 2) credit = reported - spent;
  }

  // The bytes are cut into *segments* of one length. Addresses are integers, since they may lie
  // outside the array; a prefetch never faults.
  struct Level {
    int64_t extent, stride, position;
  };

  int64_t credit = kIdle;  // a fetch is due unless this is negative
  int64_t cost;            // of a fetch, in reported bytes
  int64_t spent;
  bool is_one_stream;  // into L1; else a line from each of several segments, into L2
  int64_t segment_bytes;
  int64_t offset;  // within each of the segments at hand
  int64_t segments[kLines];
  int64_t segments_left;
  int64_t next_segment;
  int depth;
  Level levels[7];  // that lead from one segment to the next, innermost first

 private:
  void cut(Reach reach, const std::byte* start, const AxisList& axes, int64_t element_bytes,
           int64_t reported_bytes, bool is_in_order);
};

// For kernels that move elements.
struct MoveAhead {
  MoveAhead() {}  // NOLINT(modernize-use-equals-default): as above
  Lookahead source;
  bool fetches_destination = false;  // a few tiles ahead, for one that is not in L1
};

}  // namespace axfold::cpu
