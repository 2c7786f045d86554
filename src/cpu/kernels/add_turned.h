// The kernel for short rows whose terms are only added, on AVX-512.
//
// A group's tree adds neighbours, then neighbouring pairs, then the two fours. Each level can be a
// round of the transpose too, and halves what is left to turn: two groups of 16 rows take 42
// operations this way, and 78 if they are turned first. The bits are the same.
#pragma once

#include "cpu/float_mode.h"
#include "cpu/kernels/fold_turned.h"

namespace axfold::cpu::AXFOLD_TARGET {

template <class R, class V>
concept AddsTurned = std::is_same_v<V, Lanes<float, 16>> &&
    std::is_same_v<typename R::Adder, typename R::Accumulator>;

#if AXFOLD_VECTOR_BYTES == 64

// For 8 rows: the sums of their first groups, and then those of their second.
template <class R, class V>
AXFOLD_INLINE Lanes<double, 16> add_two_groups(const std::byte* row, int64_t stride,
                                               __mmask16 present) {
  const auto next = [&]() AXFOLD_LAMBDA {
    const V elements(FromParts(), hn::Vec512<float>{_mm512_maskz_loadu_ps(present, row)});
    row += stride;
    asm("" : "+r"(row));  // as in StridedRows
    return R::term(elements).part[0].raw;
  };
  const auto add_neighbours = [](const auto& make) AXFOLD_LAMBDA {
    const __m512 a = make();
    const __m512 b = make();
    return _mm512_shuffle_ps(a, b, 0b10001000) + _mm512_shuffle_ps(a, b, 0b11011101);
  };
  const auto pairs = [&]() AXFOLD_LAMBDA { return add_neighbours(next); };
  const __m512 a = add_neighbours(pairs);
  const __m512 b = add_neighbours(pairs);
  const __m512 sums =
      __builtin_shufflevector(a, b, 0, 1, 2, 3, 16, 17, 18, 19, 8, 9, 10, 11, 24, 25, 26, 27) +
      __builtin_shufflevector(a, b, 4, 5, 6, 7, 20, 21, 22, 23, 12, 13, 14, 15, 28, 29, 30, 31);
  return to<double>(Lanes<float, 16>(FromParts(), hn::Vec512<float>{sums}));
}

template <class R, class V>
bool add_turned(const Panel& line, const reducers::Counts& counts, std::byte* results,
                Lookahead& lookahead) {
  using D = Lanes<double, 16>;
  // The zeros that fill a short group would flush a subnormal that has no partner.
  const int64_t most_left =
      (_mm_getcsr() & kFlushesResults) == 0 ? order::kGroup : line.steps.extent;
  const auto fold = [most_left](auto& state, const Panel& panel, int64_t cell,
                                Fetcher& ahead) AXFOLD_LAMBDA {
    const ShortRows<V> rows(panel, cell);
    int64_t step = 0;
#pragma GCC unroll 1
    for (; rows.length - step > most_left; step += 2 * order::kGroup) {
      ahead.fetch(lesser(rows.length - step, 2 * order::kGroup) * kVectorBytes);
      const __mmask16 present = _bzhi_u32(0xffff, rows.length - step);
      const std::byte* const in = rows.first + step * kElementBytes<V>;
      const D upper = add_two_groups<R, V>(in, rows.stride, present);
      const D lower = add_two_groups<R, V>(in + 8 * rows.stride, rows.stride, present);
      state.add(D(FromParts(), upper.part[0], lower.part[0]));
      state.add(D(FromParts(), upper.part[1], lower.part[1]));
    }
    if (step > 0 && !all(is_finite(state.value()))) [[unlikely]] {  // a tree may have overflowed
      ahead.take_back(lesser(step, rows.length) * kVectorBytes);
      state = R::start();
      step = 0;
    }
    fold_short_rows<R>(state, rows, step, ahead);
  };
  return finish_each<R, V>(line, counts, results, lookahead, fold);
}

#else
template <class R, class V>
bool add_turned(const Panel&, const reducers::Counts&, std::byte*, Lookahead&) = delete;
#endif

}  // namespace axfold::cpu::AXFOLD_TARGET
