// Finds a few ranks in each lane of a rack without sorting it.
//
// Each lane has a floor, and knows how many of its keys lie below that. A pass counts the keys
// below a pivot, which becomes the floor if the rank is still above it. Once the rank is among the
// next few keys, one pass collects those. Only speed depends on the pivots: the first two come from
// a sorted sample, and later ones are interpolated between the counts so far. Data that defeats
// them is given up on.
#pragma once

#include "cpu/kernels/conversions.h"
#include "cpu/kernels/select/networks.h"
#include "cpu/select/scatter.h"

namespace axfold::cpu::AXFOLD_TARGET {

template <class Key>
class Counting {
 public:
  using V = Keys<Key>;

  AXFOLD_INLINE Counting(const Key* keys, int64_t steps, V counts, const KeyCoding& coding,
                         Lookahead& ahead)
      : keys_(keys), steps_(steps), counts_(counts), coding_(coding), ahead_(ahead) {
    find_ends();
    if constexpr (kIsWide) sort_sample();
  }

  // Returns false if it gives up.
  AXFOLD_INLINE bool find(V lower_rank, V upper_rank, V& lower, V& upper) const {
    Bounds bounds = close_in(lower_rank, upper_rank);
    auto lacks_lower = counts_ > 0;
    auto lacks_upper = lacks_lower;
    for (int round = 0; round < kMostRounds; ++round) {
      const Held<Key, kNext> next = next_keys(bounds.floor);
      const auto take = [&](V from, V end, V key) AXFOLD_LAMBDA {
        const auto has_lower = lacks_lower & ~(lower_rank < from) & (lower_rank < end);
        const auto has_upper = lacks_upper & ~(upper_rank < from) & (upper_rank < end);
        lower = select(has_lower, key, lower);
        upper = select(has_upper, key, upper);
        lacks_lower = lacks_lower & ~has_lower;
        lacks_upper = lacks_upper & ~has_upper;
      };
      unrolled<kNext>(
          [&](int i) AXFOLD_LAMBDA { take(bounds.below + i, bounds.below + (i + 1), next[i]); });
      if (!any(lacks_upper)) return true;
      // Ties can keep a floor from getting any closer.
      const V last = next[kNext - 1];
      const V up_to_last = select(last == kHighest<Key>, counts_, count_below(last + 1));
      take(bounds.below, up_to_last, last);
      if (!any(lacks_upper)) return true;
      if (any(lacks_upper & (upper_rank - up_to_last > 2 * kNext))) break;
      bounds.floor = last + 1;
      bounds.below = up_to_last;
    }
    return false;
  }

 private:
  static constexpr int kLanes = kWidth<Key>;
  static constexpr bool kIsWide = sizeof(Key) >= 4;
  static constexpr int kSample = 16;
  static constexpr int kNext = 4;
  static constexpr int kMostRounds = 3;
  using Real = FloatOf<Key>;

  struct Bounds {
    V floor, below;
    V ceiling, up_to;  // these two only guide the pivots
  };

  // Calls visit(a vector of keys, which of four chains it belongs to).
  AXFOLD_INLINE void for_each_step(const auto& visit) const {
    Fetcher ahead(ahead_);
    const Key* at = keys_;
    const Key* const end = keys_ + steps_ * kLanes;
    for (; at + 16 * kLanes <= end; at += 16 * kLanes) {
      ahead.fetch(16 * kVectorBytes);
      unrolled<16>([&](auto i) AXFOLD_LAMBDA { visit(load(at + i * kLanes), i % 4); });
    }
    for (; at < end; at += kLanes) visit(load(at), 0);
  }

  AXFOLD_INLINE V count_below(V pivot) const {
    Held<Key, 4> counts;
    unrolled<4>([&](auto i) AXFOLD_LAMBDA { counts.set(i, 0); });
    for_each_step([&](V keys, int chain) AXFOLD_LAMBDA {
      V count = counts[chain];
      tally(count, keys < pivot);
      counts.set(chain, count);
    });
    return (counts[0] + counts[1]) + (counts[2] + counts[3]);
  }

  // Sums wrap here. Moving the floor to the lowest key puts all that were below it on top.
  AXFOLD_INLINE Held<Key, kNext> next_keys(V floor) const {
    const V shift = V(kLowest<Key>) - floor;
    Held<Key, kNext> next;
    unrolled<kNext>([&](auto i) AXFOLD_LAMBDA { next.set(i, kHighest<Key>); });
    for_each_step([&](V keys, int /*chain*/) AXFOLD_LAMBDA {
      V key = keys + shift;
      unrolled<kNext>([&](auto i) AXFOLD_LAMBDA {
        const V held = next[i];
        next.set(i, min(held, key));
        key = max(held, key);
      });
    });
    unrolled<kNext>([&](auto i) AXFOLD_LAMBDA { next.set(i, next[i] - shift); });
    return next;
  }

  AXFOLD_INLINE Key highest_number() const {
    return static_cast<Key>(coding_.magnitude != 0 ? coding_.infinity : coding_.absent - 1);
  }

