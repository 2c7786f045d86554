// Kernels that reorder elements of 1, 2, 4 or 8 bytes.
#include <cstring>

#include "cpu/kernels/channels.h"
#include "cpu/kernels/entries.h"
#include "cpu/kernels/fetcher.h"
#include "cpu/kernels/tiles.h"

namespace axfold::cpu::AXFOLD_TARGET {
namespace {

// Runs a few tiles ahead of a kernel that goes down one band of columns after another, and fetches
// the lines that it will write. Tiles scatter their stores, each of which would wait for its line.
template <class Rows>
class StoresAhead {
 public:
  AXFOLD_INLINE StoresAhead(const std::byte* to, Rows rows, int64_t row_bytes, int64_t band,
                            bool is_on)
      : to_(to), rows_(rows), row_bytes_(row_bytes), band_(band), column_(is_on ? 0 : rows.count) {
    for (int i = 0; i < 3; ++i) fetch_lines();
  }

  // Keeps ahead of a kernel that has written `bytes` more of each row, or has finished them.
  AXFOLD_INLINE void advance(int64_t bytes, bool has_finished) {
    due_ += has_finished ? bytes + kLine : bytes;
    for (; due_ >= kLine; due_ -= kLine) fetch_lines();
    if (has_finished) due_ = 0;
  }

 private:
  AXFOLD_INLINE void fetch_lines() {
    if (column_ >= rows_.count) return;
    const int64_t end = column_ + band_ < rows_.count ? column_ + band_ : rows_.count;
    const int64_t offset = offset_ < row_bytes_ ? offset_ : row_bytes_ - 1;
#pragma GCC unroll 4
    for (int64_t k = column_; k < end; ++k) fetch_into_l1(to_, rows_(k) + offset);
    offset_ += kLine;
    if (offset_ <= row_bytes_) return;
    offset_ = 0;
    column_ = end;
  }

