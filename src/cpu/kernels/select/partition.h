// Selection within a row: a quickselect for any number of ranks, and the sieve that shortens a row.
#pragma once

#include "cpu/kernels/select/compress.h"
#include "cpu/select/scatter.h"

namespace axfold::cpu::AXFOLD_TARGET {

template <class Key>
Sifted sift(const Key* keys, int64_t count, KeyRange<Key> range, Key* kept, Lookahead& lookahead) {
  constexpr int kLanes = kWidth<Key>;
  Fetcher ahead(lookahead);
  const Keys<Key> low = range.low;
  const Keys<Key> end = range.high + 1;
  const auto for_each_vector = [&](const auto& visit) AXFOLD_LAMBDA {
    int64_t at = 0;
    for (; at + 4 * kLanes <= count; at += 4 * kLanes) {
      ahead.fetch(4 * kVectorBytes);
      unrolled<4>([&](auto i) AXFOLD_LAMBDA { visit(load(keys + at + i * kLanes)); });
    }
    for (; at < count; at += kLanes) visit(load_first(keys + at, count - at));
  };
  Keys<Key> below = 0;
  if (kept == nullptr) {
    Keys<Key> up_to = 0;
    for_each_vector([&](Keys<Key> some) AXFOLD_LAMBDA {
      tally(below, some < low);
      tally(up_to, some < end);
    });
    return {total_of(below), total_of(up_to - below)};
  }
  Key* next = kept;
  for_each_vector([&](Keys<Key> some) AXFOLD_LAMBDA {
    const auto is_below = some < low;
    tally(below, is_below);
    const Compressed<Key> inside = compressed<false>(some, ~is_below & (some < end));
    store(inside.keys, next);
    next += inside.count;
  });
  return {total_of(below), next - kept};
}

// Keys below the pivot go to the front of `into`, and the others to its back. Each vector is stored
// whole at both ends, which is safe because the gap between them is whole vectors. Returns how many
// are below.
template <class Key>
int64_t partition(const Key* keys, int64_t count, Key pivot, Key* into, Lookahead& lookahead) {
  constexpr int kLanes = kWidth<Key>;
  Fetcher ahead(lookahead);
  Key* front = into;
  Key* back = into + count - kLanes;
  const auto place_at = [&](int64_t first) AXFOLD_LAMBDA {
    const Keys<Key> some = load(keys + first);
    const auto [parted, below] = compressed<true>(some, some < pivot);
    store(parted, front);
    store(parted, back);
    front += below;
    back -= kLanes - below;
  };
  int64_t at = count % kLanes;
  for (int64_t i = 0; i < at; ++i) {
    const bool is_below = keys[i] < pivot;
    *front = back[kLanes - 1] = keys[i];
    front += is_below;
    back -= !is_below;
  }
  for (; at + 4 * kLanes <= count; at += 4 * kLanes) {
    ahead.fetch(4 * kVectorBytes);
    unrolled<4>([&](auto i) AXFOLD_LAMBDA { place_at(at + i * kLanes); });
  }
  for (; at < count; at += kLanes) place_at(at);
  return front - into;
}

// A few keys, each with the number that are below it. The key of a rank is then the highest that
// has no more below it.
template <class Key>
class FewKeys {
 public:
  static constexpr int kVectors = kWidth<Key> < 4 ? 8 : 4;
  static constexpr int kMost = kVectors * kWidth<Key>;

  AXFOLD_INLINE FewKeys(const Key* keys, int64_t count) {
    unrolled<kVectors>([&](auto i) AXFOLD_LAMBDA {
      keys_.set(i, load_first(keys + i * kWidth<Key>, count - i * kWidth<Key>));
      below_.set(i, 0);
    });
    for (int64_t at = 0; at < count; ++at) {
      unrolled<kVectors>([&](auto i) AXFOLD_LAMBDA {
        Keys<Key> below = below_[i];
        tally(below, keys_[i] > keys[at]);
        below_.set(i, below);
      });
    }
  }

  AXFOLD_INLINE Key of_rank(int64_t rank) const {
    Keys<Key> highest = kLowest<Key>;
    unrolled<kVectors>([&](auto i) AXFOLD_LAMBDA {
      highest = max(highest, select(below_[i] > static_cast<Key>(rank), kLowest<Key>, keys_[i]));
    });
    return hn::GetLane(hn::MaxOfLanes(highest.kTag, highest.part[0]));
  }

