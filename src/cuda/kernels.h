// The kernels, as the code that launches them sees them. Each takes one job.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "axfold/dtype.h"
#include "cuda/walk.h"
#include "plan/axis.h"
#include "reducers/exact_rounding.h"
#include "reducers/parameters.h"

namespace axfold::reducers {
struct LongTotal;
}

namespace axfold::cuda {

inline constexpr int kWarp = 32;
inline constexpr int kBlock = 256;     // the most threads in a block
inline constexpr int kPackBytes = 16;  // the widest load

template <class Job>
using Kernel = void (*)(Job);

// How the elements of an array are reached.
enum class Access : uint8_t {
  kBytewise,  // unaligned, swapped, or converted in a way that rounds
  kScalar,
  kPacked,  // neighbours lie side by side, aligned for one load
};

struct Format {
  DType dtype;
  DType through;  // on the way in, an element is first converted to this
  bool swapped;
  Access access;
};

// ---- Reductions

inline constexpr int kGroup = 8;        // elements that a thread takes in at once
inline constexpr int kWideColumns = 4;  // outputs for each thread of a wide kernel

// A block is `strands` threads for each of `across` outputs. Both are powers of two.
struct Team {
  int strands;
  int across;
  bool
      strands_adjacent;  // as rows want; in columns, neighbouring threads have neighbouring outputs
};

// See plan/companions.h. The bits are of the dtype that the elements go through.
struct CompanionJob {
  bool is_on;
  bool has_initial;
  const std::byte* where;  // either may be null
  const std::byte* weights;
  Format where_format;
  Format weight_format;
  Walk<2> walk;
  Span places;    // offsets: where, weights
  int64_t count;  // of the places in a slice
  uint64_t stand_in, one, initial;
};

struct FoldJob {
  const std::byte* in;
  std::byte* out[2];
  Format from;
  Format to;

  Walk<2> walk;
  Span kept;    // offsets: input, output
  Span groups;  // offsets: input, index
  Axis inner;   // the axis along which a group lies
  int64_t first_index;
  int64_t column_stride;  // in the output, between those of a wide thread

  Team team;
  uint32_t bands;  // blocks for each chunk
  int64_t chunk_groups;
  int64_t chunks;
  std::byte* partials;  // [chunk][output], if there are several chunks
  bool merges;          // this is the second pass, which reads them
  bool rescues;         // this round computes doubtful float64 results again

  int finisher;
  reducers::Counts counts;
  CompanionJob companions;
};

struct FoldKernels {
  Kernel<FoldJob> any;   // null if none was found
  Kernel<FoldJob> wide;  // for packed columns of floats; only hot reducers have one
  DType working;         // float32, float64, int32, int64 or uint64
  int finisher;
  int results;
  int state_bytes;
  bool rescues;
  bool weighed;
};

// ---- Exact sums

// Each of a slice's `shares` threads adds into a long total of its own. Then one thread merges
// them.
struct ExactJob {
  const std::byte* in;
  const std::byte* where;  // it may be null
  std::byte* out;
  Format from, where_format, to;
  Walk<2> in_walk, out_walk;
  Span places;   // offsets: input, where
  Span outputs;  // offsets: output
  int64_t count;
  int64_t first_slice, slices;
  int64_t shares;
  reducers::LongTotal* totals;  // [slice][share]
  bool skips_nan;
  reducers::ExactRounding rounding;
};

int64_t long_total_bytes();
Kernel<ExactJob> exact_adding_kernel();
Kernel<ExactJob> exact_rounding_kernel();

// ---- Copies

inline constexpr int kWordsPerThread = 4;

struct CopyJob {
  const std::byte* in;
  std::byte* out;
  Format from;  // these two only if it converts
  Format to;
  Walk<2> walk;
  Span words;
};

// A tile is compact in the source along one side and in the destination along the other.
struct TileSide {
  Span span;
  Offsets stride;  // if the span is one axis
  int log_length;  // of a tile
  uint32_t tiles;
};

struct TileJob {
  const std::byte* in;
  std::byte* out;
  Walk<2> walk;
  TileSide read;
  TileSide written;
  Span rest;
};

enum class TileKind : uint8_t {
  kVector,  // each side is one axis, moved 16 bytes at a time
  kScalar,  // each side is one axis
  kPacked,  // a side is several short axes, whose offsets go in a table
};

// The most that a tile holds.
constexpr int tile_elements(TileKind kind, int64_t bytes) {
  if (kind == TileKind::kPacked) return 1024;
  return static_cast<int>(16384 / (kind == TileKind::kVector || bytes > 4 ? bytes : 4));
}

// Padded by a bank of shared memory, so that threads going across meet no conflict.
constexpr int tile_pitch(const TileSide& read, int64_t bytes) {
  return (1 << read.log_length) + (bytes < 4 ? static_cast<int>(4 / bytes) : 1);
}

// A word is 1, 2, 4, 8 or 16 bytes.
Kernel<CopyJob> run_copy_kernel(int64_t word_bytes);
Kernel<CopyJob> convert_kernel();
Kernel<TileJob> tile_kernel(TileKind kind, int64_t word_bytes);

// ---- Gradients, arithmetic and scales

inline constexpr int kOperands = reducers::kDerivativeOperands;
inline constexpr int kRun = 4;

struct ElementwiseJob {
  const std::byte* in[kOperands];  // null if unused
  std::byte* out;
  Format formats[kOperands + 1];
  Walk<kOperands + 1> walk;
  Span runs;
  int64_t inner_extent;
  std::array<int64_t, kOperands + 1> inner_strides;
  int rule;  // which of the kernel's derivatives or formulas
  reducers::DerivativeOptions options;
};

struct GradientKernel {
  Kernel<ElementwiseJob> kernel;  // null if none was found
  int rule;
};

// The working type is float32, float64, int32 or int64.
Kernel<ElementwiseJob> formula_kernel(DType working);

struct ConstantJob {
  uint64_t* out;
  uint64_t bits;
};

Kernel<ConstantJob> constant_kernel();

struct ScaleJob {
  double* peaks;  // [1 + weights][channels]; the scales replace the first row
  int64_t weights;
  int64_t channels;
  double alpha;
};

Kernel<ScaleJob> scale_kernel();

// ---- Finding a family's kernels by name

// Defined in kernels/family.cuh.
template <class Family>
struct FamilyKernels {
  static void find_reducer(std::string_view name, DType reads, FoldKernels& found);
  static void find_derivative(std::string_view name, DType working, GradientKernel& found);
};

template <class... Families>
struct Search {
  static FoldKernels reducer(std::string_view name, DType reads) {
    FoldKernels found{};
    (FamilyKernels<Families>::find_reducer(name, reads, found), ...);
    return found;
  }
  static GradientKernel derivative(std::string_view name, DType working) {
    GradientKernel found{};
    (FamilyKernels<Families>::find_derivative(name, working, found), ...);
    return found;
  }
};

}  // namespace axfold::cuda
