// Vectors of keys.
#pragma once

#include <utility>

#include "cpu/kernels/fetcher.h"
#include "cpu/kernels/lanes.h"
#include "cpu/select_kernels.h"

namespace axfold::cpu::AXFOLD_TARGET {

using reducers::kHighest;
using reducers::kLowest;

template <class Key>
inline constexpr int kWidth = kVectorBytes / sizeof(Key);
template <class Key>
using Keys = Lanes<Key, kWidth<Key>>;
template <class Key>
using KeyMask = Mask<Key, kWidth<Key>>;

template <class Key>
using FloatOf = std::conditional_t<sizeof(Key) == 8, double, float>;

template <class Key>
AXFOLD_INLINE Keys<Key> load(const Key* at) {
  return Keys<Key>::load(reinterpret_cast<const std::byte*>(at));
}

template <class Key>
AXFOLD_INLINE void store(Keys<Key> keys, Key* at) {
  keys.store(reinterpret_cast<std::byte*>(at));
}

template <class Key>
AXFOLD_INLINE Keys<Key> lane_numbers() {
  return Keys<Key>(FromParts(), hn::Iota(Keys<Key>::kTag, 0));
}

// The lanes from `count` on, which may be out of range, get the highest key.
template <class Key>
AXFOLD_INLINE Keys<Key> load_first(const Key* at, int64_t count) {
  return select(lane_numbers<Key>() < static_cast<Key>(count), load(at), kHighest<Key>);
}

template <class T, int N>
AXFOLD_INLINE Lanes<T, N> all_bits_where(Mask<T, N> where) {
  return Lanes<T, N>(FromParts(), hn::VecFromMask(Lanes<T, N>::kTag, where.part[0]));
}

// Adds 1 in those lanes: one instruction, whether masks are vectors or registers of their own.
template <class T, int N>
AXFOLD_INLINE void tally(Lanes<T, N>& counts, Mask<T, N> where) {
  counts = kVectorBytes == 64 ? select(where, counts + 1, counts) : counts - all_bits_where(where);
}

template <class T, int N>
AXFOLD_INLINE int64_t total_of(Lanes<T, N> a) {
  return hn::GetLane(hn::SumOfLanes(a.kTag, a.part[0]));
}

// A bit for each lane.
template <class T, int N>
AXFOLD_INLINE uint64_t bits_of(Mask<T, N> where) {
  uint64_t lanes = 0;
  hn::StoreMaskBits(where.kTag, where.part[0], reinterpret_cast<uint8_t*>(&lanes));
  return lanes;
}

// Calls visit(each of 0 to kCount - 1, as a constant).
template <int kCount>
AXFOLD_INLINE void unrolled(const auto& visit) {
  [&]<int... kIndex>(std::integer_sequence<int, kIndex...>) AXFOLD_LAMBDA {
    (visit(std::integral_constant<int, kIndex>()), ...);
  }
  (std::make_integer_sequence<int, kCount>());
}

// An array that stays in registers, as long as its indices are constants.
template <class Key, int kCount>
struct Held {
  AXFOLD_INLINE Keys<Key> operator[](int i) const { return Keys<Key>(FromParts(), parts[i]); }
  AXFOLD_INLINE void set(int i, Keys<Key> keys) { parts[i] = keys.part[0]; }
  AXFOLD_INLINE void order(int low, int high) {
    const Keys<Key> a = (*this)[low];
    const Keys<Key> b = (*this)[high];
    set(low, min(a, b));
    set(high, max(a, b));
  }

  hn::Vec<PartTag<Key, kWidth<Key>>> parts[kCount];
};

}  // namespace axfold::cpu::AXFOLD_TARGET
