// Moves the chosen lanes of a vector to its front.
//
// Only AVX-512 has an instruction for it. Elsewhere Highway has a table, but GCC copies that of
// version 1.0 to the stack on each use, so this has its own.
#pragma once

#include "cpu/kernels/select/vectors.h"

namespace axfold::cpu::AXFOLD_TARGET {

inline constexpr bool kCompresses = kVectorBytes == 64;

// For each mask of four-byte words, those that it chooses and then the others.
struct WordOrders {
  static constexpr int kWords = kCompresses ? 1 : kWidth<int32_t>;
  uint8_t orders[1 << kWords][kWords] = {};

  consteval WordOrders() {
    for (int mask = 0; mask < 1 << kWords; ++mask) {
      int next = 0;
      for (const int chosen : {1, 0}) {
        for (uint8_t word = 0; word < kWords; ++word) {
          if ((mask >> word & 1) == chosen) orders[mask][next++] = word;
        }
      }
    }
  }
};
inline constexpr WordOrders kWordOrders;

template <class Key>
struct Compressed {
  Keys<Key> keys;
  int64_t count;
};

// With kKeepsOthers, the other lanes follow, in some order.
template <bool kKeepsOthers, class Key, int N>
AXFOLD_INLINE Compressed<Key> compressed(Lanes<Key, N> keys, Mask<Key, N> where) {
  using Words = Lanes<int32_t, N * sizeof(Key) / 4>;
  constexpr auto kTag = Words::kTag;
  const auto words = hn::BitCast(kTag, keys.part[0]);
  const typename Words::Where chosen(FromParts(), [&]() AXFOLD_LAMBDA {
    if constexpr (sizeof(Key) == 4) {
      return where.part[0];
    } else {
      return hn::MaskFromVec(hn::BitCast(kTag, all_bits_where(where).part[0]));
    }
  }());
  const uint64_t mask = bits_of(chosen);
  const int64_t count = __builtin_popcountll(mask);
  auto moved = words;
  if constexpr (kCompresses) {
    moved = hn::Compress(words, chosen.part[0]);
    if constexpr (kKeepsOthers) {
      const auto others = hn::BitCast(keys.kTag, hn::Compress(words, (~chosen).part[0]));
      moved = hn::IfThenElse(hn::FirstN(kTag, count), moved,
                             hn::BitCast(kTag, hn::Reverse(keys.kTag, others)));
    }
  } else {
    const auto order = hn::LoadU(hn::FixedTag<uint8_t, Words::kLanes>(), kWordOrders.orders[mask]);
    moved = hn::TableLookupLanes(words, hn::IndicesFromVec(kTag, hn::PromoteTo(kTag, order)));
  }
  return {Keys<Key>(FromParts(), hn::BitCast(keys.kTag, moved)), count >> (sizeof(Key) / 8)};
}

}  // namespace axfold::cpu::AXFOLD_TARGET
