// From the two keys around each quantile to the results.
#pragma once

#include "cpu/select/keys.h"
#include "cpu/select/quantile.h"

namespace axfold::cpu {

enum class Mixing : uint8_t {
  kNone,     // only the lower neighbours are set
  kAverage,  // of floats that the result's dtype is too; a result that is an element is set in both
  kByFractions,
};

// Decoded neighbours, with room to work.
struct Finisher {
  Finisher(Arena& arena, int64_t count);

  // Each level has `pitch` entries, of which the band's slices are the first.
  void write(const Quantiles& job, const Window& band, int64_t pitch, int64_t first_level,
             int64_t levels, Mixing mixing) const;

  std::byte* lower;
  std::byte* upper;
  double* fractions;
  std::byte* scratch;
};

template <class Key>
struct Neighbours {
  Neighbours(Arena& arena, int64_t count)
      : lower(arena.take<Key>(count)), upper(arena.take<Key>(count)), finisher(arena, count) {}

  void write(const Quantiles& job, const Window& band, int64_t pitch, int64_t first_level,
             int64_t levels, Mixing mixing) const {
    const KeyCoding coding = ascending_keys(job.views[kX]->dtype);
    rack_kernels<Key>().decode(lower, levels * pitch, coding, finisher.lower);
    if (mixing != Mixing::kNone)
      rack_kernels<Key>().decode(upper, levels * pitch, coding, finisher.upper);
    finisher.write(job, band, pitch, first_level, levels, mixing);
  }

  Key* lower;
  Key* upper;
  Finisher finisher;
};

// The ranks that the levels need of one slice, in order and each once.
class WantedRanks {
 public:
  WantedRanks(const Quantiles& job, Arena& arena);

  // For a slice in which that many elements count. Repeating the last count costs nothing.
  void aim(int64_t count);

  const int64_t* data() const { return ranks_; }
  int64_t size() const { return size_; }

  // Sets a slice's entries from the key of each rank.
  template <class Key>
  void record(const Key* found, const Neighbours<Key>& into, int64_t slice, int64_t pitch) const {
    for (int64_t level = 0, at = slice; level < levels_.size(); ++level, at += pitch) {
      const auto [place, fraction] = positions_[level];
      into.lower[at] = size_ == 0 ? static_cast<Key>(none_) : found[place];
      into.upper[at] = fraction > 0 ? found[place + 1] : into.lower[at];
      into.finisher.fractions[at] = fraction;
    }
  }

 private:
  const Levels& levels_;
  int64_t none_;         // the key for a slice with no result: that of a NaN, if x holds floats
  Position* positions_;  // whose ranks are places in `ranks_`
  int64_t* ranks_;
  int64_t size_ = 0;
  int64_t count_ = -1;
};

// The elements of a slice that count. None does beside a NaN that is not skipped.
inline int64_t count_present(int64_t length, const Missing& missing, bool skips_nan) {
  return missing.nans > 0 && !skips_nan ? 0 : length - missing.absent - missing.nans;
}

}  // namespace axfold::cpu
