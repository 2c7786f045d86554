// The kernel that turns short rows in registers, and folds them from there.
#pragma once

#include "cpu/kernels/fold_whole.h"
#include "cpu/kernels/tiles.h"

namespace axfold::cpu::AXFOLD_TARGET {

// kWide squares of a register's worth of rows. Each column becomes a vector.
template <class V, int kWide>
struct TurnedTile {
  using T = typename V::Element;
  static constexpr int kBlocks = kVectorBytes / 16;
  static constexpr int kColumns = kWide * kSide<T>;

  AXFOLD_INLINE TurnedTile(const std::byte* corner, int64_t row_stride) {
    load_tile<T, kBlocks, kWide>(corner, StridedRows{row_stride, 0}, squares);
    shuffle<T, kBlocks>(squares[0]);
    if constexpr (kWide == 2) shuffle<T, kBlocks>(squares[1]);
  }
  AXFOLD_INLINE V operator[](int k) const {
    return V(FromParts(), squares[k / kSide<T>][k % kSide<T>]);
  }
  AXFOLD_INLINE void store(std::byte* to) const {
#pragma GCC unroll 8
    for (int k = 0; k < kColumns; ++k) (*this)[k].store(to + k * kVectorBytes);
  }

  hn::Vec<Strip<T, kBlocks>> squares[kWide][kSide<T>];
};

template <class V>
struct TurnedGroup {
  static constexpr int size = order::kGroup;
  static constexpr bool kIsFull = true;

  // Some rare loop may ask for any element. It must not cost the others their registers.
  AXFOLD_INLINE V operator[](int k) const {
    V element = tile[0];
#pragma GCC unroll 8
    for (int i = 1; i < size; ++i) element = k == i ? tile[i] : element;
    return element;
  }

  TurnedTile<V, 2> tile;
  int64_t first_index;
  int64_t index_stride;
};

// A register's worth of rows.
template <class V>
struct ShortRows {
  const std::byte* first;
  int64_t stride;
  int64_t length;
  int64_t first_index;
  int64_t index_stride;

  AXFOLD_INLINE ShortRows(const Panel& panel, int64_t cell)
      : first(panel.in + cell * panel.row_stride),
        stride(panel.row_stride),
        length(panel.steps.extent),
        first_index(panel.first_index),
        index_stride(panel.steps.to) {}

  template <int kWide>
  AXFOLD_INLINE TurnedTile<V, kWide> tile(int64_t step) const {
    return {first + step * kElementBytes<V>, stride};
  }
};

// A group of fewer than 8 goes through memory, as its size varies. Its tiles end with the rows.
template <class R, class V>
AXFOLD_INLINE void fold_last_steps(typename R::State& state, const ShortRows<V>& rows, int size) {
  alignas(kVectorBytes) std::byte steps[order::kGroup * kVectorBytes];
  if (size > 4 && rows.length > order::kGroup) {
    rows.template tile<2>(rows.length - order::kGroup).store(steps);
  } else {
    for (int back = 4;; back = size) {
      rows.template tile<1>(rows.length - back)
          .store(steps + (order::kGroup - back) * kVectorBytes);
      if (back >= size) break;
    }
  }
  const Steps<V> last{steps + (order::kGroup - size) * kVectorBytes, kVectorBytes,
                      rows.first_index + (rows.length - size) * rows.index_stride,
                      rows.index_stride};
  R::fold(state, ShortGroup<V>{last, size});
}

// From `step`, where a group starts.
template <class R, class V>
AXFOLD_INLINE void fold_short_rows(typename R::State& state, const ShortRows<V>& rows, int64_t step,
                                   Fetcher& ahead) {
  static_assert(TurnedTile<V, 2>::kColumns == order::kGroup);
#pragma GCC unroll 1
  for (; step + order::kGroup <= rows.length; step += order::kGroup) {
    ahead.fetch(order::kGroup * kVectorBytes);
    R::fold(state, TurnedGroup<V>{rows.template tile<2>(step),
                                  rows.first_index + step * rows.index_stride, rows.index_stride});
  }
  if (step < rows.length) {
    const int rest = static_cast<uint64_t>(rows.length) % order::kGroup;
    ahead.fetch(rest * kVectorBytes);
    fold_last_steps<R>(state, rows, rest);
  }
}

template <class R, class V>
bool fold_turned(const Panel& line, const reducers::Counts& counts, std::byte* results,
                 Lookahead& lookahead) {
  const auto fold =
      [](auto& state, const Panel& panel, int64_t cell, Fetcher& ahead)
          AXFOLD_LAMBDA { fold_short_rows<R>(state, ShortRows<V>(panel, cell), 0, ahead); };
  return finish_each<R, V>(line, counts, results, lookahead, fold);
}

}  // namespace axfold::cpu::AXFOLD_TARGET
