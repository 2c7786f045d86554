// Copies that reorder a tile in shared memory, so that both arrays are met in their own order.
#include "cuda/kernels/words.cuh"

namespace axfold::cuda {
namespace {

// How much of a side the tile has: less at the side's end.
__device__ __forceinline__ int length_of(const TileSide& side, unsigned tile) {
  const int64_t left = side.span.volume - (int64_t{tile} << side.log_length);
  return static_cast<int>(std::min(left, int64_t{1} << side.log_length));
}

// One side of this block's tile. It may be several axes, so its offsets go in a table. Beyond the
// side's end the last is repeated, so that loads need no condition.
struct Edge {
  int log_length;
  int length;
  Offsets* table;

  __device__ __forceinline__ Edge(const TileJob& job, const TileSide& side, unsigned tile,
                                  Offsets* table, int entry)
      : log_length(side.log_length), length(length_of(side, tile)), table(table) {
    if (entry >= 1 << log_length) return;
    const auto place =
        job.walk.at(side.span, (int64_t{tile} << log_length) + std::min(entry, length - 1));
    table[entry] = {place.offset[0], place.offset[1]};
  }
};

// Threads follow one edge, a bundle each, and then step across to further lines.
template <int kWords>
struct Path {
  int along;
  int first_line;
  int line_step;

  __device__ __forceinline__ explicit Path(const Edge& followed)
      : along((threadIdx.x * kWords) & ((1 << followed.log_length) - 1)),
        first_line((threadIdx.x * kWords) >> followed.log_length),
        line_step((kBlock * kWords) >> followed.log_length) {}

