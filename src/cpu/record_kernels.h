// The kernels of reductions by label and by segment, as the drivers in cpu/grouped see them.
#pragma once

#include <cstddef>
#include <cstdint>

namespace axfold::cpu {

// A *record* has the states of one group, for a band of columns; its fields lie `pitch` apart, as
// those of States do. A *slot* is a record's number.
struct Table {
  std::byte* data;
  int64_t record_bytes;
  int64_t pitch;
  int64_t cell = 0;  // where the kernel's columns start in a record
};

// Member i is a dense row of `width` elements, at in + i * stride or at in + places[i] * stride.
struct Members {
  const std::byte* in;
  int64_t stride;
  int64_t width;
  int64_t first_index;
  int64_t lead;  // how many members ahead to fetch, up to kMostLead if there are places
  int64_t to_weight = 0;
  const int64_t* places = nullptr;  // kSparePlaces beyond the last are read, and only fetched
};

inline constexpr int64_t kMostLead = 32;
inline constexpr int64_t kSparePlaces = kMostLead + 8;

// Run i is the members from the end of the run before it, and goes to slots[i]. It may be empty.
struct Runs {
  const int64_t* ends;
  const int64_t* slots;
  int64_t count;
};

// Either may be null.
struct RecordKernels {
  // Takes each run's members in groups, as fold() does.
  void (*fold_runs)(const Members& members, const Runs& runs, const Table& table);
  // Takes each member by itself. There are no places, and kMostLead more slots may be read.
  void (*scatter)(const Members& members, const int64_t* slots, int64_t count, const Table& table);
};

// How labels become slots. A table has several copies of its records, which positions take in
// turn, so that equal labels do not wait on one another. Each copy ends in a record for the labels
// that are not the table's.
struct Slotting {
  int64_t first_label;
  int64_t labels;
  int64_t copies;  // 1, 2, 4 or 8
};

struct LabelFacts {
  int64_t greatest;
  int64_t changes;  // from one label to the next
  bool has_own;     // some label is the table's
};

// Both read on to a multiple of 8 labels, and one more; those beyond the axis repeat the last.
struct LabelKernels {
  LabelFacts (*find_slots)(const int64_t* labels, int64_t count, const Slotting& slotting,
                           int64_t* slots);
  // Writes the position after each change, and spoils up to 8 more. Returns their number.
  int64_t (*find_changes)(const int64_t* labels, int64_t count, int64_t* ends);
};

}  // namespace axfold::cpu
