// Comparisons of floats as floats, which Highway 1.0 lacks. reducers/best.h says what they are for.
#pragma once

#include <concepts>

#include "cpu/kernels/lanes.h"

namespace axfold::cpu::AXFOLD_TARGET {

// There is one lane, or a register is full.
template <class T, int N>
AXFOLD_INLINE auto ordered(hn::Vec<PartTag<T, N>> a, hn::Vec<PartTag<T, N>> b) {
  using Where = hn::Mask<PartTag<T, N>>;
#if AXFOLD_VECTOR_BYTES == 64
  if constexpr (N == 1 && sizeof(T) == 4) return Where{_mm_cmp_ss_mask(a.raw, b.raw, _CMP_ORD_Q)};
  if constexpr (N == 1 && sizeof(T) == 8) return Where{_mm_cmp_sd_mask(a.raw, b.raw, _CMP_ORD_Q)};
  if constexpr (N == 16) return Where{_mm512_cmp_ps_mask(a.raw, b.raw, _CMP_ORD_Q)};
  if constexpr (N == 8) return Where{_mm512_cmp_pd_mask(a.raw, b.raw, _CMP_ORD_Q)};
#elif AXFOLD_VECTOR_BYTES == 32
  if constexpr (N == 1 && sizeof(T) == 4) return Where{_mm_cmpord_ps(a.raw, b.raw)};
  if constexpr (N == 1 && sizeof(T) == 8) return Where{_mm_cmpord_pd(a.raw, b.raw)};
  if constexpr (N == 8) return Where{_mm256_cmp_ps(a.raw, b.raw, _CMP_ORD_Q)};
  if constexpr (N == 4) return Where{_mm256_cmp_pd(a.raw, b.raw, _CMP_ORD_Q)};
#else
  return Where(hn::And(hn::Eq(a, a), hn::Eq(b, b)));
#endif
}

template <bool kGreater, class T, int N>
AXFOLD_INLINE auto signed_extreme(hn::Vec<PartTag<T, N>> a, hn::Vec<PartTag<T, N>> b) {
  using Vector = decltype(a);
#if AXFOLD_VECTOR_BYTES == 64
  constexpr int kWay = kGreater ? 0b0101 : 0b0100;
  if constexpr (N == 1 && sizeof(T) == 4) return Vector{_mm_range_ps(a.raw, b.raw, kWay)};
  if constexpr (N == 1 && sizeof(T) == 8) return Vector{_mm_range_pd(a.raw, b.raw, kWay)};
  if constexpr (N == 16) return Vector{_mm512_range_ps(a.raw, b.raw, kWay)};
  if constexpr (N == 8) return Vector{_mm512_range_pd(a.raw, b.raw, kWay)};
#else  // of two zeros, x86 picks the second
  return Vector(kGreater ? hn::And(hn::Max(a, b), hn::Max(b, a))
                         : hn::Or(hn::Min(a, b), hn::Min(b, a)));
#endif
}

template <std::floating_point T, int N>
AXFOLD_INLINE Mask<T, N> are_numbers(Lanes<T, N> a, Lanes<T, N> b) {
  return Mask<T, N>(FromParts(), ordered<T, N>(a.part[0], b.part[0]));
}

// max() or min(), with -0 below +0.
template <bool kGreater, std::floating_point T, int N>
AXFOLD_INLINE Lanes<T, N> extreme_with_sign(Lanes<T, N> a, Lanes<T, N> b) {
  return Lanes<T, N>(FromParts(), signed_extreme<kGreater, T, N>(a.part[0], b.part[0]));
}

// The same lanes, to choose between values of another type of that size.
template <class To, class T, int N>
AXFOLD_INLINE Mask<To, N> mask_for(Mask<T, N> where) {
  return Mask<To, N>(FromParts(), hn::RebindMask(Mask<To, N>::kTag, where.part[0]));
}

}  // namespace axfold::cpu::AXFOLD_TARGET
