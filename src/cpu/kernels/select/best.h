// The kernels of top-k. The best keys are the lowest, and of equal ones the earliest.
#pragma once

#include "cpu/kernels/select/vectors.h"
#include "plan/select_tuning.h"

namespace axfold::cpu::AXFOLD_TARGET {

// Each lane keeps its best so far in order. A new key is compared with all of them at once, and
// those that it beats move down. With kKnown, which is then `k`, they stay in registers.
template <class Key, int kKnown>
void insert_into(const Racks<Key>& given, int64_t k, Key* indices, Lookahead& lookahead) {
  constexpr int kLanes = kWidth<Key>;
  constexpr int kRoom = kKnown > 0 ? kKnown : tuning::kMostInserted;
  const Racks<Key> racks = given;
  const int places = kKnown > 0 ? kKnown : static_cast<int>(k);
  Fetcher ahead(lookahead);
  for (int64_t rack = 0; rack < racks.count; ++rack) {
    const Key* const keys = racks.keys + rack * racks.pitch;
    Held<Key, kRoom> best;
    Held<Key, kRoom> where;
    Keys<Key> index = 0;
    const auto insert = [&](int64_t step, int last, auto is_vacant) AXFOLD_LAMBDA {
      const Keys<Key> key = load(keys + step * kLanes);
      Keys<Key> held = is_vacant ? kHighest<Key> : best[last];
      Keys<Key> held_index = is_vacant ? index : select(key < held, index, where[last]);
#pragma GCC unroll 8
      for (int place = last; place > 0; --place) {
        const Keys<Key> above = best[place - 1];
        const auto beats_above = key < above;
        best.set(place, min(held, max(above, key)));
        where.set(place, select(beats_above, where[place - 1], held_index));
        held = above;
        held_index = select(beats_above, index, where[place - 1]);
      }
      best.set(0, min(held, key));
      where.set(0, held_index);
      index = index + 1;
    };
    if constexpr (kKnown > 0) {
      unrolled<kKnown>([&](auto step) AXFOLD_LAMBDA { insert(step, step, std::true_type()); });
    } else {
      for (int step = 0; step < places; ++step) insert(step, step, std::true_type());
    }
    for (int64_t step = places; step < racks.steps; ++step) {
      ahead.fetch(kVectorBytes);
      insert(step, places - 1, std::false_type());
    }
#pragma GCC unroll 8
    for (int place = 0; place < places; ++place, indices += kLanes) store(where[place], indices);
  }
}

template <class Key>
void insert_best(const Racks<Key>& racks, int64_t k, Key* indices, Lookahead& ahead) {
  constexpr int kMostInRegisters = sizeof(Key) == 4 ? 8 : 0;
  if (k > kMostInRegisters) return insert_into<Key, 0>(racks, k, indices, ahead);
  unrolled<kMostInRegisters>([&](auto i) AXFOLD_LAMBDA {
    if (k == i + 1) insert_into<Key, i + 1>(racks, k, indices, ahead);
  });
}

template <class Key>
int64_t collect(const Key* keys, int64_t count, int64_t first_index, KeyRange<Key> range,
                int64_t enough, Entries<Key>& given, Lookahead& lookahead) {
  using Unsigned = std::make_unsigned_t<Key>;
  constexpr int kLanes = kWidth<Key>;
  constexpr int kRound = 4 * kLanes;
  Fetcher ahead(lookahead);
  Entries<Key> entries = given;
  // Moving the range down to the lowest key leaves it one end to compare with.
  const Unsigned shift = static_cast<Unsigned>(kLowest<Key>) - static_cast<Unsigned>(range.low);
  const auto shifts = Lanes<Unsigned, kLanes>(shift);
  const Keys<Key> high = static_cast<Key>(range.high + shift);
  for (int64_t at = 0; at < count; at += kRound) {
    ahead.fetch(4 * kVectorBytes);
    const auto is_outside = [&](int i) AXFOLD_LAMBDA {
      return bits<Key>(bits<Unsigned>(load(keys + at + i * kLanes)) + shifts) > high;
    };
    if (all((is_outside(0) & is_outside(1)) & (is_outside(2) & is_outside(3)))) continue;
    uint64_t outside = 0;
    unrolled<4>([&](auto i) AXFOLD_LAMBDA { outside |= bits_of(is_outside(i)) << (i * kLanes); });
    const int64_t size = count - at < kRound ? count - at : kRound;
    for (uint64_t inside = ~outside & (~uint64_t{0} >> (64 - size)); inside != 0;
         inside &= inside - 1) {
      const int64_t place = at + __builtin_ctzll(inside);
      entries.keys[entries.count] = keys[place];
      entries.indices[entries.count++] = first_index + place;
      if (entries.count < enough) continue;
      given.count = enough;
      return place + 1;
    }
  }
  given.count = entries.count;
  return count;
}

template <class Key>
void lowest_of_strands(const Key* keys, int64_t count, int64_t strands, Key* lowest) {
  constexpr int kLanes = kWidth<Key>;
  constexpr int kVectors = 16 / kLanes;
  const int64_t whole = count / strands * strands;
  for (int64_t strand = 0; strand < strands; strand += 16) {
    Held<Key, kVectors> held;
    unrolled<kVectors>([&](auto i) AXFOLD_LAMBDA { held.set(i, kHighest<Key>); });
    // Ascending or descending keys are no worse than others only if the last few count too.
    const int64_t end = whole + strand + 16 <= count ? count : whole;
    for (int64_t at = strand; at < end; at += strands) {
      unrolled<kVectors>(
          [&](auto i) AXFOLD_LAMBDA { held.set(i, min(held[i], load(keys + at + i * kLanes))); });
    }
    unrolled<kVectors>([&](auto i) AXFOLD_LAMBDA { store(held[i], lowest + strand + i * kLanes); });
  }
}

template <class Key>
void find_ranks(const Key* keys, int64_t count, Key* ranks) {
  constexpr int kLanes = kWidth<Key>;
  for (int64_t first = 0; first < count; first += kLanes) {
    const Keys<Key> own = load(keys + first);
    const int64_t end = first + kLanes < count ? first + kLanes : count;
    Keys<Key> ahead = 0;
    Keys<Key> behind = 0;
    for (int64_t at = 0; at < first; ++at) tally(behind, own < keys[at]);
    for (int64_t at = first; at < count; ++at) tally(ahead, own > keys[at]);
    for (int64_t at = first; at < end; ++at) {
      tally(ahead, (own == keys[at]) & (lane_numbers<Key>() > static_cast<Key>(at - first)));
    }
    store(ahead - behind + static_cast<Key>(first), ranks + first);
  }
}

}  // namespace axfold::cpu::AXFOLD_TARGET
