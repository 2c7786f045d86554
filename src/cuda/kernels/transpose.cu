// Copies that reorder a tile in shared memory, so that both arrays are met in their own order.
#include "cuda/kernels/words.cuh"

namespace axfold::cuda {
namespace {

// How much of a side the tile has: less at the side's end.
__device__ __forceinline__ int length_of(const TileSide& side, unsigned tile) {
  const int64_t left = side.span.volume - (int64_t{tile} << side.log_length);
  return static_cast<int>(std::min(left, int64_t{1} << side.log_length));
}

// One side of this block's tile. It may be several axes, so its offsets go in a table.
struct Edge {
  int log_length;
  int length;
  Offsets* table;

  __device__ __forceinline__ Edge(const TileJob& job, const TileSide& side, unsigned tile,
                                  Offsets* table, int filler)
      : log_length(side.log_length), length(length_of(side, tile)), table(table) {
    if (filler >= length) return;
    const auto place = job.walk.at(side.span, (int64_t{tile} << log_length) + filler);
    table[filler] = {place.offset[0], place.offset[1]};
  }
};

// Threads follow one edge, a bundle each, and then step across to further lines.
template <int kWords>
struct Path {
  int along;
  int first_line;
  int line_step;
  int steps;

  __device__ __forceinline__ Path(const Edge& followed, const Edge& crossed) {
    constexpr int kLogWords = std::countr_zero(unsigned{kBlock * kWords});
    const int log_step = kLogWords - followed.log_length;
    along = (threadIdx.x * kWords) & ((1 << followed.log_length) - 1);
    first_line = (threadIdx.x * kWords) >> followed.log_length;
    line_step = 1 << log_step;
    steps = along < followed.length ? (crossed.length - first_line + line_step - 1) >> log_step : 0;
  }
};

template <class W, bool kReadsPacks, bool kWritesPacks>
__global__ void __launch_bounds__(kBlock, 3) tile_copy(const __grid_constant__ TileJob job) {
  using Read = Bundle<W, kReadsPacks>;
  using Written = Bundle<W, kWritesPacks>;
  constexpr int kThreadWords = tile_words(sizeof(W), kReadsPacks) / kBlock;

  Offsets* const tables = shared_memory<Offsets>();
  const unsigned outer = blockIdx.x / job.written.tiles;
  const Edge read(job, job.read, outer % job.read.tiles, tables, threadIdx.x);
  const Edge written(job, job.written, blockIdx.x % job.written.tiles,
                     tables + (1 << read.log_length), kBlock - 1 - threadIdx.x);
  W* const tile = reinterpret_cast<W*>(written.table + (1 << written.log_length));
  const int pitch = (1 << read.log_length) + padding_words(sizeof(W));
  const auto corner = job.walk.at(job.rest, outer / job.read.tiles).offset;
  __syncthreads();

  constexpr int kReads = kThreadWords / Read::kWords;
  const Path<Read::kWords> reading(read, written);
  const std::byte* const in = job.in + corner[0] + read.table[reading.along].from;
  const Offsets* line = written.table + reading.first_line;
  Read loaded[kReads] = {};
#pragma unroll
  for (int step = 0; step < kReads; ++step, line += reading.line_step) {
    if (step < reading.steps) loaded[step].read(in + line->from);
  }
  W* cell = tile + reading.first_line * pitch + reading.along;
#pragma unroll
  for (int step = 0; step < kReads; ++step, cell += reading.line_step * pitch) {
    if (step < reading.steps) loaded[step].put(cell);
  }
  __syncthreads();  // the tile is whole

  const Path<Written::kWords> writing(written, read);
  std::byte* const out = job.out + corner[1] + written.table[writing.along].to;
  line = read.table + writing.first_line;
  cell = tile + writing.along * pitch + writing.first_line;
#pragma unroll 4
  for (int step = 0; step < writing.steps;
       ++step, line += writing.line_step, cell += writing.line_step) {
    Written words;
    words.gather([&](int k) { return cell[k * pitch]; });
    words.write(out + line->to);
  }
}

// The tile lies in shared memory as it is woven. Where it is met by planes, a thread's words are
// `planes` apart there.
template <class W, bool kPacks, bool kReadsPlanes>
__global__ void __launch_bounds__(kBlock, 3) weave(const __grid_constant__ WeaveJob job) {
  using Words = Bundle<W, kPacks>;
  constexpr int kSteps = tile_words(sizeof(W), kPacks) / kBlock / Words::kWords;
  const unsigned tile = blockIdx.x % job.length.tiles;
  const int length = length_of(job.length, tile);
  const auto corner = job.walk.at(job.rest, blockIdx.x / job.length.tiles).offset;
  const auto start = job.walk.at(job.length.span, int64_t{tile} << job.length.log_length).offset;
  const std::byte* const in = job.in + corner[0] + start[0];
  std::byte* const out = job.out + corner[1] + start[1];

  const auto cell = [](unsigned woven) {
    return shared_memory<W>() + woven +
           woven / (kBankRowBytes / sizeof(W)) * padding_words(sizeof(W));
  };
  // A thread's bundles are a block's apart in the tile: as it is woven, or plane after plane.
  const auto word_at = [](int step) {
    return (step * kBlock + static_cast<int>(threadIdx.x)) * Words::kWords;
  };
  const auto follow_woven = [&](const auto& visit) {
#pragma unroll
    for (int step = 0; step < kSteps; ++step) {
      if (word_at(step) < length * job.planes) visit(step, word_at(step));
    }
  };
  const auto follow_planes = [&](const auto& visit) {
#pragma unroll
    for (int step = 0; step < kSteps; ++step) {
      const int plane = word_at(step) >> job.length.log_length;
      const int along = word_at(step) & ((1 << job.length.log_length) - 1);
      if (plane < job.planes && along < length) visit(step, plane, along);
    }
  };
  const auto planar_offset = [&](int plane, int along) {
    return static_cast<unsigned>(plane) * job.plane_stride + along * int{sizeof(W)};
  };

  Words loaded[kSteps] = {};
  if constexpr (kReadsPlanes) {
    follow_planes([&](int step, int plane, int along) {
      loaded[step].read(in + planar_offset(plane, along));
    });
    follow_planes([&](int step, int plane, int along) {
#pragma unroll
      for (int k = 0; k < Words::kWords; ++k)
        *cell((along + k) * job.planes + plane) = loaded[step].word(k);
    });
    __syncthreads();
    follow_woven([&](int /*step*/, int woven) {
      Words words;
      words.get(cell(woven));
      words.write(out + woven * sizeof(W));
    });
  } else {
    follow_woven([&](int step, int woven) { loaded[step].read(in + woven * sizeof(W)); });
    follow_woven([&](int step, int woven) { loaded[step].put(cell(woven)); });
    __syncthreads();
    follow_planes([&](int /*step*/, int plane, int along) {
      Words words;
      words.gather([&](int k) { return *cell((along + k) * job.planes + plane); });
      words.write(out + planar_offset(plane, along));
    });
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
