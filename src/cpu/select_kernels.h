// The kernels of quantiles and top-k, as their drivers in cpu/select/ see them.
//
// They work on *keys*: signed integers that order as the elements do, on every target. Keys lie in
// one of two forms. A *row* holds those of one slice, with kKeySlackBytes to spare after it. A
// *rack* holds a vector of slices, one to a lane, with a vector for each step.
#pragma once

#include <cstddef>
#include <cstdint>

#include "axfold/dtype.h"
#include "cpu/lookahead.h"

namespace axfold::cpu {

inline constexpr int64_t kKeySlackBytes = 256;
// A rack has room for its steps, rounded up to this.
inline constexpr int64_t kRackRun = 16;
inline constexpr int64_t kMostCountedLevels = 3;

// How the bits of an element, extended by their sign, become a key.
struct KeyCoding {
  int64_t element_bytes;
  int64_t magnitude;  // a float's bits below its sign; 0 for an integer
  int64_t infinity;
  int64_t flip;  // these bits are inverted last
  bool zeros_tie;
  int64_t nan;
  int64_t absent;  // the key of an element that a mask leaves out: the highest of its width
};

// Dense lines of elements. An element is absent if its flag is 0.
struct Lines {
  const std::byte* elements;
  int64_t stride;
  const uint8_t* flags;  // null if there is no mask
  int64_t flag_stride;
};

template <class Key>
struct Racks {
  Key* keys;
  int64_t pitch;  // in keys, from one rack to the next
  int64_t count;
  int64_t steps;
};

// Ranks count from 0, in ascending order of the keys.
struct RankRange {
  int64_t first;
  int64_t last;
};

// Counts and indices share the keys' lanes, so a rack of bytes has at most 127 steps.
template <class Key>
struct RackKernels {
  // There is a line for each step, of whole vectors. Returns whether it met a NaN.
  bool (*fill)(const Lines& source, const KeyCoding& coding, const Racks<Key>& racks,
               Lookahead& ahead);
  // For each lane, the keys that count. None does beside a NaN that is not skipped.
  void (*count_present)(const Lines& source, const KeyCoding& coding, const Racks<Key>& racks,
                        bool skips_nan, Key* counts);
  // Afterwards the wanted steps are those of the sorted lanes.
  void (*sort)(const Racks<Key>& racks, RankRange wanted, Lookahead& ahead);
  // The same for one rack and a few ranks, by counting. Each level has a vector of ranks, and one
  // of the same or the next. A lane whose count is 0 has ranks of 0. Returns false, having changed
  // nothing, if it gives up.
  bool (*place_ranks)(Key* keys, int64_t steps, const Key* counts, const Key* ranks, int64_t levels,
                      const KeyCoding& coding, Lookahead& ahead);
  void (*take_step)(const Racks<Key>& racks, int64_t step, Key* keys);
  // A lane takes steps[its count - 1], or `none` if that is 0.
  void (*take_by_count)(const Racks<Key>& racks, const Key* counts, const uint8_t* steps, Key none,
                        Key* keys);
  // Gives each rack `k` vectors of indices: of its lowest keys, the earliest of equals first.
  void (*insert_best)(const Racks<Key>& racks, int64_t k, Key* indices, Lookahead& ahead);
  void (*decode)(const Key* keys, int64_t count, const KeyCoding& coding, std::byte* elements);
};

template <class Key>
struct KeyRange {
  Key low;  // both are in it
  Key high;
};

struct Missing {
  int64_t nans = 0;
  int64_t absent = 0;

  void operator+=(const Missing& more) {
    nans += more.nans;
    absent += more.absent;
  }
};

struct Sifted {
  int64_t below = 0;
  int64_t inside = 0;

  void operator+=(const Sifted& more) {
    below += more.below;
    inside += more.inside;
  }
};

// Keys and their indices, side by side.
template <class Key>
struct Entries {
  Key* keys;
  int64_t* indices;
  int64_t count;
};

inline constexpr int64_t kLeastKeyRow = 16;
inline constexpr int64_t kPatchVectors = 8;  // a *patch* of floats

template <class Key>
struct RowKernels {
  // It reads at least kLeastKeyRow elements and flags.
  Missing (*fill)(const std::byte* elements, const uint8_t* flags, int64_t count,
                  const KeyCoding& coding, Key* keys, Lookahead& ahead);
  // Finds the keys of some ascending ranks. It spoils both rows.
  void (*select)(Key* keys, Key* spare, int64_t count, const int64_t* ranks, int64_t rank_count,
                 Key* found, Lookahead& ahead);
  // Copies the keys in a range to `kept`, unless that is null. The range lacks the highest Key.
  Sifted (*sift)(const Key* keys, int64_t count, KeyRange<Key> range, Key* kept, Lookahead& ahead);
  // Appends the keys in a range, until there are `enough`.
  // Returns how many it has looked at.
  int64_t (*collect)(const Key* keys, int64_t count, int64_t first_index, KeyRange<Key> range,
                     int64_t enough, Entries<Key>& entries, Lookahead& ahead);
  // Deals the keys to a multiple of 16 strands, no more than there are keys, and finds the lowest
  // of each.
  void (*lowest_of_strands)(const Key* keys, int64_t count, int64_t strands, Key* lowest);
  // Where a stable sort would put each key. It takes quadratic time.
  void (*find_ranks)(const Key* keys, int64_t count, Key* ranks);

  // These two take floats as wide as the keys, and no mask.

  // As sift(), of whole patches, but it keeps elements. The range does not part the two zeros.
  Sifted (*sift_floats)(const std::byte* elements, int64_t count, KeyRange<Key> range,
                        std::byte* kept, int64_t& nans, Lookahead& ahead);
  // For each patch, a vector with the best element of each lane.
  void (*screen_floats)(const std::byte* elements, int64_t patches, bool largest, std::byte* best,
                        Lookahead& ahead);
};

struct SelectKernels : RackKernels<int8_t>,
                       RackKernels<int16_t>,
                       RackKernels<int32_t>,
                       RackKernels<int64_t>,
                       RowKernels<int32_t>,
                       RowKernels<int64_t> {
  // Moves each float of `lower` that fraction of the way to its `upper`, rounding up to a vector. A
  // fraction of NaN gives NaN; under 8 bytes, `lower` must be that already.
  void (*interpolate)(std::byte* lower, const std::byte* upper, const double* fractions,
                      int64_t count, DType dtype);
  // The same bits for a fraction of a half.
  void (*average)(std::byte* lower, const std::byte* upper, int64_t count, DType dtype);
};

}  // namespace axfold::cpu