 private:
  Held<Key, kVectors> keys_;
  Held<Key, kVectors> below_;
};

// Some keys in which ranks are sought. Each partition moves them from one row to the other.
template <class Key>
struct Hunt {
  Key* keys;
  Key* spare;
  int64_t count;
  int64_t first_rank;
  KeyRange<Key> range;
  const int64_t* ranks;
  int64_t rank_count;
  Key* found;
  int guesses;  // once they are used up, pivots halve the range, so no input is quadratic
};

// It aims a little past the ranks, toward the middle, so that they fall in the smaller part.
template <class Key>
[[gnu::noinline]] static Key guess_pivot(const Hunt<Key>& hunt) {
  constexpr int kSample = FewKeys<Key>::kMost;
  const int64_t count = hunt.count;
  const int64_t first = hunt.ranks[0] - hunt.first_rank;
  const int64_t last = hunt.ranks[hunt.rank_count - 1] - hunt.first_rank;
  if (count < 8 * kSample) {
    const auto lower = [](Key a, Key b) { return a < b ? a : b; };
    const auto higher = [](Key a, Key b) { return a < b ? b : a; };
    const Key a = hunt.keys[count / 4];
    const Key b = hunt.keys[count / 2];
    const Key c = hunt.keys[count - count / 4];
    if (8 * last < count) return lower(lower(a, b), c);
    if (8 * first > 7 * count) return higher(higher(a, b), c);
    return higher(lower(a, b), lower(higher(a, b), c));
  }
  Key sample[kSample];
  const int64_t stretch = count / kSample;
  for (int i = 0; i < kSample; ++i) sample[i] = hunt.keys[scattered(i, stretch)];
  constexpr int64_t kMargin = kSample / 10;
  int64_t rank = kSample / 2;
  if (last / stretch + kMargin < rank) rank = last / stretch + kMargin;
  if (first / stretch - kMargin - 1 > rank) rank = first / stretch - kMargin - 1;
  return FewKeys<Key>(sample, kSample).of_rank(rank);
}

template <class Key>
[[gnu::noinline]] static void finish(const Hunt<Key>& hunt) {
  const FewKeys<Key> few(hunt.keys, hunt.count);
  for (int64_t i = 0; i < hunt.rank_count; ++i) {
    hunt.found[i] = few.of_rank(hunt.ranks[i] - hunt.first_rank);
  }
}

template <class Key>
void narrow_down(Hunt<Key> hunt, Lookahead& ahead) {
  while (hunt.range.low < hunt.range.high) {
    if (hunt.count <= FewKeys<Key>::kMost) return finish(hunt);
    const auto [low, high] = hunt.range;
    Key pivot = hunt.guesses-- > 0 ? guess_pivot(hunt) : (low >> 1) + (high >> 1) + 1;
    if (pivot <= low) pivot = low + 1;  // which sets apart all that tie with the lowest
    const int64_t below = partition(hunt.keys, hunt.count, pivot, hunt.spare, ahead);
    int64_t lower_ranks = 0;
    while (lower_ranks < hunt.rank_count && hunt.ranks[lower_ranks] < hunt.first_rank + below)
      ++lower_ranks;

    const Hunt<Key> lower{
        hunt.spare, hunt.keys,   below,      hunt.first_rank, {low, static_cast<Key>(pivot - 1)},
        hunt.ranks, lower_ranks, hunt.found, hunt.guesses};
    if (lower_ranks == hunt.rank_count) {
      hunt = lower;
      continue;
    }
    if (lower_ranks > 0) narrow_down(lower, ahead);
    hunt = {hunt.spare + below,
            hunt.keys + below,
            hunt.count - below,
            hunt.first_rank + below,
            {pivot, high},
            hunt.ranks + lower_ranks,
            hunt.rank_count - lower_ranks,
            hunt.found + lower_ranks,
            hunt.guesses};
  }
  for (int64_t i = 0; i < hunt.rank_count; ++i) hunt.found[i] = hunt.range.low;
}

template <class Key>
void select_ranks(Key* keys, Key* spare, int64_t count, const int64_t* ranks, int64_t rank_count,
                  Key* found, Lookahead& ahead) {
  if (rank_count == 0) return;
  const int guesses = 2 * (64 - __builtin_clzll(count));
  narrow_down<Key>(
      {keys, spare, count, 0, {kLowest<Key>, kHighest<Key>}, ranks, rank_count, found, guesses},
      ahead);
}

}  // namespace axfold::cpu::AXFOLD_TARGET
