// Copies of elements of any size. A dense run counts as one large element.
#include <cstring>

#include "cpu/kernels/entries.h"
#include "cpu/kernels/fetcher.h"
#include "cpu/kernels/lanes.h"
#include "plan/tuning.h"

namespace axfold::cpu::AXFOLD_TARGET {
namespace {

using Bytes = Lanes<uint8_t, kVectorBytes>;

// How far ahead the destination is fetched: along a long row, or else in the next.
AXFOLD_INLINE int64_t lead_of(Axis outer, Axis inner) {
  const int64_t row_bytes = inner.extent * inner.to;
  return row_bytes == outer.to || row_bytes > 2 * kRunLeadBytes ? kRunLeadBytes : outer.to;
}

AXFOLD_INLINE void fetch_stretch(const std::byte* to, int64_t lead, int64_t bytes) {
  for (int64_t i = 0; i < bytes + kLine; i += kLine) fetch_into_l1(to, lead + i);
}

// From kBytes to twice that, as one move or two that overlap.
template <int kBytes>
void copy_small(const std::byte* from, std::byte* to, Axis outer, Axis inner, int64_t bytes,
                MoveAhead& given) {
  Fetcher ahead(given.source);
  const int64_t lead = lead_of(outer, inner);
  const auto for_each_element = [&](auto copy) AXFOLD_LAMBDA {
    constexpr int64_t kBatch = 512 / kBytes;
    for (int64_t i = 0; i < outer.extent; ++i) {
      const std::byte* source = from + i * outer.from;
      std::byte* target = to + i * outer.to;
      for (int64_t left = inner.extent; left > 0; left -= kBatch) {
        const int64_t count = left < kBatch ? left : kBatch;
        ahead.fetch(count * bytes);
        if (given.fetches_destination && inner.to == bytes)
          fetch_stretch(target, lead, count * bytes);
#pragma GCC unroll 4
        for (int64_t j = 0; j < count; ++j, source += inner.from, target += inner.to)
          copy(source, target);
      }
    }
  };
  const int64_t rest = bytes - kBytes;
  if (rest == 0) {
    return for_each_element([](auto source, auto target) { std::memcpy(target, source, kBytes); });
  }
  for_each_element([=](auto source, auto target) {
    std::memcpy(target, source, kBytes);
    std::memcpy(target + rest, source + rest, kBytes);
  });
}

AXFOLD_INLINE void copy_run(const std::byte* from, std::byte* to, int64_t bytes, int64_t lead) {
  const int64_t last = bytes - kVectorBytes;
  for (int64_t i = 0; i < last; i += kVectorBytes) {
    fetch_into_l1(to, i + lead);
    Bytes::load(from + i).store(to + i);
  }
  fetch_into_l1(to, last + lead);
  Bytes::load(from + last).store(to + last);
}

// Only whole cache lines are streamed: part of one would cost a read from memory all the same.
AXFOLD_INLINE void stream_run(const std::byte* from, std::byte* to, int64_t bytes,
                              MoveAhead& given) {
  Fetcher ahead(given.source);
  const auto begin = static_cast<int64_t>(-reinterpret_cast<uintptr_t>(to) % kLine);
  const int64_t end = begin + (bytes - begin) / kLine * kLine;
  if (begin > 0) std::memcpy(to, from, begin);
  for (int64_t line = begin; line < end; line += kLine) {
    ahead.fetch(kLine);
    for (int64_t i = line; i < line + kLine; i += kVectorBytes) {
      Bytes::load(from + i).stream(to + i);
    }
  }
  if (end < bytes) std::memcpy(to + end, from + end, bytes - end);
}

// The lines that a run shares with its neighbours must be read before they are written.
AXFOLD_INLINE void fetch_shared_lines(uintptr_t run, int64_t bytes) {
  for (const uintptr_t edge : {run, run + bytes}) {
    if (edge % kLine != 0) __builtin_prefetch(reinterpret_cast<const void*>(edge), 1);
  }
}

}  // namespace

void copy_elements(const std::byte* from, std::byte* to, Axis outer, Axis inner, int64_t bytes,
                   MoveAhead& ahead) {
  if (bytes < 2) return copy_small<1>(from, to, outer, inner, bytes, ahead);
  if (bytes < 4) return copy_small<2>(from, to, outer, inner, bytes, ahead);
  if (bytes < 8) return copy_small<4>(from, to, outer, inner, bytes, ahead);
  if (bytes < 16) return copy_small<8>(from, to, outer, inner, bytes, ahead);
  if (bytes < 32) return copy_small<16>(from, to, outer, inner, bytes, ahead);
  if (bytes < 64) return copy_small<32>(from, to, outer, inner, bytes, ahead);
  const int64_t lead = inner.to == bytes ? lead_of(outer, inner)
                                         : (bytes > 2 * kRunLeadBytes ? kRunLeadBytes : inner.to);
  for (int64_t i = 0; i < outer.extent; ++i) {
    for (int64_t j = 0; j < inner.extent; ++j) {
      if (bytes <= 16 * kLine)
        Fetcher(ahead.source).fetch(bytes);  // the hardware follows longer runs
      copy_run(from + i * outer.from + j * inner.from, to + i * outer.to + j * inner.to, bytes,
               lead);
    }
  }
}

void stream_elements(const std::byte* from, std::byte* to, Axis outer, Axis inner, int64_t bytes,
                     MoveAhead& ahead) {
  if (bytes < 2 * kLine) return copy_elements(from, to, outer, inner, bytes, ahead);
  for (int64_t i = 0; i < outer.extent; ++i) {
    for (int64_t j = 0; j < inner.extent; ++j) {
      std::byte* const target = to + i * outer.to + j * inner.to;
      if (j + tuning::kEdgeLeadRuns < inner.extent) {
        fetch_shared_lines(reinterpret_cast<uintptr_t>(target + tuning::kEdgeLeadRuns * inner.to),
                           bytes);
      }
      stream_run(from + i * outer.from + j * inner.from, target, bytes, ahead);
    }
  }
}

}  // namespace axfold::cpu::AXFOLD_TARGET
