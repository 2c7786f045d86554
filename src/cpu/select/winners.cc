#include "cpu/select/winners.h"

#include <algorithm>
#include <limits>
#include <numeric>
#include <utility>

#include "plan/select_tuning.h"

namespace axfold::cpu {
namespace {

template <class Key>
constexpr Key kLowestKey = std::numeric_limits<Key>::min();
template <class Key>
constexpr Key kHighestKey = std::numeric_limits<Key>::max();

// Stable, a digit at a time from the lowest. Digits in which no two keys differ are passed over.
template <class Key>
Entries<Key> sort_by_digits(Entries<Key> from, Entries<Key> into) {
  using Unsigned = std::make_unsigned_t<Key>;
  constexpr int kBits = 8;
  constexpr int kDigits = sizeof(Key);
  const int64_t count = from.count;
  const auto digit = [](Key key, int place) {
    return static_cast<Unsigned>(key ^ kLowestKey<Key>) >> place * kBits & ((1 << kBits) - 1);
  };
  int64_t next[kDigits][1 << kBits] = {};
  for (const Key key : std::span(from.keys, count)) {
    for (int place = 0; place < kDigits; ++place) ++next[place][digit(key, place)];
  }
  for (int place = 0; place < kDigits; ++place) {
    if (next[place][digit(from.keys[0], place)] == count) continue;
    std::exclusive_scan(next[place], next[place] + (1 << kBits), next[place], int64_t{0});
    for (int64_t i = 0; i < count; ++i) {
      const Key key = from.keys[i];
      const int64_t at = next[place][digit(key, place)]++;
      into.keys[at] = key;
      into.indices[at] = from.indices[i];
    }
    std::swap(from, into);
  }
  return from;
}

}  // namespace

template <class Key>
Winners<Key>::Winners(Entries<Key> room, int64_t k, std::optional<Last> earlier,
                      std::optional<Key> limit)
    : entries_(room),
      k_(k),
      earlier_(earlier),
      limit_(limit.value_or(kHighestKey<Key>)),
      has_limit_(limit.has_value()),
      is_closed_(k == 0) {}

template <class Key>
Key Winners<Key>::kth_lowest(const Bench<Key>& bench, int64_t count) const {
  const int64_t rank = k_ - 1;
  Key found;
  Lookahead idle;
  row_kernels<Key>().select(bench.keys, bench.spare, count, &rank, 1, &found, idle);
  return found;
}

template <class Key>
void Winners<Key>::limit_by_strands(const Key* keys, int64_t count, const Bench<Key>& bench) {
  const int64_t strands = round_up(2 * k_, 16);
  if (earlier_ || 2 * strands > count) return;
  row_kernels<Key>().lowest_of_strands(keys, count, strands, bench.keys);
  limit_ = std::min(limit_, kth_lowest(bench, strands));
  has_limit_ = true;
}

template <class Key>
void Winners<Key>::keep_best(const Bench<Key>& bench) {
  const auto [keys, indices, count] = entries_;
  if (count <= k_) return;
  std::copy_n(keys, count, bench.keys);
  const Key last = kth_lowest(bench, count);
  int64_t ties = k_ - std::count_if(keys, keys + count, [last](Key key) { return key < last; });
  for (int64_t i = 0, kept = 0; i < count; ++i) {
    const Key key = keys[i];
    keys[kept] = key;
    indices[kept] = indices[i];
    ties -= key == last;
    kept += (key < last) | ((key == last) & (ties >= 0));
  }
  entries_.count = k_;
  // What ties with the last from now on comes later, and so loses.
  is_closed_ = last == kLowestKey<Key>;
  if (!is_closed_) limit_ = std::min<Key>(limit_, last - 1);
  has_limit_ = true;
}

template <class Key>
void Winners<Key>::take_from(Key lowest, const Key* keys, int64_t count, int64_t first_index,
                             const Bench<Key>& bench, Lookahead& ahead) {
  if (is_closed_) return;
  const int64_t enough = 2 * k_ + kSpare;
  bool has_dealt = !has_limit_;
  if (has_dealt) limit_by_strands(keys, count, bench);
  for (int64_t done = 0; done < count && !is_closed_ && lowest <= limit_;) {
    done += row_kernels<Key>().collect(keys + done, count - done, first_index + done,
                                       {lowest, limit_}, enough, entries_, ahead);
    if (entries_.count < enough) return;
    keep_best(bench);
    if (!std::exchange(has_dealt, true)) limit_by_strands(keys + done, count - done, bench);
  }
}

template <class Key>
void Winners<Key>::take(const Key* keys, int64_t count, int64_t first_index,
                        const Bench<Key>& bench, Lookahead& ahead) {
  if (!earlier_) return take_from(kLowestKey<Key>, keys, count, first_index, bench, ahead);
  // Up to the last winner, those that tie with it have won already.
  const auto [key, index] = *earlier_;
  const int64_t passed = std::clamp<int64_t>(index + 1 - first_index, 0, count);
  if (key < kHighestKey<Key>) take_from(key + 1, keys, passed, first_index, bench, ahead);
  take_from(key, keys + passed, count - passed, first_index + passed, bench, ahead);
}

template <class Key>
void Winners<Key>::absorb(Winners& later, const Bench<Key>& bench) {
  keep_best(bench);
  later.keep_best(bench);
  const Entries<Key> more = later.entries_;
  std::copy_n(more.keys, more.count, entries_.keys + entries_.count);
  std::copy_n(more.indices, more.count, entries_.indices + entries_.count);
  entries_.count += more.count;
}

template <class Key>
Entries<Key> Winners<Key>::sorted(const Bench<Key>& bench) {
  // Ranking a few too many is quicker than dropping them first.
  if (entries_.count > k_ + kSpare) keep_best(bench);
  const auto [keys, indices, count] = entries_;
  const Entries<Key> behind{keys + count, indices + count, count};
  Entries<Key> sorted = behind;
  if (count > tuning::kMostRankedWinners) {
    sorted = sort_by_digits(entries_, behind);
  } else {
    row_kernels<Key>().find_ranks(keys, count, bench.keys);
    for (int64_t i = 0; i < count; ++i) {
      behind.keys[bench.keys[i]] = keys[i];
      behind.indices[bench.keys[i]] = indices[i];
    }
  }
  sorted.count = std::min(count, k_);
  return sorted;
}

template class Winners<int32_t>;
template class Winners<int64_t>;

}  // namespace axfold::cpu
