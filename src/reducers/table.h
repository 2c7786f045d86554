// The table of reductions. The API, Python, Dask and the tests read its rows; kernels never do. A
// name in a row is that of an entry in a family's list (see list.h).
#pragma once

#include <array>
#include <optional>
#include <span>
#include <string_view>

#include "axfold/reduce.h"

namespace axfold {

// The result's dtype, and the dtypes for which a family must list the reducer. Float input is read
// as it is and keeps its dtype, unless this says otherwise. api/recipe.cc has the rules in full.
enum class Typing : uint8_t {
  kReal,       // integers are read as float64, and give it
  kVariance,   // the same, but those of 8 and 16 bits are read as they are; takes a correction
  kMean,       // the same, but those of under 64 bits are read as they are
  kSum,        // integers give int64 or uint64; all but uint64 are read as they are
  kWrapping,   // the same, but all are read as int64
  kSquares,    // as kSum up to 16 bits, and as kReal beyond
  kElement,    // every dtype is read as it is, and kept
  kMagnitude,  // the same, but signed integers give the unsigned type
  kIndex,      // every dtype is read as it is, and gives int64
  kCount,      // the same, but signed integers are read as unsigned ones
  kTruth,      // as kCount, and gives bool
};

struct Gradient {
  std::string_view derivative = {};  // empty if there is no gradient
  // Whether the caller's arrays are read. PyTorch saves only those for the backward pass.
  bool reads_x = true;
  bool reads_y = false;
  std::string_view facts = {};       // the reducer that gives first() and second()
  std::string_view more_facts = {};  // and third() and fourth()
  // In place of more_facts, for a derivative that divides by y: the reducer that finds y() anew,
  // and what else divisor_of() needs. It is spared if the caller's y is read and is fit to divide
  // by.
  std::string_view divisor = {};
  std::string_view for_each_tie = {};  // the derivative for Ties::kEach, which needs no facts
  // For an extreme: the reducer that gives its index, or minus the number of ties if it has
  // several.
  std::string_view lone_place = {};
  // And a derivative that needs no facts, and is right if it marks one element for each slice.
  std::string_view untied = {};
};

// The derivative of a sum, which any dtype has: a plain copy can stand in for its kernel.
inline constexpr std::string_view kCopyOfDy = "copy";

// In place of a reducer of facts: how many of a slice's elements the mask keeps.
inline constexpr std::string_view kCountOfMask = "count_nonzero";

// What takes the place of an element that a mask leaves out, since it changes no result.
enum class StandIn : uint8_t { kZero, kOne, kLowest, kHighest, kNan };

// With `where`. Mostly a stand-in is all it takes.
struct Masking {
  StandIn stand_in = StandIn::kZero;
  std::string_view reducer = {};  // a weighed one, if no value can stand in
  Gradient gradient = {};         // if the plain one does not serve
};

// With `weights`. The derivatives find each element's weight as y().
struct Weighting {
  std::string_view reducer = {};  // empty if the reduction takes none
  Gradient gradient = {};
  Gradient of_weights = {};
};

struct Row {
  std::string_view name;  // of the Python function, and of the reducer
  Typing typing = Typing::kReal;
  bool takes_dtype = false;
  bool takes_initial = false;
  bool takes_exact = false;
  std::optional<Reduction> as_bool = {};  // what serves for dtype=bool, which is else refused
  bool needs_elements = false;  // else an empty slice gives what the reducer's start() finishes as
  std::optional<Reduction> without_nan = {};  // what serves for a dtype that has none
  // The reducer that gives a float64 from the exact totals of 8- and 16-bit integers, if any.
  std::string_view real_of_narrow = {};
  // A reduction with two results gives those of these two, and has their gradients.
  std::optional<std::array<Reduction, 2>> parts = {};
  Gradient gradient = {};
  Masking masking = {};
  Weighting weighting = {};
  std::string_view of_times = {};  // the weighed reducer for int64s whose least value is NaT

  int results() const { return parts ? 2 : 1; }
};

// In the order of Reduction.
std::span<const Row> all_rows();

// Both throw if there is none.
const Row& row_of(Reduction reduction);
Reduction reduction_named(std::string_view name);

}  // namespace axfold
