// Kernels that reorder elements of 1, 2, 4 or 8 bytes.
//
// A register transposes a 16-byte square in each of its 16-byte blocks at once. The blocks are
// filled from rows a square apart, so that each store is a whole register of one output row. Tiles
// two squares wide ran 10 to 25% faster on Zen 4 than those of one square or of four.
#include <cstring>

#include "cpu/kernels/lanes.h"

namespace axfold::cpu::AXFOLD_TARGET {
namespace {

template <class T>
inline constexpr int kSide = 16 / sizeof(T);

template <class T, int kBlocks>
using Strip = hn::FixedTag<T, kBlocks * kSide<T>>;

struct StridedRows {
  int64_t stride;
  int64_t count;
  AXFOLD_INLINE int64_t operator()(int64_t row) const { return row * stride; }
  AXFOLD_INLINE StridedRows starting_at(int64_t row, auto*& base) const {
    base += row * stride;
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
  AXFOLD_INLINE int64_t operator()(int64_t row) const {
    return (row < count ? row : count - 1) * stride;
  }
  AXFOLD_INLINE FewRows starting_at(int64_t /*always 0*/, auto* /*base*/) const { return *this; }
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
  const auto upper = load_blocks<T, kBlocks, 2>(from, rows, row);
  const auto lower = load_blocks<T, kBlocks, 2>(from, rows, row + kSide<T>);
  if constexpr (kBlocks == 2) {
    left = hn::ConcatLowerLower(tag, lower, upper);
    right = hn::ConcatUpperUpper(tag, lower, upper);
  } else {
    const hn::Repartition<uint64_t, Strip<T, kBlocks>> words;
    const auto a = hn::BitCast(words, upper);
    const auto b = hn::BitCast(words, lower);
    // One instruction each, where Highway's block operations take two.
    using Words = hn::Vec<decltype(words)>;
    left = hn::BitCast(tag, Words{__builtin_shufflevector(a.raw, b.raw, 0, 1, 8, 9, 4, 5, 12, 13)});
    right =
        hn::BitCast(tag, Words{__builtin_shufflevector(a.raw, b.raw, 2, 3, 10, 11, 6, 7, 14, 15)});
  }
}

// A tile is kBlocks squares high, and one or two wide.
template <class T, int kBlocks, int kWide>
AXFOLD_INLINE void transpose_tile(const std::byte* from, std::byte* to, const auto& from_rows,
                                  const auto& to_rows) {
  const Strip<T, kBlocks> tag;
  hn::Vec<Strip<T, kBlocks>> tile[kWide][kSide<T>];
#pragma GCC unroll 16
  for (int k = 0; k < kSide<T>; ++k) {
    if constexpr (kWide == 1) {
      tile[0][k] = load_blocks<T, kBlocks, 1>(from, from_rows, k);
    } else {
      load_pairs<T, kBlocks>(from, from_rows, k, tile[0][k], tile[1][k]);
    }
  }
#pragma GCC unroll 2
  for (int b = 0; b < kWide; ++b) {
    shuffle<T, kBlocks>(tile[b]);
#pragma GCC unroll 16
    for (int k = 0; k < kSide<T>; ++k) {
      if (kWide == 1 && k > 1 && k >= to_rows.count) break;
      hn::StoreU(tile[b][k], tag, reinterpret_cast<T*>(to + to_rows(b * kSide<T> + k)));
    }
  }
}

// Covers the output rows from `first` on. Ragged edges get tiles that overlap their neighbours.
template <class T, int kBlocks, int kWide = (kBlocks > 1 ? 2 : 1)>
void transpose_tiles(const std::byte* from, std::byte* to, auto from_rows, auto to_rows,
                     Lookaheads& given, int64_t first = 0) {
  constexpr int kHeight = kBlocks * kSide<T>;
  constexpr int kWidth = kWide * kSide<T>;
  if constexpr (kBlocks > 1) {
    if (from_rows.count < kHeight) {
      return transpose_tiles<T, kBlocks / 2, 1>(from, to, from_rows, to_rows, given, first);
    }
  }
  for (int64_t next_column = first; next_column < to_rows.count; next_column += kWidth) {
    if constexpr (kWide > 1) {
      if (next_column + kWidth > to_rows.count) {
        return transpose_tiles<T, kBlocks, 1>(from, to, from_rows, to_rows, given, next_column);
      }
    }
    Borrowed ahead(given);
    const int64_t column = clamped(next_column, kWidth, to_rows.count);
    for (int64_t next_row = 0; next_row < from_rows.count; next_row += kHeight) {
      const int64_t row = clamped(next_row, kHeight, from_rows.count);
      const std::byte* source = from + column * int64_t{sizeof(T)};
      std::byte* target = to + row * int64_t{sizeof(T)};
      const auto source_rows = from_rows.starting_at(row, source);
      const auto target_rows = to_rows.starting_at(column, target);
      ahead.fetch(kHeight * kWidth * sizeof(T));
      transpose_tile<T, kBlocks, kWide>(source, target, source_rows, target_rows);
    }
  }
}

// For output rows of a square or two. The blocks of a register lie side by side in the source, and
// go to rows of their own, first to last.
template <class T>
void transpose_to_short_rows(const std::byte* from, std::byte* to, Axis along, Axis across,
                             Lookaheads& given) {
  constexpr int kBlocks = kVectorBytes / 16;
  constexpr int kBytes = sizeof(T);
  Borrowed ahead(given);
  const FewRows rows{along.from, along.extent};
  for (int64_t next_column = 0; next_column < across.extent; next_column += kBlocks * kSide<T>) {
    const int64_t column = clamped(next_column, kBlocks * kSide<T>, across.extent);
    ahead.fetch(along.extent * kVectorBytes);
    for (int64_t next_row = 0; next_row < along.extent; next_row += kSide<T>) {
      const int64_t row = clamped(next_row, kSide<T>, along.extent);
      hn::Vec<Strip<T, kBlocks>> tile[kSide<T>];
#pragma GCC unroll 16
      for (int k = 0; k < kSide<T>; ++k)
        tile[k] = load_blocks<T, kBlocks, kBlocks>(from + column * kBytes, rows, row + k);
      shuffle<T, kBlocks>(tile);
      std::byte* target = to + column * across.to + row * kBytes;
#pragma GCC unroll 4
      for (int block = 0; block < kBlocks; ++block) {
#pragma GCC unroll 16
        for (int k = 0; k < kSide<T>; ++k, target += across.to)
          store_block<T, kBlocks>(tile[k], block, target);
      }
    }
  }
}

template <class T>
void transpose(const std::byte* from, std::byte* to, Axis along, Axis across, Lookaheads& ahead) {
  if (along.extent < 2 * kSide<T> && across.extent * int64_t{sizeof(T)} >= kVectorBytes) {
    return transpose_to_short_rows<T>(from, to, along, across, ahead);
  }
  const StridedRows to_rows{across.to, across.extent};
  if (along.extent < kSide<T>) {
    return transpose_tiles<T, 1>(from, to, FewRows{along.from, along.extent}, to_rows, ahead);
  }
  transpose_tiles<T, kVectorBytes / 16>(from, to, StridedRows{along.from, along.extent}, to_rows,
                                        ahead);
}

template <class T>
void transpose_rows(const std::byte* from, std::byte* to, RowTable from_rows, RowTable to_rows,
                    Lookaheads& ahead) {
  transpose_tiles<T, kVectorBytes / 16>(from, to, ListedRows{from_rows.offsets, from_rows.count},
                                        ListedRows{to_rows.offsets, to_rows.count}, ahead);
}

// A line is put together before any of it is streamed: write-combining buffers are few.
template <class T>
void stream_rows(const std::byte* from, std::byte* to, RowTable from_rows, Axis across,
                 Lookaheads& given) {
  using Bytes = Lanes<uint8_t, kVectorBytes>;
  constexpr int kBlocks = kVectorBytes / 16;
  constexpr int kWide = kBlocks > 1 ? 2 : 1;
  constexpr int kWidth = kWide * kSide<T>;
  constexpr int kBytes = sizeof(T);
  Borrowed ahead(given.from);
  alignas(kLine) std::byte lines[kWidth * kLine];
  for (int64_t row = 0; row < from_rows.count; row += kLine / kBytes) {
    for (int64_t next = 0; next < across.extent; next += kWidth) {
      const int64_t column = clamped(next, kWidth, across.extent);
      ahead.fetch(sizeof lines);
      for (int i = 0; i < kLine; i += kVectorBytes) {
        transpose_tile<T, kBlocks, kWide>(from + column * kBytes, lines + i,
                                          ListedRows{from_rows.offsets + row + i / kBytes, 0},
                                          StridedRows{kLine, kWidth});
      }
      std::byte* target = to + column * across.to + row * kBytes;
#pragma GCC unroll 8
      for (int k = 0; k < kWidth; ++k, target += across.to) {
        for (int i = 0; i < kLine; i += kVectorBytes)
          Bytes::load(lines + k * kLine + i).stream(target + i);
      }
    }
  }
}

template <class T>
void deinterleave(const std::byte* from, std::byte* to, Axis along, Axis across,
                  Lookaheads& given) {
  Borrowed ahead(given);
  constexpr int kLanes = kVectorBytes / sizeof(T);
  const hn::FixedTag<T, kLanes> tag;
  const auto run = [&]<int kChannels>() AXFOLD_LAMBDA {
    for (int64_t next = 0; next < along.extent; next += kLanes) {
      const int64_t i = clamped(next, kLanes, along.extent);
      const T* const source = reinterpret_cast<const T*>(from) + i * kChannels;
      ahead.fetch(kChannels * kVectorBytes);
      hn::Vec<decltype(tag)> v[4];
      if constexpr (kChannels == 2) hn::LoadInterleaved2(tag, source, v[0], v[1]);
      if constexpr (kChannels == 3) hn::LoadInterleaved3(tag, source, v[0], v[1], v[2]);
      if constexpr (kChannels == 4) hn::LoadInterleaved4(tag, source, v[0], v[1], v[2], v[3]);
#pragma GCC unroll 4
      for (int k = 0; k < kChannels; ++k) {
        hn::StoreU(v[k], tag, reinterpret_cast<T*>(to + k * across.to) + i);
      }
    }
  };
  if (across.extent == 2) return run.template operator()<2>();
  if (across.extent == 3) return run.template operator()<3>();
  run.template operator()<4>();
}

template <class T>
void interleave(const std::byte* from, std::byte* to, Axis along, Axis across, Lookaheads& given) {
  Borrowed ahead(given);
  constexpr int kLanes = kVectorBytes / sizeof(T);
  const hn::FixedTag<T, kLanes> tag;
  for (int64_t next = 0; next < across.extent; next += kLanes) {
    const int64_t i = clamped(next, kLanes, across.extent);
    T* const target = reinterpret_cast<T*>(to) + i * along.extent;
    const auto v = [&](int k) AXFOLD_LAMBDA {
      return hn::LoadU(tag, reinterpret_cast<const T*>(from + k * along.from) + i);
    };
    ahead.fetch(along.extent * kVectorBytes);
    if (along.extent == 2) {
      hn::StoreInterleaved2(v(0), v(1), tag, target);
    } else if (along.extent == 3) {
      hn::StoreInterleaved3(v(0), v(1), v(2), tag, target);
    } else {
      hn::StoreInterleaved4(v(0), v(1), v(2), v(3), tag, target);
    }
  }
}

// Repeats each source element across a row of at least 16 bytes.
template <class T, int kBytes = kVectorBytes>
void fill(const std::byte* from, std::byte* to, Axis rows, int64_t width) {
  const int64_t last = width * int64_t{sizeof(T)} - kBytes;
  if constexpr (kBytes > 16) {
    if (last < 0) return fill<T, kBytes / 2>(from, to, rows, width);
  }
  for (int64_t row = 0; row < rows.extent; ++row) {
    T value;
    std::memcpy(&value, from + row * rows.from, sizeof value);
    const Lanes<T, kBytes / sizeof(T)> lanes = value;
    std::byte* const target = to + row * rows.to;
    const auto skew =
        static_cast<int64_t>(reinterpret_cast<uintptr_t>(target) % kBytes / sizeof(T) * sizeof(T));
    lanes.store(target);
    for (int64_t i = kBytes - skew; i < last; i += kBytes) lanes.store(target + i);
    lanes.store(target + last);
  }
}

template <class T>
void swap_bytes(std::byte* data, int64_t count) {
  for (int64_t i = 0; i < count; ++i) {
    T value;
    std::memcpy(&value, data + i * int64_t{sizeof value}, sizeof value);
    if constexpr (sizeof value == 2) value = __builtin_bswap16(value);
    if constexpr (sizeof value == 4) value = __builtin_bswap32(value);
    if constexpr (sizeof value == 8) value = __builtin_bswap64(value);
    std::memcpy(data + i * int64_t{sizeof value}, &value, sizeof value);
  }
}

template <class T>
constexpr MoveKernels kMoves = {transpose<T>,  transpose_rows<T>, stream_rows<T>, deinterleave<T>,
                                interleave<T>, fill<T>,           swap_bytes<T>};

}  // namespace

const MoveKernels* find_moves(int64_t element_bytes) {
  switch (element_bytes) {
    case 1:
      return &kMoves<uint8_t>;
    case 2:
      return &kMoves<uint16_t>;
    case 4:
      return &kMoves<uint32_t>;
    case 8:
      return &kMoves<uint64_t>;
    default:
      return nullptr;
  }
}

}  // namespace axfold::cpu::AXFOLD_TARGET
