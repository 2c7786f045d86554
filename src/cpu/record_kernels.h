// The kernels of reductions by label and by segment, as the drivers in cpu/grouped see them.
#pragma once

#include <cstddef>
#include <cstdint>

#include "cpu/lookahead.h"
#include "plan/order.h"

namespace axfold::cpu {

// A *record* has the states of one group, for a band of columns; its fields lie `pitch` apart, as
// those of States do. Kernels find one by its offset in a table, in bytes.
struct Table {
  std::byte* data;
  int64_t pitch;
  int64_t cell;  // where the kernel's columns start in a record
};

// Member i is a dense row of `width` elements, at in + i * stride.
struct Members {
  const std::byte* in;
  int64_t stride;
  int64_t width;
  int64_t first_index;
  int64_t lead;  // how many members ahead to fetch
  int64_t to_weight = 0;
  // For fold_runs() in vectors, it is at in + offsets[i] instead, and the lead is up to kMostLead.
  // kSparePlaces more are read, and only fetched.
  const int64_t* offsets = nullptr;
};

inline constexpr int64_t kMostLead = 32;
inline constexpr int64_t kSparePlaces = kMostLead + 8;

// Run i is the members from the end of the run before it, and goes to records[i]. It may be empty.
struct Runs {
  const int64_t* ends;
  const int64_t* records;
  int64_t count;
};

// Member i goes to records[i]. kSparePlaces more may be read, and are only fetched.
struct Scattering {
  const int64_t* records;
  int64_t count;
  bool fetches_records;
  // As many labels are fetched from here on, for the next block.
  const std::byte* later_labels;
  int64_t label_stride;
};

// Either may be null.
struct RecordKernels {
  // Takes each run's members in groups, as fold() does. One lane has no use for a Lookahead.
  void (*fold_runs)(const Members& members, const Runs& runs, const Table& table, Lookahead& ahead);
  // Takes each member by itself.
  void (*scatter)(const Members& members, const Scattering& scattering, const Table& table);
};

// How labels become *slots*, which number a table's records. A table may have several copies of
// them, which positions take in turn, so that equal labels do not wait on one another. Each copy
// ends in kForeignSlots, which the labels that are not the table's take in the same way.
struct Slotting {
  int64_t first_label;
  int64_t labels;
  int64_t copies;  // 1, 2, 4 or 8
  int64_t record_bytes;
};

inline constexpr int64_t kForeignSlots = 8;

struct SlottedBlock {
  int64_t slots[order::kLabelBlock];
  int64_t records[order::kLabelBlock + kSparePlaces];
  uint64_t changes[order::kLabelBlock / 64];  // a bit for each label that differs from the next
  int64_t greatest;
  bool has_own;  // some label is the table's
};

// It reads on to a multiple of 64 labels, and one more. Those beyond the axis repeat the last.
using SlotKernel = void (*)(const int64_t* labels, int64_t count, const Slotting& slotting,
                            SlottedBlock& block);

}  // namespace axfold::cpu
