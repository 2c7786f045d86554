// Reorders the bytes within each of many pixels that lie end to end, as from BGR to RGB.
//
// A byte comes from less than a pixel away, so two loads, that far back and that far on, hold all
// that a block of the output needs. The tables that pick from them repeat every three registers.
#include <cstring>

#include "cpu/kernels/entries.h"
#include "cpu/kernels/fetcher.h"
#include "cpu/kernels/lanes.h"
#include "cpu/prefetcher.h"

namespace axfold::cpu::AXFOLD_TARGET {
namespace {

using Bytes = Lanes<int8_t, kVectorBytes>;

constexpr int kRegisters = 3;
constexpr int64_t kRoundBytes = kRegisters * kVectorBytes;
constexpr int kMostPixelBytes = 8;

// Byte i of the output is byte i + shifts[i] of the input, in each round.
void swap_rounds(const std::byte* from, std::byte* to, const int8_t* shifts, int8_t reach,
                 int64_t rounds, MoveAhead& given) {
  const Bytes place = Bytes(FromParts(), hn::Iota(Bytes::kTag, 0)) & 15;
  hn::Vec<PartTag<int8_t, kVectorBytes>> early[kRegisters];
  hn::Vec<PartTag<int8_t, kVectorBytes>> late[kRegisters];
  for (int k = 0; k < kRegisters; ++k) {
    const Bytes pick =
        place + Bytes::load(reinterpret_cast<const std::byte*>(shifts) + k * kVectorBytes);
    const auto is_late = pick > static_cast<int8_t>(15 - reach);
    early[k] = select(is_late, Bytes(-128), pick + reach).part[0];
    late[k] = select(is_late, pick - reach, Bytes(-128)).part[0];
  }
  const bool fetches = given.fetches_destination && !prefetcher().follows_runs;
  Fetcher ahead(given.source);
  for (; rounds > 0; --rounds) {
    ahead.fetch(kRoundBytes);
#pragma GCC unroll 3
    for (int k = 0; k < kRegisters; ++k, from += kVectorBytes, to += kVectorBytes) {
      const auto part = [&](int offset, auto picks) AXFOLD_LAMBDA {
        return Bytes(FromParts(),
                     hn::TableLookupBytesOr0(Bytes::load(from + offset).part[0], picks));
      };
      if (fetches) fetch_into_l1(to, kRunLeadBytes);
      (part(-reach, early[k]) | part(reach, late[k])).store(to);
    }
  }
}

}  // namespace

bool swap_channels(const std::byte* from, std::byte* to, const Permutation& permutation, Axis lines,
                   MoveAhead& ahead) {
  const int64_t pixel = permutation.units.to;
  const int64_t bytes = permutation.units.extent * pixel;
  if (permutation.word_bytes != 1 || permutation.units.from != pixel || pixel > kMostPixelBytes ||
      kRoundBytes % pixel != 0 || bytes < 8 * kRoundBytes) {
    return false;
  }
  int64_t low = 0;
  for (int i = 0; i < pixel; ++i) low = permutation.sources[i] < low ? permutation.sources[i] : low;
  int8_t of_pixel[kMostPixelBytes] = {};
  for (int i = 0; i < pixel; ++i) {
    if (permutation.sources[i] - low >= pixel) return false;
    of_pixel[i] = static_cast<int8_t>(permutation.sources[i] - low - i);
  }
  int8_t shifts[kRoundBytes + 2 * kMostPixelBytes];
  for (int64_t i = 0; i <= kRoundBytes; i += pixel)
    std::memcpy(shifts + i, of_pixel, sizeof of_pixel);

  // The pixels at the ends keep the loads inside the input. Between them, the first round and the
  // last overlap those that are aligned.
  const int64_t end = bytes - 2 * pixel;
  for (int64_t line = 0; line < lines.extent; ++line) {
    const std::byte* const source = from + line * lines.from + low;
    std::byte* const target = to + line * lines.to;
    const auto swap = [&](int64_t start, int64_t rounds) {
      swap_rounds(source + start, target + start, shifts + start % pixel,
                  static_cast<int8_t>(pixel - 1), rounds, ahead);
    };
    const auto aligned =
        pixel + static_cast<int64_t>(-reinterpret_cast<uintptr_t>(target + pixel) % kVectorBytes);
    swap(pixel, 1);
    swap(aligned, (end - aligned) / kRoundBytes);
    swap(end - kRoundBytes, 1);
    for (const int64_t start : {int64_t{0}, end, end + pixel}) {
      for (int64_t i = 0; i < pixel; ++i) target[start + i] = source[start + i + of_pixel[i]];
    }
  }
  return true;
}

}  // namespace axfold::cpu::AXFOLD_TARGET
