// A transpose that writes whole cache lines past the cache, wherever the output's rows begin.
//
// It sweeps across a *swath* of source rows, and turns it into a buffer, a *square* of one cache
// line on each side at a time. The lines of an output row are read from there at that row's own
// offset. If the offsets differ, the swath has a square more than it writes, which is carried over
// to the next.
#include <cstring>

#include "cpu/kernels/entries.h"
#include "cpu/kernels/fetcher.h"
#include "cpu/kernels/tiles.h"

namespace axfold::cpu::AXFOLD_TARGET {
namespace {

// A line is put together before any of it is streamed: write-combining buffers are few.
AXFOLD_INLINE void stream_line(const std::byte* from, std::byte* to) {
#pragma GCC unroll 4
  for (int i = 0; i < kLine; i += kVectorBytes) {
    Lanes<uint8_t, kVectorBytes>::load(from + i).stream(to + i);
  }
}

AXFOLD_INLINE void copy_line(const std::byte* from, std::byte* to) {
#pragma GCC unroll 4
  for (int i = 0; i < kLine; i += kVectorBytes) {
    Lanes<uint8_t, kVectorBytes>::load(from + i).store(to + i);
  }
}

AXFOLD_INLINE int64_t gap_to_line(int64_t address) { return -address & (kLine - 1); }

// Fetches the rows of the next swath, eight at a time and each from end to end.
class NextSwath {
 public:
  AXFOLD_INLINE NextSwath(const std::byte* from, const int64_t* rows, int64_t row_bytes)
      : from_(from), rows_(rows), row_bytes_(row_bytes) {}

  AXFOLD_INLINE void fetch_eight_lines() {
#pragma GCC unroll 8
    for (int i = 0; i < 8; ++i) fetch_into_l2(from_, rows_[i] + offset_ + kLine - 1);
    offset_ += kLine;
    if (offset_ < row_bytes_) return;
    offset_ = 0;
    rows_ += 8;
  }

