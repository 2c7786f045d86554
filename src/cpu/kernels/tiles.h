// Transposes a tile of elements of 1, 2, 4 or 8 bytes, in registers.
//
// A register transposes a 16-byte square in each of its 16-byte blocks at once. The blocks are
// filled from rows a square apart, so that each store is a whole register of one output row. Tiles
// two squares wide ran 10 to 25% faster on Zen 4 than those of one square or of four.
#pragma once

#include "cpu/kernels/lanes.h"

namespace axfold::cpu::AXFOLD_TARGET {

template <class T>
inline constexpr int kSide = 16 / sizeof(T);

template <class T, int kBlocks>
using Strip = hn::FixedTag<T, kBlocks * kSide<T>>;

// In squares. Two squares of bytes would not fit the registers.
template <class T, int kBlocks>
inline constexpr int kWidestTile = kBlocks > 1 && sizeof(T) > 1 ? 2 : 1;

struct StridedRows {
  int64_t stride;
  int64_t count;
  AXFOLD_INLINE int64_t operator()(int64_t row) const { return row * stride; }
  AXFOLD_INLINE StridedRows starting_at(int64_t row, auto*& base) const {
    base += row * stride;
    asm(""
        : "+r"(base));  // or the compiler keeps the offset of each row, and runs out of registers
    return *this;
  }
};

struct ListedRows {
  const int64_t* offsets;
  int64_t count;
  AXFOLD_INLINE int64_t operator()(int64_t row) const { return offsets[row]; }
  AXFOLD_INLINE ListedRows starting_at(int64_t row, auto* /*base*/) const {
    return {offsets + row, count};
  }
};

// Fewer rows than a square has: the last stands in for those that are missing.
struct FewRows {
  int64_t stride;
  int64_t count;
  int64_t first = 0;
  AXFOLD_INLINE int64_t operator()(int64_t row) const {
    return (first + row < count ? first + row : count - 1) * stride;
  }
  AXFOLD_INLINE FewRows starting_at(int64_t row, auto* /*base*/) const {
    return {stride, count, first + row};
  }
};

// Fills a register with kWide blocks from each of several rows, kWide squares apart.
template <class T, int kBlocks, int kWide>
AXFOLD_INLINE auto load_blocks(const std::byte* from, const auto& rows, int64_t row) {
  const Strip<T, kBlocks> tag;
  if constexpr (kBlocks == kWide) {
    return hn::LoadU(tag, reinterpret_cast<const T*>(from + rows(row)));
  } else {
    constexpr int kHalf = kBlocks / 2;
    return hn::Combine(tag, load_blocks<T, kHalf, kWide>(from, rows, row + kHalf * kSide<T>),
                       load_blocks<T, kHalf, kWide>(from, rows, row));
  }
}

template <class T, int kBlocks>
AXFOLD_INLINE void store_block(hn::Vec<Strip<T, kBlocks>> blocks, int block, std::byte* to) {
  if constexpr (kBlocks == 1) {
    hn::StoreU(blocks, Strip<T, 1>(), reinterpret_cast<T*>(to));
  } else {
    constexpr int kHalf = kBlocks / 2;
    const Strip<T, kHalf> half;
    store_block<T, kHalf>(block < kHalf ? hn::LowerHalf(half, blocks) : hn::UpperHalf(half, blocks),
                          block % kHalf, to);
  }
}

// Each round of perfect shuffles moves one bit of the row index into the column index.
template <class T, int kBlocks>
AXFOLD_INLINE void shuffle(hn::Vec<Strip<T, kBlocks>> (&rows)[kSide<T>]) {
  const Strip<T, kBlocks> tag;
#pragma GCC unroll 4
  for (int round = 1; round < kSide<T>; round *= 2) {
    hn::Vec<Strip<T, kBlocks>> next[kSide<T>];
#pragma GCC unroll 8
    for (int k = 0; k < kSide<T> / 2; ++k) {
      next[2 * k] = hn::InterleaveLower(tag, rows[k], rows[k + kSide<T> / 2]);
      next[2 * k + 1] = hn::InterleaveUpper(tag, rows[k], rows[k + kSide<T> / 2]);
    }
#pragma GCC unroll 16
    for (int k = 0; k < kSide<T>; ++k) rows[k] = next[k];
  }
}

// The start of a piece of `size` at or before `wanted`, which keeps it inside `extent` if it can.
AXFOLD_INLINE int64_t clamped(int64_t wanted, int64_t size, int64_t extent) {
  if (wanted + size <= extent) return wanted;
  return extent > size ? extent - size : 0;
}

// Loads two squares side by side, and exchanges blocks to leave one in each register.
template <class T, int kBlocks>
AXFOLD_INLINE void load_pairs(const std::byte* from, const auto& rows, int64_t row,
                              hn::Vec<Strip<T, kBlocks>>& left, hn::Vec<Strip<T, kBlocks>>& right) {
  const Strip<T, kBlocks> tag;
  const auto load = [&](int block) AXFOLD_LAMBDA {
    return load_blocks<T, 2, 2>(from, rows, row + block * kSide<T>);
  };
  if constexpr (kBlocks == 2) {
    const auto upper = load(0);
    const auto lower = load(1);
    left = hn::ConcatLowerLower(tag, lower, upper);
    right = hn::ConcatUpperUpper(tag, lower, upper);
  } else {
    const hn::Repartition<uint64_t, Strip<T, kBlocks>> words;
    const auto a = hn::BitCast(words, hn::Combine(tag, load(1), load(0)));
    const auto b = hn::BitCast(words, hn::Combine(tag, load(3), load(2)));
    // One instruction each, where Highway's block operations take two.
    using Words = hn::Vec<decltype(words)>;
    left = hn::BitCast(tag, Words{__builtin_shufflevector(a.raw, b.raw, 0, 1, 4, 5, 8, 9, 12, 13)});
    right =
        hn::BitCast(tag, Words{__builtin_shufflevector(a.raw, b.raw, 2, 3, 6, 7, 10, 11, 14, 15)});
  }
}

// A tile is kBlocks squares high, and one or two wide. Each square has yet to be shuffled.
template <class T, int kBlocks, int kWide>
AXFOLD_INLINE void load_tile(const std::byte* from, auto from_rows,
                             hn::Vec<Strip<T, kBlocks>> (&tile)[kWide][kSide<T>]) {
#pragma GCC unroll 16
  for (int k = 0; k < kSide<T>; ++k) {
    const auto rows = from_rows.starting_at(k > 0, from);
    if constexpr (kWide == 1) {
      tile[0][k] = load_blocks<T, kBlocks, 1>(from, rows, 0);
    } else {
      load_pairs<T, kBlocks>(from, rows, 0, tile[0][k], tile[1][k]);
    }
    from_rows = rows;
  }
}

template <class T, int kBlocks, int kWide>
AXFOLD_INLINE void transpose_tile(const std::byte* from, std::byte* to, auto from_rows,
                                  auto to_rows) {
  const Strip<T, kBlocks> tag;
  hn::Vec<Strip<T, kBlocks>> tile[kWide][kSide<T>];
  load_tile<T, kBlocks, kWide>(from, from_rows, tile);
#pragma GCC unroll 2
  for (int b = 0; b < kWide; ++b) {
    shuffle<T, kBlocks>(tile[b]);
#pragma GCC unroll 16
    for (int k = 0; k < kSide<T>; ++k) {
      if (kWide == 1 && k > 1 && k >= to_rows.count) break;
      to_rows = to_rows.starting_at(b + k > 0, to);
      hn::StoreU(tile[b][k], tag, reinterpret_cast<T*>(to + to_rows(0)));
    }
  }
}

}  // namespace axfold::cpu::AXFOLD_TARGET