  // Likewise, NaN and what is absent wrap to the bottom.
  AXFOLD_INLINE void find_ends() {
    const V shift = V(kHighest<Key>) - highest_number();
    Held<Key, 4> ends;
    unrolled<4>([&](auto i) AXFOLD_LAMBDA { ends.set(i, i < 2 ? kHighest<Key> : kLowest<Key>); });
    for_each_step([&](V keys, int chain) AXFOLD_LAMBDA {
      ends.set(chain % 2, min(ends[chain % 2], keys));
      ends.set(2 + chain % 2, max(ends[2 + chain % 2], keys + shift));
    });
    lowest_ = min(ends[0], ends[1]);
    highest_ = max(ends[2], ends[3]) - shift;
  }

  AXFOLD_INLINE void sort_sample() {
    const int64_t stretch = steps_ / kSample;
    V numbers = 0;
    for (int i = 0; i < kSample; ++i) {
      const V keys = load(keys_ + scattered(i, stretch) * kLanes);
      tally(numbers, keys < highest_number());
      store(keys, sample_ + i * kLanes);
    }
    sampled_ = numbers;
    sort_runs<Key, kSample>(sample_, 0, 1, ahead_);
  }

  // The key that has about that many below it in the rack, or `otherwise` past the sample's ends.
  AXFOLD_INLINE V from_sample(Keys<Real> below, V otherwise) const {
    const Keys<Real> place = below * to<Real>(sampled_) / to<Real>(max(counts_, V(1)));
    V key = otherwise;
    for (int i = 0; i < kSample; ++i) {
      const Keys<Real> from = static_cast<Real>(i);
      const V is_here = bits<Key>(all_bits_where(~(place < from) & (place < from + 1)));
      key =
          select((is_here < 0) & (sampled_ > static_cast<Key>(i)), load(sample_ + i * kLanes), key);
    }
    return key;
  }

  AXFOLD_INLINE V between(const Bounds& bounds, V aim, bool halves) const {
    if constexpr (kIsWide) {
      if (coding_.magnitude != 0 && !halves) {
        const auto recoded = [](V bits) AXFOLD_LAMBDA {
          return select(bits < 0, bits ^ kHighest<Key>, bits);
        };
        const auto low = bits<Real>(recoded(bounds.floor));
        const auto high = bits<Real>(recoded(bounds.ceiling));
        const auto share = to<Real>(aim - bounds.below) / to<Real>(bounds.up_to - bounds.below);
        return recoded(bits<Key>(low + (high - low) * share));
      }
    }
    return (bounds.floor & bounds.ceiling) + shift_right<1>(bounds.floor ^ bounds.ceiling) + 1;
  }

  AXFOLD_INLINE Bounds close_in(V lower_rank, V upper_rank) const {
    Bounds bounds{lowest_, 0, highest_, counts_};
    const V aim = lower_rank - 1;
    const int most_passes = kIsWide && coding_.magnitude != 0 ? 12 : 16;
    V count = 0;
    for (int pass = 0; pass < most_passes; ++pass) {
      const auto is_open =
          (upper_rank - bounds.below > kNext - 1) & (bounds.floor < bounds.ceiling);
      if (!any(is_open)) break;
      // Halving the keys is for floats that span many binades.
      V pivot = between(bounds, aim, pass >= 5 && pass % 2 == 1);
      if constexpr (kIsWide) {
        // The second is meant to land on the other side of the rank.
        const Keys<Real> stretch = to<Real>(counts_) * Real{1.0 / kSample};
        const Keys<Real> error = to<Real>(aim - count);
        if (pass == 0) pivot = from_sample(to<Real>(lower_rank), pivot);
        if (pass == 1) {
          pivot = from_sample(
              to<Real>(lower_rank) + error + select(error < 0, Keys<Real>(0) - stretch, stretch),
              pivot);
        }
      }
      pivot = min(max(pivot, bounds.floor + 1), bounds.ceiling);
      count = count_below(pivot);
      const auto is_above = count > lower_rank;
      const auto rises = is_open & ~is_above;
      bounds = {select(rises, pivot, bounds.floor), select(rises, count, bounds.below),
                select(is_above, pivot - 1, bounds.ceiling), select(is_above, count, bounds.up_to)};
    }
    return bounds;
  }

  const Key* keys_;
  int64_t steps_;
  V counts_;
  const KeyCoding& coding_;
  Lookahead& ahead_;
  V lowest_ = 0;
  V highest_ = 0;
  V sampled_ = 0;  // the numbers in the sample
  Key sample_[kSample * kLanes];
};

template <class Key>
bool place_ranks(Key* keys, int64_t steps, const Key* counts, const Key* ranks, int64_t levels,
                 const KeyCoding& coding, Lookahead& ahead) {
  constexpr int kLanes = kWidth<Key>;
  const Counting<Key> counting(keys, steps, load(counts), coding, ahead);
  Key found[2 * kMostCountedLevels * kLanes];
  for (int64_t at = 0; at < 2 * levels * kLanes; at += 2 * kLanes) {
    Keys<Key> lower = 0;
    Keys<Key> upper = 0;
    if (!counting.find(load(ranks + at), load(ranks + at + kLanes), lower, upper)) return false;
    store(lower, found + at);
    store(upper, found + at + kLanes);
  }
  for (int64_t at = 0; at < 2 * levels * kLanes; ++at)
    keys[ranks[at] * kLanes + at % kLanes] = found[at];
  return true;
}

}  // namespace axfold::cpu::AXFOLD_TARGET