 private:
  const std::byte* from_;
  const int64_t* rows_;
  int64_t row_bytes_;
  int64_t offset_ = 0;
};

// Narrow tiles come back to each line of the source, by when rows a power of two apart have pushed
// it out of L1. So those of bytes read a copy.
template <class T, int kPitch>
AXFOLD_INLINE void turn_square(const std::byte* from, std::byte* to, const int64_t* offsets) {
  constexpr int kBlocks = kVectorBytes / 16;
  constexpr int kWide = kWidestTile<T, kBlocks>;
  constexpr int kSquare = kLine / sizeof(T);
  const auto turn = [&](const std::byte* source, auto rows) AXFOLD_LAMBDA {
#pragma GCC unroll 1
    for (int row = 0; row < kSquare; row += kBlocks * kSide<T>) {
#pragma GCC unroll 1
      for (int k = 0; k < kSquare; k += kWide * kSide<T>) {
        const std::byte* corner = source + k * sizeof(T);
        const auto tile_rows = rows.starting_at(row, corner);
        transpose_tile<T, kBlocks, kWide>(corner, to + k * kPitch + row * sizeof(T), tile_rows,
                                          StridedRows{kPitch, kSquare});
      }
    }
  };
  if constexpr (sizeof(T) > 1) {
    turn(from, ListedRows{offsets, kSquare});
  } else {
    alignas(kLine) std::byte copy[kSquare * kLine];
#pragma GCC unroll 4
    for (int row = 0; row < kSquare; ++row) copy_line(from + offsets[row], copy + row * kLine);
    turn(copy, StridedRows{kLine, kSquare});
  }
}

#if AXFOLD_VECTOR_BYTES == 64
// The line that starts `gap` bytes into the first of two.
template <class T>
AXFOLD_INLINE auto joined(hn::Vec<Strip<T, 4>> first, hn::Vec<Strip<T, 4>> second, int64_t gap) {
  using Word = std::conditional_t<sizeof(T) == 2, uint16_t, uint32_t>;
  static constexpr auto kPlaces = [] {
    struct {
      Word words[2 * kLine / sizeof(Word)];
    } places{};
    for (Word i = 0; Word & word : places.words) word = i++;
    return places;
  }();
  const __m512i picks = _mm512_loadu_si512(reinterpret_cast<const std::byte*>(&kPlaces) + gap);
  return decltype(first){sizeof(T) == 2 ? _mm512_permutex2var_epi16(first.raw, picks, second.raw)
                                        : _mm512_permutex2var_epi32(first.raw, picks, second.raw)};
}

// Where a register is a whole line, a swath that is clear of the rows' ends needs no buffer.
// `rows` are those of its new squares.
template <class T, int kLines, bool kIsRagged>
void stream_registers(const std::byte* from, std::byte* to, const int64_t* rows,
                      const StreamedMatrix& given) {
  constexpr int kSquare = kLine / sizeof(T);
  const Strip<T, 4> tag;
  const StreamedMatrix matrix = given;
  NextSwath next(from, rows + kLines * kSquare, matrix.columns.count * sizeof(T));
  for (int64_t wanted = 0; wanted < matrix.columns.count; wanted += kSquare) {
    const int64_t column = clamped(wanted, kSquare, matrix.columns.count);
#pragma GCC unroll 2
    for (int half = 0; half < kSquare; half += 2 * kSide<T>) {
      for (int i = 0; matrix.fetches && i < (kLines * kSquare + (half == 0 ? 8 : 0)) / 16; ++i)
        next.fetch_eight_lines();
      hn::Vec<Strip<T, 4>> tiles[kLines][2][kSide<T>];
#pragma GCC unroll 2
      for (int i = 0; i < kLines; ++i) {
        load_tile<T, 4, 2>(from + (column + half) * sizeof(T),
                           ListedRows{rows + i * kSquare, kSquare}, tiles[i]);
        shuffle<T, 4>(tiles[i][0]);
        shuffle<T, 4>(tiles[i][1]);
      }
#pragma GCC unroll 16
      for (int k = 0; k < 2 * kSide<T>; ++k) {
        std::byte* const row = to + matrix.columns.offsets[column + half + k];
        const int64_t gap = kIsRagged ? gap_to_line(reinterpret_cast<int64_t>(row)) : 0;
        T* const carried = reinterpret_cast<T*>(matrix.carried + (wanted + half + k) * kLine);
#pragma GCC unroll 2
        for (int i = 0; i < kLines; ++i) {
          auto line = tiles[i][k / kSide<T>][k % kSide<T>];
          if constexpr (kIsRagged) {
            const auto earlier = hn::LoadU(tag, carried);
            hn::StoreU(line, tag, carried);
            line = joined<T>(earlier, line, gap);
          }
          hn::Stream(line, tag, reinterpret_cast<T*>(row + gap + i * kLine));
        }
      }
    }
  }
}

template <class T>
void stream_directly(const std::byte* from, std::byte* to, const int64_t* rows,
                     const StreamedMatrix& matrix) {
  constexpr int kLines = swath_lines(sizeof(T));
  const int lines = matrix.sweeps_squares_apart ? 1 : kLines;
  const auto sweep =
      matrix.is_ragged
          ? (lines == 1 ? stream_registers<T, 1, true> : stream_registers<T, kLines, true>)
          : (lines == 1 ? stream_registers<T, 1, false> : stream_registers<T, kLines, false>);
  for (int i = 0; i < kLines; i += lines)
    sweep(from, to + i * kLine, rows + i * kLine / sizeof(T), matrix);
}
#endif

template <class T>
void stream_tiles_of(const std::byte* from, std::byte* to, const StreamedMatrix& given) {
  constexpr int kBytes = sizeof(T);
  constexpr int kSquare = kLine / kBytes;
  constexpr int kLines = swath_lines(kBytes);
  constexpr int kPitch = (kLines + 1) * kLine;
  const StreamedMatrix matrix = given;
  const int squares = kLines + (matrix.is_ragged ? 1 : 0);
  alignas(kLine) std::byte buffer[kSquare * kPitch];

  for (int64_t swath = 0; swath < matrix.swaths; ++swath) {
    const int64_t* const rows = matrix.rows + swath * kLines * kSquare;
    const int64_t start = matrix.start + swath * kLines * kLine;
    const int64_t reach = matrix.wraps ? (squares - 1) * kLine + 1 : squares * kLine;
    const bool is_inside = start >= 0 && start + reach <= matrix.row_bytes;
    const bool carries = matrix.is_ragged && swath > 0;
    NextSwath next(from, rows + squares * kSquare, matrix.columns.count * kBytes);
#if AXFOLD_VECTOR_BYTES == 64
    if constexpr (kBytes > 1) {
      if (is_inside && (!matrix.is_ragged || (carries && matrix.gaps_are_elements))) {
        stream_directly<T>(from, to + start, rows + (squares - kLines) * kSquare, matrix);
        continue;
      }
    }
#endif
    for (int64_t wanted = 0; wanted < matrix.columns.count; wanted += kSquare) {
      const int64_t column = clamped(wanted, kSquare, matrix.columns.count);
      const int64_t* const targets = matrix.columns.offsets + column;
      // A line that two rows share must be read before it is written.
      for (int k = 0; !is_inside && !matrix.wraps && k < kSquare; ++k) {
        fetch_into_l1(to + targets[k], start < 0 ? 0 : matrix.row_bytes - 1);
      }
      for (int i = 0; matrix.fetches && i < kLines * kSquare / 8; ++i) next.fetch_eight_lines();
      std::byte* const carried = matrix.carried + wanted * kLine;
#pragma GCC unroll 1
      for (int i = carries ? 1 : 0; i < squares; ++i) {
        turn_square<T, kPitch>(from + column * kBytes, buffer + i * kLine, rows + i * kSquare);
      }
      if (matrix.is_ragged) {
#pragma GCC unroll 4
        for (int k = 0; k < kSquare; ++k) {
          if (carries) copy_line(carried + k * kLine, buffer + k * kPitch);
          copy_line(buffer + k * kPitch + kLines * kLine, carried + k * kLine);
        }
      }
#pragma GCC unroll 1
      for (int k = 0; k < kSquare; ++k) {
        std::byte* const row = to + targets[k];
        const int64_t gap = gap_to_line(reinterpret_cast<int64_t>(row) + start);
        for (int i = 0; i < kLines; ++i) {
          const std::byte* const line = buffer + k * kPitch + gap + i * kLine;
          const int64_t begin = start + gap + i * kLine;
          const int64_t end = matrix.wraps ? begin + 1 : begin + kLine;
          if (is_inside || (begin >= 0 && end <= matrix.row_bytes)) {
            stream_line(line, row + begin);
          } else if (begin < matrix.row_bytes && end > 0) {
            const int64_t first = begin < 0 ? 0 : begin;
            const int64_t count = (end < matrix.row_bytes ? end : matrix.row_bytes) - first;
            std::memcpy(row + first, line + (first - begin), count);
          }
        }
      }
    }
  }
}

}  // namespace

void stream_tiles(const std::byte* from, std::byte* to, const StreamedMatrix& matrix,
                  int64_t bytes) {
  if (bytes == 1) return stream_tiles_of<uint8_t>(from, to, matrix);
  if (bytes == 2) return stream_tiles_of<uint16_t>(from, to, matrix);
  if (bytes == 4) return stream_tiles_of<uint32_t>(from, to, matrix);
  stream_tiles_of<uint64_t>(from, to, matrix);
}

}  // namespace axfold::cpu::AXFOLD_TARGET
