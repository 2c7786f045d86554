// How quantiles and top-k are found. Results are exact, so a plan changes only speed and memory.
#pragma once

#include <cstdint>
#include <string>

namespace axfold {

struct SelectShape {
  int64_t length;  // of a slice
  int64_t slices;
  int64_t element_bytes;
  bool has_plain_floats;  // float32 or float64, with no mask
  bool in_rows;           // a slice's elements lie closer together than the slices do
  int64_t vector_bytes;
  int threads;

  int64_t bytes() const { return length * slices * element_bytes; }
  // All that a call may hold.
  int64_t budget_bytes() const;
};

enum class SelectMethod : uint8_t {
  // Each lane takes a short slice.
  kNetwork,    // sorts them
  kCounting,   // closes in on a few ranks by counting the keys below pivots
  kInsertion,  // top-k: keeps the best of each in order
  // Vectors run along a slice.
  kPartition,  // copies it, and selects in the copy
  kBrackets,   // copies only what lies near the wanted ranks, as a sample has them
  kHistogram,  // counts its keys by their leading bits, until the wanted bins can be copied
  kFilter,     // top-k: passes over what cannot beat the best so far
  kReading,    // selects nothing, as in a gradient
};

struct SelectPlan {
  SelectMethod method;
  int64_t key_bytes;
  int64_t band = 1;   // slices that are read together
  int64_t block = 0;  // and how many steps of them at a time
  int workers = 1;
  bool shares_bands = false;  // all workers take each band, since there are few
  int64_t sample = 0;         // from each slice
  int64_t capacity = 0;       // the keys that are kept of each, or the winners of one round

  std::string describe() const;
};

SelectPlan plan_quantiles(const SelectShape& shape, int64_t quantiles);
// Also for a slice whose brackets have missed.
SelectPlan plan_histogram(const SelectShape& shape);
SelectPlan plan_topk(const SelectShape& shape, int64_t k);
// For work that only reads each slice a block at a time.
SelectPlan plan_reading(const SelectShape& shape, int64_t widest_band);

}  // namespace axfold
