// How a kernel follows a Lookahead.
#pragma once

#include "cpu/kernels/target.h"
#include "reducers/inline.h"

namespace axfold::cpu::AXFOLD_TARGET {

AXFOLD_INLINE int64_t take_segment(Lookahead& ahead) {
  const int64_t segment = ahead.next_segment;
  if (--ahead.segments_left <= 0) return segment;
  for (Lookahead::Level* level = ahead.levels;; ++level) {
    ahead.next_segment += level->stride;
    if (++level->position < level->extent) return segment;
    ahead.next_segment -= level->extent * level->stride;
    level->position = 0;
  }
}

// Returns the credit that is left. This is static and has no vectors, so the compiler knows that a
// call leaves a kernel's registers alone.
[[gnu::noinline, maybe_unused]] static int64_t fetch_due(Lookahead& ahead, int64_t credit) {
  const auto address = [](int64_t at) { return reinterpret_cast<const void*>(at); };
  do {
    if (ahead.offset == ahead.segment_bytes) [[unlikely]] {
      if (ahead.segments_left <= 0) return Lookahead::kIdle;
      const int count = ahead.is_one_stream ? 1 : Lookahead::kLines;
#pragma GCC unroll 1
      for (int i = 0; i < count; ++i) ahead.segments[i] = take_segment(ahead);
      ahead.offset = 0;
    }
    const int64_t offset = ahead.offset;
    if (ahead.is_one_stream) {
#pragma GCC unroll 8
      for (int i = 0; i < Lookahead::kLines; ++i) {
        __builtin_prefetch(address(ahead.segments[0] + offset + i * kLine), 0, 3);
      }
      ahead.offset = offset + Lookahead::kLines * kLine;
    } else {
#pragma GCC unroll 8
      for (const int64_t segment : ahead.segments) {
        __builtin_prefetch(address(segment + offset), 0, 2);
      }
      ahead.offset = offset + kLine;
    }
    ahead.spent += ahead.cost;
    credit -= ahead.cost;
  } while (credit >= 0);
  return credit;
}

// A dense run needs no Lookahead. That of an output is fetched too, since a store that misses holds
// up all those behind it.
inline constexpr int64_t kRunLeadBytes = 1536;

AXFOLD_INLINE void fetch_into_l1(const std::byte* base, int64_t offset) {
  __builtin_prefetch(reinterpret_cast<const void*>(reinterpret_cast<int64_t>(base) + offset));
}

AXFOLD_INLINE void fetch_into_l2(const std::byte* base, int64_t offset) {
  __builtin_prefetch(reinterpret_cast<const void*>(reinterpret_cast<int64_t>(base) + offset), 0, 2);
}

// For rows that are read side by side, with no Lookahead. `left` bytes of each remain from `first`,
// and the reading goes on `gap` bytes beyond their ends.
AXFOLD_INLINE void fetch_along_rows(const std::byte* first, int64_t rows, int64_t stride,
                                    int64_t left, int64_t gap) {
  int64_t offset = left > kRunLeadBytes ? kRunLeadBytes : kRunLeadBytes + gap;
#pragma GCC unroll 1
  for (; rows >= 4; rows -= 4, offset += 4 * stride) {
#pragma GCC unroll 4
    for (int k = 0; k < 4; ++k) fetch_into_l1(first, offset + k * stride);
  }
#pragma GCC unroll 1
  for (; rows > 0; --rows, offset += stride) fetch_into_l1(first, offset);
}

// Holds the credit in a register while the kernel stores through byte pointers.
class Fetcher {
 public:
  AXFOLD_INLINE explicit Fetcher(Lookahead& ahead) : ahead_(ahead), credit_(ahead.credit) {}
  Fetcher(const Fetcher&) = delete;
  Fetcher& operator=(const Fetcher&) = delete;
  AXFOLD_INLINE ~Fetcher() { ahead_.credit = credit_; }

  AXFOLD_INLINE void fetch(int64_t bytes) {
    credit_ += bytes;
    if (credit_ >= 0) [[unlikely]]
      credit_ = fetch_due(ahead_, credit_);
  }
  // For bytes that are reported twice.
  AXFOLD_INLINE void take_back(int64_t bytes) { credit_ -= bytes; }

 private:
  Lookahead& ahead_;
  int64_t credit_;
};

}  // namespace axfold::cpu::AXFOLD_TARGET
