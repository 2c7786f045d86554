// Sorts the lanes of a rack with a network, whose work does not depend on the data.
//
// Runs of up to 16 steps are sorted in registers, by Batcher's merge exchange. Bitonic merges then
// join them, up to four stages to a pass. Every comparator puts the lower key first, so steps past
// the end act as the highest key, and need not exist.
#pragma once

#include <bit>

#include "cpu/kernels/select/vectors.h"

namespace axfold::cpu::AXFOLD_TARGET {

struct Network {
  int size = 0;
  int low[64] = {};
  int high[64] = {};
};

constexpr Network merge_exchange(int steps) {
  Network network;
  const int half = static_cast<int>(std::bit_ceil(static_cast<unsigned>(steps))) / 2;
  for (int bit = half; bit > 0; bit /= 2) {
    const auto add_stage = [&](int distance, int side) {
      for (int i = 0; i + distance < steps; ++i) {
        if ((i & bit) != side) continue;
        network.low[network.size] = i;
        network.high[network.size++] = i + distance;
      }
    };
    add_stage(bit, 0);
    for (int reach = half; reach > bit; reach /= 2) add_stage(reach - bit, bit);
  }
  return network;
}

template <int kSteps>
inline constexpr Network kMergeExchange = merge_exchange(kSteps);

template <class Key, int kSteps>
AXFOLD_INLINE void sort_held(Held<Key, kSteps>& held) {
  unrolled<kMergeExchange<kSteps>.size>([&](auto i) AXFOLD_LAMBDA {
    held.order(kMergeExchange<kSteps>.low[i], kMergeExchange<kSteps>.high[i]);
  });
}

template <class Key, int kSteps>
void sort_runs(Key* keys, int64_t pitch, int64_t runs, Lookahead& lookahead) {
  Fetcher ahead(lookahead);
  for (; runs > 0; --runs, keys += pitch) {
    ahead.fetch(kSteps * kVectorBytes);
    Held<Key, kSteps> held;
    unrolled<kSteps>([&](auto i) AXFOLD_LAMBDA { held.set(i, load(keys + i * kWidth<Key>)); });
    sort_held(held);
    unrolled<kSteps>([&](auto i) AXFOLD_LAMBDA { store(held[i], keys + i * kWidth<Key>); });
  }
}

template <class Key>
void sort_runs_of(int64_t steps, Key* keys, int64_t pitch, int64_t runs, Lookahead& ahead) {
  unrolled<kRackRun - 1>([&](auto i) AXFOLD_LAMBDA {
    if (steps == i + 2) sort_runs<Key, i + 2>(keys, pitch, runs, ahead);
  });
}

// Sorts a bitonic sequence, depth first, which suits a machine with few registers.
template <int kFirst, int kCount>
AXFOLD_INLINE void halve(auto& held) {
  if constexpr (kCount > 1) {
    constexpr int kHalf = kCount / 2;
    unrolled<kHalf>([&](auto i) AXFOLD_LAMBDA { held.order(kFirst + i, kFirst + kHalf + i); });
    halve<kFirst, kHalf>(held);
    halve<kFirst + kHalf, kHalf>(held);
  }
}

// One pass over kParts parts of `part` steps each, of which the first `steps` exist. It leaves each
// part bitonic, and below the next. Before it the whole is bitonic, or if kMirrors, two sorted
// halves.
template <class Key, int kParts, bool kMirrors>
[[gnu::noinline]] static void separate(Key* keys, int64_t part, int64_t steps,
                                       Lookahead& lookahead) {
  constexpr int kHalf = kParts / 2;
  Fetcher ahead(lookahead);
  const int64_t pitch = part * kWidth<Key>;
  const auto compare = [&](int64_t step, auto is_whole) AXFOLD_LAMBDA {
    const int64_t mirrored = kMirrors ? part - 1 - step : step;
    const auto for_each_part = [&](const auto& visit) AXFOLD_LAMBDA {
      unrolled<kParts>([&](auto i) AXFOLD_LAMBDA {
        const int64_t within = i < kHalf ? step : mirrored;
        visit(i, keys + i * pitch + within * kWidth<Key>, is_whole || i * part + within < steps);
      });
    };
    Held<Key, kParts> held;
    for_each_part([&](int i, const Key* at, bool exists)
                      AXFOLD_LAMBDA { held.set(i, exists ? load(at) : kHighest<Key>); });
    unrolled<kHalf>([&](auto i)
                        AXFOLD_LAMBDA { held.order(i, kMirrors ? kParts - 1 - i : kHalf + i); });
    halve<0, kHalf>(held);
    halve<kHalf, kHalf>(held);
    for_each_part([&](int i, Key* at, bool exists) AXFOLD_LAMBDA {
      if (exists) store(held[i], at);
    });
  };
  for (int64_t step = 0; step < part; ++step) {
    ahead.fetch(kParts * kVectorBytes);
    steps >= kParts* part ? compare(step, std::true_type()) : compare(step, std::false_type());
  }
}

template <class Key>
[[gnu::noinline]] static void sort_bitonic_runs(Key* keys, int64_t runs, Lookahead& lookahead) {
  Fetcher ahead(lookahead);
  for (; runs > 0; --runs, keys += kRackRun * kWidth<Key>) {
    ahead.fetch(kRackRun * kVectorBytes);
    Held<Key, kRackRun> held;
    unrolled<kRackRun>([&](auto i) AXFOLD_LAMBDA { held.set(i, load(keys + i * kWidth<Key>)); });
    halve<0, kRackRun>(held);
    unrolled<kRackRun>([&](auto i) AXFOLD_LAMBDA { store(held[i], keys + i * kWidth<Key>); });
  }
}

// Of `size` steps, a power of two above kRackRun. A part with no wanted step is left unsorted.
template <class Key, bool kMirrors>
void merge(Key* keys, int64_t size, int64_t steps, RankRange wanted, Lookahead& ahead) {
  const int stages = __builtin_ctzll(size / kRackRun);
  const int now = kMirrors ? (stages - 1) % 3 + 1 : 3;
  const int64_t part = size >> now;
  if constexpr (kMirrors) {
    if (now == 1) separate<Key, 2, true>(keys, part, steps, ahead);
    if (now == 2) separate<Key, 4, true>(keys, part, steps, ahead);
  }
  if (now == 3) separate<Key, 8, kMirrors>(keys, part, steps, ahead);

  const int64_t begin = wanted.first < 0 ? 0 : wanted.first & -part;
  int64_t end = size < steps ? size : steps;
  if (wanted.last < end) end = wanted.last + 1;
  if (part == kRackRun) {
    return sort_bitonic_runs(keys + begin * kWidth<Key>, (end - begin + part - 1) / kRackRun,
                             ahead);
  }
  for (int64_t at = begin; at < end; at += part) {
    merge<Key, false>(keys + at * kWidth<Key>, part, steps - at,
                      {wanted.first - at, wanted.last - at}, ahead);
  }
}

template <class Key>
void sort_rack(Key* keys, int64_t steps, RankRange wanted, Lookahead& ahead) {
  constexpr int kLanes = kWidth<Key>;
  const int64_t whole = steps & -kRackRun;
  const int64_t padded = (steps + kRackRun - 1) & -kRackRun;
  sort_runs<Key, kRackRun>(keys, kRackRun * kLanes, whole / kRackRun, ahead);
  sort_runs_of(steps - whole, keys + whole * kLanes, 0, 1, ahead);
  for (int64_t step = steps; step < padded; ++step) store<Key>(kHighest<Key>, keys + step * kLanes);
  for (int64_t size = 2 * kRackRun; size / 2 < steps; size *= 2) {
    for (int64_t at = 0; at + size / 2 < steps; at += size) {
      merge<Key, true>(keys + at * kLanes, size, padded - at,
                       size < steps ? RankRange{0, size} : wanted, ahead);
    }
  }
}

template <class Key>
void sort_racks(const Racks<Key>& racks, RankRange wanted, Lookahead& ahead) {
  if (racks.steps <= kRackRun) {
    return sort_runs_of(racks.steps, racks.keys, racks.pitch, racks.count, ahead);
  }
  for (int64_t rack = 0; rack < racks.count; ++rack) {
    sort_rack(racks.keys + rack * racks.pitch, racks.steps, wanted, ahead);
  }
}

template <class Key>
void take_step(const Racks<Key>& given, int64_t step, Key* keys) {
  const Racks<Key> racks = given;
  for (int64_t rack = 0; rack < racks.count; ++rack) {
    store(load(racks.keys + rack * racks.pitch + step * kWidth<Key>), keys + rack * kWidth<Key>);
  }
}

template <class Key>
void take_by_count(const Racks<Key>& given, const Key* counts, const uint8_t* steps, Key none,
                   Key* keys) {
  const Racks<Key> racks = given;
  for (int64_t rack = 0; rack < racks.count; ++rack) {
    Keys<Key> left = load(counts + rack * kWidth<Key>);
    Keys<Key> taken = none;
    for (int64_t i = 0; i < racks.steps; ++i, left = left - 1) {
      taken =
          select(left == 1, load(racks.keys + rack * racks.pitch + steps[i] * kWidth<Key>), taken);
    }
    store(taken, keys + rack * kWidth<Key>);
  }
}

}  // namespace axfold::cpu::AXFOLD_TARGET