  const std::byte* to_;
  Rows rows_;
  int64_t row_bytes_;
  int64_t band_;
  int64_t column_;
  int64_t offset_ = 0;
  int64_t due_ = 0;
};

// The bytes by which rows begin after a cache line, if they all lie alike and are long enough to be
// worth one more tile. Rows that share their sets of L1 push out the lines that are half written.
AXFOLD_INLINE int64_t skew_of(const std::byte* first, const auto& rows, int64_t row_bytes) {
  if constexpr (requires { rows.stride; }) {
    if (rows.stride % kLine == 0 && row_bytes >= 4 * kLine) {
      return static_cast<int64_t>(reinterpret_cast<uintptr_t>(first) % kLine);
    }
  }
  return 0;
}

// Goes down a cache line's width of the source at a time. Ragged edges get tiles that overlap their
// neighbours, and so does the top, if that aligns the stores of the others.
template <class T, int kBlocks, int kWide = kWidestTile<T, kBlocks>>
void transpose_tiles(const std::byte* from, std::byte* to, auto from_rows, auto to_rows,
                     MoveAhead& given) {
  constexpr int kBytes = sizeof(T);
  constexpr int kHeight = kBlocks * kSide<T>;
  constexpr int kWidth = kWide * kSide<T>;
  constexpr int kBand = kLine / kBytes;
  if constexpr (kBlocks > 1) {
    if (from_rows.count < kHeight) {
      return transpose_tiles<T, kBlocks / 2, 1>(from, to, from_rows, to_rows, given);
    }
  }
  if constexpr (kWide > 1) {
    if (to_rows.count < 2 * kWidth && to_rows.count != kWidth) {
      return transpose_tiles<T, kBlocks, 1>(from, to, from_rows, to_rows, given);
    }
  }
  Fetcher ahead(given.source);
  StoresAhead stores(to, to_rows, from_rows.count * kBytes, kBand, given.fetches_destination);
  const int64_t skew = skew_of(to, to_rows, from_rows.count * kBytes) / kBytes % kHeight;
  for (int64_t band = 0; band < to_rows.count; band += kBand) {
    const int64_t end = band + kBand < to_rows.count ? band + kBand : to_rows.count;
    for (int64_t next_row = -skew; next_row < from_rows.count; next_row += kHeight) {
      const int64_t row = next_row < 0 ? 0 : clamped(next_row, kHeight, from_rows.count);
      const int64_t new_bytes = (kHeight - (next_row < 0 ? skew : next_row - row)) * kBytes;
      ahead.fetch((end - band) * new_bytes);
      stores.advance(new_bytes, next_row + kHeight >= from_rows.count);
#pragma GCC unroll 1
      for (int64_t next_column = band; next_column < end; next_column += kWidth) {
        const int64_t column = clamped(next_column, kWidth, to_rows.count);
        const std::byte* source = from + column * kBytes;
        std::byte* target = to + row * kBytes;
        const auto source_rows = from_rows.starting_at(row, source);
        const auto target_rows = to_rows.starting_at(column, target);
        transpose_tile<T, kBlocks, kWide>(source, target, source_rows, target_rows);
      }
    }
  }
}

// The first 12 bytes of each block, end to end, and no more.
template <int kBlocks>
AXFOLD_INLINE void store_three_quarters(hn::Vec<Strip<uint32_t, kBlocks>> blocks, std::byte* to) {
  constexpr uint32_t kWords[16] = {0, 1, 2, 4, 5, 6, 8, 9, 10, 12, 13, 14};
  constexpr int kHalf = 8 * kBlocks;
  const Strip<uint32_t, kBlocks> tag;
  const auto pick = [&](int first) AXFOLD_LAMBDA {
    alignas(kVectorBytes) uint32_t words[4 * kBlocks] = {};
    for (int i = 0; i < 2 * kBlocks; ++i) words[i] = kWords[first + i];
    const auto picked = hn::TableLookupLanes(blocks, hn::SetTableIndices(tag, words));
    return Lanes<uint32_t, kHalf / 4>(FromParts(), hn::LowerHalf(picked));
  };
  pick(0).store(to);
  pick(kBlocks).store(to + kHalf / 2);
}

// Each element, three quarters of a T, is padded on the way in and packed again on the way out.
template <class T>
void transpose_padded(const std::byte* from, std::byte* to, Axis along, Axis across,
                      MoveAhead& given) {
  constexpr int kBlocks = kVectorBytes / 16;
  constexpr int kHeight = kBlocks * kSide<T>;
  constexpr int kBytes = sizeof(T) * 3 / 4;
  constexpr int kBand = 16;
  // The bytes that a load takes before its elements, or at a row's start, after them.
  constexpr int kSpare = 4;
  alignas(16) uint8_t pads[16];
  alignas(16) uint8_t packs[16];
  for (int i = 0; i < 16; ++i) {
    pads[i] = i / sizeof(T) * kBytes + i % sizeof(T) % kBytes;
    packs[i] = (i / kBytes * sizeof(T) + i % kBytes) & 15;
  }
  const Strip<uint8_t, kBlocks> tag;
  const auto first_pad = hn::LoadDup128(tag, pads);
  const auto later_pad = hn::Add(first_pad, hn::Set(tag, kSpare));
  const auto pack = hn::LoadDup128(tag, packs);
  const StridedRows rows{along.from, 0};

  Fetcher ahead(given.source);
  StoresAhead stores(to, StridedRows{across.to, across.extent}, along.extent * kBytes, kBand,
                     given.fetches_destination);
  for (int64_t band = 0; band < across.extent; band += kBand) {
    const int64_t end = band + kBand < across.extent ? band + kBand : across.extent;
    for (int64_t next_row = 0; next_row < along.extent; next_row += kHeight) {
      const int64_t row = clamped(next_row, kHeight, along.extent);
      const int64_t new_bytes = (kHeight - (next_row - row)) * kBytes;
      ahead.fetch((end - band) * new_bytes);
      stores.advance(new_bytes, next_row + kHeight >= along.extent);
      for (int64_t next_column = band; next_column < end; next_column += kSide<T>) {
        const int64_t column = clamped(next_column, kSide<T>, across.extent);
        const auto pad = column == 0 ? first_pad : later_pad;
        const std::byte* source =
            from + row * along.from + column * kBytes - (column == 0 ? 0 : kSpare);
        hn::Vec<Strip<T, kBlocks>> tile[kSide<T>];
#pragma GCC unroll 4
        for (int k = 0; k < kSide<T>; ++k) {
          rows.starting_at(k > 0, source);
          const auto loaded = hn::BitCast(tag, load_blocks<T, kBlocks, 1>(source, rows, 0));
          tile[k] = hn::BitCast(Strip<T, kBlocks>(), hn::TableLookupBytes(loaded, pad));
        }
        shuffle<T, kBlocks>(tile);
        std::byte* target = to + column * across.to + row * kBytes;
#pragma GCC unroll 4
        for (int k = 0; k < kSide<T>; ++k, target += across.to) {
          const auto packed = hn::TableLookupBytes(hn::BitCast(tag, tile[k]), pack);
          store_three_quarters<kBlocks>(hn::BitCast(Strip<uint32_t, kBlocks>(), packed), target);
        }
      }
    }
  }
}

// For output rows of a square or two. The blocks of a register lie side by side in the source, and
// go to rows of their own, first to last.
template <class T>
void transpose_to_short_rows(const std::byte* from, std::byte* to, Axis along, Axis across,
                             MoveAhead& given) {
  constexpr int kBlocks = kVectorBytes / 16;
  constexpr int kBytes = sizeof(T);
  Fetcher ahead(given.source);
  const FewRows rows{along.from, along.extent};
  for (int64_t next_column = 0; next_column < across.extent; next_column += kBlocks * kSide<T>) {
    const int64_t column = clamped(next_column, kBlocks * kSide<T>, across.extent);
    ahead.fetch(along.extent * kVectorBytes);
    if (given.fetches_destination) {
      const int64_t spacing = across.to < kLine ? kLine : across.to;
      for (int64_t i = 0; i < kBlocks * kSide<T> * across.to; i += spacing) {
        fetch_into_l1(to + column * across.to, 2 * kBlocks * kSide<T> * across.to + i);
      }
    }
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
void transpose(const std::byte* from, std::byte* to, Axis along, Axis across, MoveAhead& ahead) {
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

// Takes a register's worth of rows at a time, from end to end, so the source is read in order.
template <class T>
void turn(const std::byte* from, std::byte* to, Axis along, Axis across, MoveAhead& given) {
  constexpr int kBlocks = kVectorBytes / 16;
  constexpr int kWide = kWidestTile<T, kBlocks>;
  constexpr int kBytes = sizeof(T);
  Fetcher ahead(given.source);
  const StridedRows from_rows{along.from, 0};
  const StridedRows to_rows{across.to, kSide<T>};
  for (int64_t next = 0; next < along.extent; next += kBlocks * kSide<T>) {
    const int64_t row = clamped(next, kBlocks * kSide<T>, along.extent);
    const std::byte* const source = from + row * along.from;
    std::byte* const target = to + row * kBytes;
    int64_t column = 0;
    for (; kWide > 1 && column + kWide * kSide<T> <= across.extent; column += kWide * kSide<T>) {
      ahead.fetch(kWide * kSide<T> * kVectorBytes);
      transpose_tile<T, kBlocks, kWide>(source + column * kBytes, target + column * across.to,
                                        from_rows, to_rows);
    }
    ahead.fetch((across.extent - column) * kVectorBytes);
    for (; column < across.extent; column += kSide<T>) {
      const int64_t first = clamped(column, kSide<T>, across.extent);
      transpose_tile<T, kBlocks, 1>(source + first * kBytes, target + first * across.to, from_rows,
                                    to_rows);
    }
  }
}

template <class T>
void transpose_rows(const std::byte* from, std::byte* to, RowTable from_rows, RowTable to_rows,
                    MoveAhead& ahead) {
  transpose_tiles<T, kVectorBytes / 16>(from, to, ListedRows{from_rows.offsets, from_rows.count},
                                        ListedRows{to_rows.offsets, to_rows.count}, ahead);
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
    for (int64_t i = kBytes - skew; i < last; i += kBytes) {
      fetch_into_l1(target, i + kRunLeadBytes);
      lanes.store(target + i);
    }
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
constexpr MoveKernels kMoves = {transpose<T>,  turn<T>, transpose_rows<T>, deinterleave<T>,
                                interleave<T>, fill<T>, swap_bytes<T>};

}  // namespace

void transpose_triples(const std::byte* from, std::byte* to, Axis along, Axis across,
                       MoveAhead& ahead) {
  (along.to < 4 ? transpose_padded<uint32_t> : transpose_padded<uint64_t>)(from, to, along, across,
                                                                           ahead);
}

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