  // Calls visit(step, line) for each of a power of two of lines.
  template <int kMostSteps>
  __device__ __forceinline__ void follow(int lines, const auto& visit) const {
#pragma unroll
    for (int step = 0; step < kMostSteps; ++step) {
      const int line = first_line + step * line_step;
      if ((step & (step - 1)) == 0 && line >= lines) break;
      visit(step, line);
    }
  }
};

template <class W, bool kReadsPacks, bool kWritesPacks>
__global__ void __launch_bounds__(kBlock, 2) tile_copy(const __grid_constant__ TileJob job) {
  using Read = Bundle<W, kReadsPacks>;
  using Written = Bundle<W, kWritesPacks>;

  Offsets* const tables = shared_memory<Offsets>();
  const unsigned outer = blockIdx.x / job.written.tiles;
  const Edge read(job, job.read, outer % job.read.tiles, tables, threadIdx.x);
  const Edge written(job, job.written, blockIdx.x % job.written.tiles,
                     tables + (1 << read.log_length), kBlock - 1 - threadIdx.x);
  W* const tile = reinterpret_cast<W*>(written.table + (1 << written.log_length));
  const int pitch = (1 << read.log_length) + padding_words(sizeof(W));
  const auto corner = job.walk.at(job.rest, outer / job.read.tiles).offset;
  __syncthreads();

  constexpr int kReads = tile_words(sizeof(W), kReadsPacks) / kBlock / Read::kWords;
  const Path<Read::kWords> reading(read);
  const std::byte* const in =
      job.in + corner[0] + read.table[std::min(reading.along, read.length - Read::kWords)].from;
  Read loaded[kReads] = {};
  reading.template follow<kReads>(1 << written.log_length, [&](int step, int line) {
    loaded[step].read(in + written.table[line].from);
  });
  reading.template follow<kReads>(1 << written.log_length, [&](int step, int line) {
    loaded[step].put(tile + line * pitch + reading.along);
  });
  __syncthreads();  // the tile is whole

  const Path<Written::kWords> writing(written);
  if (writing.along >= written.length) return;
  std::byte* const out = job.out + corner[1] + written.table[writing.along].to;
#pragma unroll 4
  for (int line = writing.first_line; line < read.length; line += writing.line_step) {
    Written words;
    words.gather([&](int k) { return tile[(writing.along + k) * pitch + line]; });
    words.write(out + read.table[line].to);
  }
}

// The tile lies in shared memory as it is woven. Where it is met by planes, a thread's words are
// `planes` apart there.
template <class W, bool kPacks, bool kReadsPlanes>
__global__ void __launch_bounds__(kBlock, 2) weave(const __grid_constant__ WeaveJob job) {
  using Words = Bundle<W, kPacks>;
  constexpr int kSteps = tile_words(sizeof(W), kPacks) / kBlock / Words::kWords;
  const unsigned tile = blockIdx.x % job.length.tiles;
  const int length = length_of(job.length, tile);
  const auto corner = job.walk.at(job.rest, blockIdx.x / job.length.tiles).offset;
  const auto start = job.walk.at(job.length.span, int64_t{tile} << job.length.log_length).offset;
  const std::byte* const in = job.in + corner[0] + start[0];
  std::byte* const out = job.out + corner[1] + start[1];

  const auto padded = [](unsigned woven) {
    return woven + woven / (kBankRowBytes / sizeof(W)) * padding_words(sizeof(W));
  };
  W* const cells = shared_memory<W>();

  // A thread's bundles are a block's apart in the tile: as it is woven, or plane after plane.
  constexpr int kStride = kBlock * Words::kWords;
  const int first = threadIdx.x * Words::kWords;
  const int woven_left = length * job.planes - first;
  const auto plane_of = [&](int word) { return word >> job.length.log_length; };
  const auto along_of = [&](int word) { return word & ((1 << job.length.log_length) - 1); };
  const auto planar_offset = [&](unsigned plane, unsigned along) {
    return plane * job.plane_stride + along * unsigned{sizeof(W)};
  };
  const auto planar_cell = [&](int word, int k) -> W& {
    return cells[padded((along_of(word) + k) * job.planes + plane_of(word))];
  };

  Words loaded[kSteps] = {};
  if constexpr (kReadsPlanes) {
    // What lies beyond the planes' ends is read from before them, and never written.
    const auto follow_planes = [&](const auto& visit) {
#pragma unroll
      for (int step = 0; step < kSteps; ++step) {
        if (plane_of(first + step * kStride) >= job.planes) break;
        visit(step, first + step * kStride);
      }
    };
    follow_planes([&](int step, int word) {
      loaded[step].read(
          in + planar_offset(plane_of(word), std::min(along_of(word), length - Words::kWords)));
    });
    follow_planes([&](int step, int word) {
#pragma unroll
      for (int k = 0; k < Words::kWords; ++k) planar_cell(word, k) = loaded[step].word(k);
    });
    __syncthreads();
#pragma unroll 4
    for (int step = 0; step * kStride < woven_left; ++step) {
      Words words;
      words.get(cells + padded(first) + step * padded(kStride));
      words.write(out + (first + step * kStride) * sizeof(W));
    }
  } else {
#pragma unroll
    for (int step = 0; step < kSteps; ++step) {
      if (step * kStride < woven_left)
        loaded[step].read(in + first * sizeof(W) + step * kStride * sizeof(W));
    }
#pragma unroll
    for (int step = 0; step < kSteps; ++step) {
      loaded[step].put(cells + padded(first) + step * padded(kStride));
    }
    __syncthreads();
#pragma unroll 4
    for (int word = first; word < job.planes << job.length.log_length; word += kStride) {
      Words words;
      words.gather([&](int k) { return planar_cell(word, k); });
      if (along_of(word) < length) words.write(out + planar_offset(plane_of(word), along_of(word)));
    }
  }
}

// Returns choose(the word, whether the first is set, whether the second is), as constants.
auto for_word_and_flags(int64_t word_bytes, bool first, bool second, const auto& choose) {
  return for_word(word_bytes, [&](auto word) {
    const auto with_first = [&](auto is_first) {
      return second ? choose(word, is_first, std::true_type())
                    : choose(word, is_first, std::false_type());
    };
    return first ? with_first(std::true_type()) : with_first(std::false_type());
  });
}

// The widest word is a pack already.
template <class W, class Wanted>
inline constexpr bool kPacksOf = Wanted::value && sizeof(W) < kPackBytes;

}  // namespace

Kernel<TileJob> tile_kernel(int64_t word_bytes, bool reads_packs, bool writes_packs) {
  return for_word_and_flags(
      word_bytes, reads_packs, writes_packs,
      []<class W, class Reads, class Writes>(W, Reads, Writes) -> Kernel<TileJob> {
        return tile_copy<W, kPacksOf<W, Reads>, kPacksOf<W, Writes>>;
      });
}

Kernel<WeaveJob> weave_kernel(int64_t word_bytes, bool moves_packs, bool reads_planes) {
  return for_word_and_flags(
      word_bytes, moves_packs, reads_planes,
      []<class W, class Packs, class Planes>(W, Packs, Planes) -> Kernel<WeaveJob> {
        return weave<W, kPacksOf<W, Packs>, Planes::value>;
      });
}

}  // namespace axfold::cuda
