// The best k of one slice, which arrives in order, a block at a time.
//
// Only keys up to a *limit* are looked at twice. They gather in a buffer, and when that is full,
// the best k stay and the last of them tightens the limit. A block also gives a limit by itself: if
// its keys are dealt to strands, the k-th lowest of the strands' lowest is one. That makes keys
// that improve all the way hardly slower than others.
//
// More winners than memory holds are found in *rounds*, each of which goes on from the last winner
// of the one before.
#pragma once

#include <bit>
#include <limits>
#include <optional>

#include "cpu/select/keys.h"

namespace axfold::cpu {

// A worker's memory for the slice that it is busy with.
template <class Key>
struct Bench {
  Key* keys;
  Key* spare;
};

template <class Key>
class Winners {
 public:
  // Beyond 2k, before any are dropped.
  static constexpr int64_t kSpare = 16;

  // The entries that one of these needs room for, and the keys of each row of a Bench.
  static int64_t room_for(int64_t k) { return 2 * (k + kSpare); }

  struct Last {
    Key key;
    int64_t index;
  };

  // If the limit is too low, the round has fewer winners, but they are still the best.
  Winners(Entries<Key> room, int64_t k, std::optional<Last> earlier, std::optional<Key> limit);

  void take(const Key* keys, int64_t count, int64_t first_index, const Bench<Key>& bench,
            Lookahead& ahead);
  // For a block that is known only by the keys of some of its elements, the best of each lane of
  // each patch. Calls take_patch(its number) for those that may hold a winner.
  void screen(const Key* best, int64_t count, const Bench<Key>& bench, const auto& take_patch) {
    const int64_t lanes = kernels().vector_bytes / int64_t{sizeof(Key)};
    Key keys[kSpare];
    int64_t places[kSpare];
    Lookahead idle;
    const auto has_few = [&] {
      const KeyRange<Key> range{std::numeric_limits<Key>::min(), limit_};
      return limit_ < std::numeric_limits<Key>::max() &&
             row_kernels<Key>().sift(best, count, range, nullptr, idle).inside <= 2 * k_;
    };
    if (!has_few()) limit_by_strands(best, count, bench);
    for (int64_t done = 0, taken = -1; done < count && !is_closed_;) {
      Entries<Key> hits{keys, places, 0};
      done +=
          row_kernels<Key>().collect(best + done, count - done, done,
                                     {std::numeric_limits<Key>::min(), limit_}, kSpare, hits, idle);
      for (int64_t i = 0; i < hits.count && !is_closed_; ++i) {
        const int64_t patch = places[i] >> std::countr_zero<uint64_t>(lanes);
        if (patch != taken && keys[i] <= limit_) take_patch(taken = patch);
      }
    }
  }
  // Adds those of a later part of the slice.
  void absorb(Winners& later, const Bench<Key>& bench);
  // Best first. It ends the round.
  Entries<Key> sorted(const Bench<Key>& bench);

 private:
  void take_from(Key lowest, const Key* keys, int64_t count, int64_t first_index,
                 const Bench<Key>& bench, Lookahead& ahead);
  Key kth_lowest(const Bench<Key>& bench, int64_t count) const;
  void limit_by_strands(const Key* keys, int64_t count, const Bench<Key>& bench);
  void keep_best(const Bench<Key>& bench);

  Entries<Key> entries_;  // in the order of their indices
  int64_t k_;
  std::optional<Last> earlier_;
  Key limit_;
  bool has_limit_;
  bool is_closed_;  // nothing can beat those that it has
};

}  // namespace axfold::cpu
