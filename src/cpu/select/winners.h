// The best k of one slice, which arrives in order, a piece at a time.
//
// Only keys up to a *limit* are looked at twice. They gather in a buffer, and when that is full,
// the best k stay and the last of them tightens the limit. A piece also gives a limit by itself: if
// its keys are dealt to groups, the k-th lowest of the groups' lowest is one. That makes keys that
// improve all the way hardly slower than others.
//
// More winners than memory holds are found in *rounds*, each of which goes on from the last winner
// of the one before.
#pragma once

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
  // The entries that one of these needs room for, and the keys of each row of a Bench.
  static int64_t room_for(int64_t k) { return 2 * k + 32 + kMostCollectedAtOnce; }

  struct Last {
    Key key;
    int64_t index;
  };

  // If the limit is too low, the round has fewer winners, but they are still the best.
  Winners(Entries<Key> room, int64_t k, std::optional<Last> earlier, std::optional<Key> limit);

  void take(const Key* keys, int64_t count, int64_t first_index, const Bench<Key>& bench,
            Lookahead& ahead);
  // Adds those of a later part of the slice.
  void absorb(Winners& later, const Bench<Key>& bench);
  // Best first. It ends the round.
  Entries<Key> sorted(const Bench<Key>& bench);

 private:
  void take_from(Key lowest, const Key* keys, int64_t count, int64_t first_index,
                 const Bench<Key>& bench, Lookahead& ahead);
  Key kth_lowest(const Bench<Key>& bench, int64_t count) const;
  void limit_by_groups(const Key* keys, int64_t count, const Bench<Key>& bench);
  void keep_best(const Bench<Key>& bench);

  Entries<Key> entries_;  // in the order of their indices
  int64_t k_;
  std::optional<Last> earlier_;
  Key limit_;
  bool has_limit_;
  bool is_closed_;  // nothing can beat those that it has
};

}  // namespace axfold::cpu
