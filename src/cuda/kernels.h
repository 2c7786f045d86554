// The kernels, as the code that launches them sees them. Each takes one job.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "axfold/dtype.h"
#include "cuda/gpu.h"
#include "cuda/sweep.h"
#include "cuda/walk.h"
#include "plan/axis.h"
#include "reducers/exact_rounding.h"
#include "reducers/parameters.h"

namespace axfold::reducers {
struct LongTotal;
}

namespace axfold::cuda {

template <class Job>
using Kernel = void (*)(Job);

// How the elements of an array are reached.
enum class Access : uint8_t {
  kBytewise,  // unaligned, swapped, of an unusual dtype, or converted in a way that rounds
  kScalar,
  kPacked,  // neighbours lie side by side, aligned for one load
};

struct Format {
  DType dtype;
  DType through;  // on the way in, an element is first converted to this
  uint8_t bytes;  // of an element
  bool swapped;
  Access access;
};

// Whether kernels of a working type have straight code for a dtype. Any other must go bytewise.
bool is_usual(DType dtype, DType working);

// ---- Reductions

inline constexpr int kGroup = 8;  // elements that a thread takes in at once

// A block has 2^log_strands threads for each of 2^log_across outputs.
struct Team {
  int log_strands;
  int log_across;
  bool
      strands_adjacent;  // as rows want; in columns, neighbouring threads have neighbouring outputs

  __host__ __device__ int strands() const { return 1 << log_strands; }
  __host__ __device__ int across() const { return 1 << log_across; }
  __host__ __device__ int threads() const { return strands() << log_across; }
};

// See plan/companions.h. The bits are of the dtype that the elements go through.
struct CompanionJob {
  const std::byte* where;  // either may be null
  const std::byte* weights;
  Format where_format;
  Format weight_format;
  Walk<2> walk;
  Span places;    // offsets: where, weights
  int64_t count;  // of the places in a slice
  bool is_even;   // a group's companions lie `strides` apart
  Offsets strides;
  bool has_initial;
  uint64_t stand_in, one, initial;
};

// The groups of a slice, or its ends.
struct Pieces {
  Span span;  // offsets: input, index
  Offsets origin;
  int in_chunk;
  int full_chunks;
  int in_next_chunk;  // any after that has none
};

// From one of a strand's groups to its next with no division, if the groups have at most two axes.
struct Hop {
  Offsets plain;
  Offsets carry;  // more, where it passes the end of the inner axis
  int positions;  // along that axis
  int extent;
};

struct FoldJob {
  const std::byte* in;
  std::byte* out[2];
  Format from;
  Format to;

  Walk<2> walk;
  Span kept;        // offsets: input, output
  Offsets next;     // from an output to its neighbour, in a wide or a staged kernel
  Offsets element;  // from one to the next in a group: input, index
  Pieces groups;
  Pieces ends;
  int end_size;
  int log_strands;  // of a chunk
  bool hops;        // the groups have `hop`, no companions, and no element that is read bytewise
  Hop hop;

  Team team;
  int live_strands;  // of the team: all, but in the second pass
  Divisor bands;     // blocks for each part
  int log_split;     // a chunk's strands are divided among so many parts
  int parts;
  std::byte* partials;  // [part][output], if there are several parts
  int merged_run;       // in the second pass, the partials for each thread; else 0

  int staged_rows;  // for each block
  int row_bytes;    // from the first of a staged row to its last

  int finisher;
  reducers::Counts counts;
  CompanionJob companions;
};

inline constexpr int kWideColumns = 4;  // outputs for each thread of a wide kernel

// Only hot reducers have the last two kernels.
struct FoldKernels {
  Kernel<FoldJob> any;     // null if none was found
  Kernel<FoldJob> wide;    // for packed columns, if the working type has 4 bytes
  Kernel<FoldJob> staged;  // for short rows, through shared memory
  DType working;           // float32, float64, int32, int64 or uint64
  int finisher;
  int state_bytes;
  bool weighed;
  bool merges_slowly;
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

// ---- Copies. A word is 1, 2, 4, 8 or 16 bytes.

// The words that a thread holds at once.
constexpr int words_in_flight(int64_t word_bytes) {
  return word_bytes == 1 ? 32 : static_cast<int>(64 / word_bytes);
}

struct CopyJob {
  const std::byte* in;
  std::byte* out;
  Format from;  // these two only if it converts
  Format to;
  Sweep<2> words;
};

Kernel<CopyJob> run_copy_kernel(int64_t word_bytes);
Kernel<CopyJob> repeat_kernel(int64_t word_bytes);  // fills a pack with each word that it reads
Kernel<CopyJob> convert_kernel();

// The most words in a tile, which is read a word or a pack at a time.
constexpr int tile_words(int64_t word_bytes, bool reads_packs) {
  return reads_packs ? static_cast<int>(kTileBytes / word_bytes)
                     : kBlock * words_in_flight(word_bytes);
}

// Shared memory is padded by so many words at a time, so that threads going across meet no
// conflict of banks.
constexpr int padding_words(int64_t word_bytes) {
  return word_bytes < 4 ? static_cast<int>(4 / word_bytes) : 1;
}

// A tile is compact in the source along one side and in the destination along the other.
struct TileSide {
  Span span;
  int log_length;  // of a tile, which is at most a block's threads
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

Kernel<TileJob> tile_kernel(int64_t word_bytes, bool reads_packs, bool writes_packs);

// Between a few long *planes*, and one *woven* run that has a word of each in turn.
struct WeaveJob {
  const std::byte* in;
  std::byte* out;
  Walk<2> walk;
  TileSide length;  // of a plane
  Span rest;
  int planes;
  int64_t plane_stride;
};

// A woven tile is padded after every so many bytes: one row of banks.
inline constexpr int kBankRowBytes = 128;

Kernel<WeaveJob> weave_kernel(int64_t word_bytes, bool moves_packs, bool reads_planes);

// ---- Gradients, arithmetic and scales

inline constexpr int kOperands = reducers::kDerivativeOperands;
inline constexpr int kRun = 4;  // elements that a thread takes at each step

// The operands that may change from step to step are the first, and this one.
inline constexpr int kStreamedOfDerivative = 2;
inline constexpr int kStreamedOfFormula = 1;

struct ElementwiseJob {
  const std::byte* in[kOperands];  // null if unused
  std::byte* out;
  Format formats[kOperands + 1];
  Sweep<kOperands + 1> runs;
  std::array<int64_t, kOperands + 1> strides;  // within a run
  int run_size;
  Cutoff long_steps;  // a thread's first steps, whose runs have one more; by its innermost position
  int rule;           // which of the kernel's derivatives or formulas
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
