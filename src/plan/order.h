// The constants that fix the order of floating-point arithmetic. Changing one changes users' bits.
//
// The elements of a slice are dealt to *strands* in turn. A strand takes them a *group* at a time,
// as a tree, into a wide total. Strands merge in pairs. A long slice is first cut into *chunks*,
// which merge from left to right. All of it follows from the reduced axes' extents and strides,
// so neither the registers' width, the threads, the address nor other slices can change a result.
#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>

namespace axfold::order {

inline constexpr int kGroup = 8;

// One cache line of the type in which groups are added.
constexpr int64_t strands(int64_t element_bytes) { return element_bytes == 8 ? 8 : 16; }

// A slice with fewer steps has one strand, and is vectorized across its neighbours instead.
inline constexpr int64_t kRowStepsForStrands = 4;
inline constexpr int64_t kStepsForStrands = 16;
// So one that is shorter than this, and is no row, has one strand and one chunk.
inline constexpr int64_t kLeastLongSlice = 128;
// A slice that is one row, and no longer than this, has no tail: its last strands take the rest.
inline constexpr int64_t kLongestPlainRow = 4096;

// Of several reduced axes, a short and dense inner one serves as the strands just as it is.
inline constexpr int64_t kMostWholeStrands = 512;
inline constexpr int64_t kDenseStrideBytes = 64;
// A sparser one has room for a vector between its steps, so strands must leave each this many.
inline constexpr int64_t kSparseRunSteps = 4;

// An inner axis with so few steps, this far apart, is walked outside a longer one.
inline constexpr int64_t kFewSteps = 4;
inline constexpr int64_t kApartStrideBytes = 256;

// Elements this far apart are a column of something wide, whose rows fill vectors with no strands.
inline constexpr int64_t kWideStrideBytes = 256;

// The same of a slice's steps, which strands have already spread apart.
constexpr bool is_wide(int64_t step_bytes, int64_t strands) {
  return step_bytes >= kWideStrideBytes * (strands > 1 ? 16 : 1);
}

// A cumulative sum goes in *legs* of this many steps; see reducers/running_total.h.
inline constexpr int64_t kLegSteps = 128;

// A softmax takes a slice as a row, with strands, if it is this long and its elements are closer
// than kDenseStrideBytes. Else it is a column. Longer slices than these leave the cache, and are
// folded.
inline constexpr int64_t kLeastSoftmaxRow = 32;
inline constexpr int64_t kLongestSoftmaxRow = 1 << 18;
inline constexpr int64_t kLongestSoftmaxColumn = 4096;

// Enough to share a long slice among threads; few enough that merging them costs nothing.
inline int64_t chunks(int64_t count, bool is_wide) {
  const auto root = static_cast<uint64_t>(std::sqrt(static_cast<double>(count)));
  return static_cast<int64_t>(
      std::bit_floor(std::clamp<uint64_t>(root / (is_wide ? 8 : 48), 1, 256)));
}

// ---- Groups and segments; see cpu/grouped/job.h. A `stride` is the bytes between two places.

// Closer places are read as float32 or in 8 bytes, which have kernels for one lane.
constexpr bool widens_members(int64_t stride) { return stride < kDenseStrideBytes; }

// Labels are sorted into lists if they are few beside their rows, and if a table would be large.
constexpr bool sorts_labels(int64_t length, int64_t stride, int64_t groups, int64_t element_bytes) {
  return length <= 1 << 20 && stride >= 128 &&
         (stride > 512 || groups > (128 << 10) / stride || element_bytes < 4);
}

// A longer list is cut into pieces of this many members, which merge from left to right.
constexpr int64_t list_piece(int64_t stride) { return stride >= 128 ? 1024 : 16384; }

// A block of labels is folded in runs if they are this long on average, and else member by member.
inline constexpr int64_t kLabelBlock = 512;
inline constexpr int64_t kLeastMeanRun = 6;

// A large state is dear to visit for each member. So the other blocks of a *round* of this many
// labels are sorted into lists instead. It is 0 if they are not.
constexpr int64_t label_round(int64_t stride, int64_t groups, int fields) {
  if (fields < 4 || stride < 32 || groups > 16384) return 0;
  return std::max<int64_t>(16 * groups / kLabelBlock, 8) * kLabelBlock;
}

constexpr int64_t table_copies(int64_t length, int64_t groups) {
  return groups <= 16 && length >= 8192 ? 4 : 1;
}

// Each chunk has a table, so there are few unless the groups are large.
inline int64_t table_chunk(int64_t length, int64_t groups) {
  const int64_t members = length / groups;
  const auto root = static_cast<int64_t>(std::sqrt(static_cast<double>(members) / 8));
  const int64_t wanted = std::max<int64_t>(root, members >= 4 ? 2 : 1);
  const auto count = static_cast<int64_t>(
      std::bit_floor<uint64_t>(std::clamp<int64_t>(std::min(wanted, length / 8192), 1, 64)));
  return (length / count / kLabelBlock + 1) * kLabelBlock;
}

}  // namespace axfold::order
