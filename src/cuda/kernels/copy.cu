// Copies and transposes. All but the converting one are keyed on the size of a word.
#include "cuda/kernels/elements.cuh"

namespace axfold::cuda {
namespace {

template <int kBytes>
using Word = std::conditional_t<kBytes == 16, Pack<uint64_t, 2>, Unsigned<kBytes>>;

// A block takes words that are consecutive in the destination.
__device__ __forceinline__ int64_t word_index(int step) {
  return (int64_t{blockIdx.x} * kWordsPerThread + step) * kBlock + threadIdx.x;
}

template <class W>
__global__ void __launch_bounds__(kBlock) run_copy(const __grid_constant__ CopyJob job) {
  W words[kWordsPerThread] = {};
  int64_t offsets[kWordsPerThread] = {};
#pragma unroll
  for (int step = 0; step < kWordsPerThread; ++step) {
    if (word_index(step) >= job.words.volume) continue;
    const auto place = job.walk.at(job.words, word_index(step));
    words[step] = load<W>(job.in + place.offset[0]);
    offsets[step] = place.offset[1];
  }
#pragma unroll
  for (int step = 0; step < kWordsPerThread; ++step) {
    if (word_index(step) < job.words.volume) store(job.out + offsets[step], words[step]);
  }
}

__global__ void __launch_bounds__(kBlock) convert(const __grid_constant__ CopyJob job) {
#pragma unroll 1
  for (int step = 0; step < kWordsPerThread && word_index(step) < job.words.volume; ++step) {
    const auto place = job.walk.at(job.words, word_index(step));
    const uint64_t raw = load_any(job.in + place.offset[0], job.from, job.to.dtype);
    store_any(job.out + place.offset[1], job.to, raw, job.to.dtype);
  }
}

// One side of this block's tile.
template <bool kTabled>
struct Edge {
  const TileSide& side;
  int64_t first;
  int length;  // less than a tile's at the end of the side
  Offsets* table;

  __device__ __forceinline__ Edge(const TileSide& side, unsigned tile, Offsets* table)
      : side(side),
        first(int64_t{tile} << side.log_length),
        length(static_cast<int>(std::min(side.span.volume - first, int64_t{1} << side.log_length))),
        table(table) {}

  __device__ __forceinline__ void fill_table(const Walk<2>& walk) const {
    for (int i = threadIdx.x; i < length; i += kBlock) {
      const auto place = walk.at(side.span, first + i);
      table[i] = {place.offset[0], place.offset[1]};
    }
  }

  __device__ __forceinline__ Offsets operator[](int i) const {
    if constexpr (kTabled) return table[i];
    return {(first + i) * side.stride.from, (first + i) * side.stride.to};
  }
};

// Threads follow one side of the tile, a pack each, and then step across to the next line.
struct Slot {
  int along;
  int across;
};

template <int kPack>
__device__ __forceinline__ Slot slot_of(int step, const TileSide& along) {
  const int element = (step * kBlock + static_cast<int>(threadIdx.x)) * kPack;
  return {element & ((1 << along.log_length) - 1), element >> along.log_length};
}

template <class W, TileKind kKind>
__global__ void __launch_bounds__(kBlock, 2) tile_copy(const __grid_constant__ TileJob job) {
  constexpr bool kTabled = kKind == TileKind::kPacked;
  constexpr int kPack = kKind == TileKind::kVector ? kPackBytes / sizeof(W) : 1;
  constexpr int kSteps = tile_elements(kKind, sizeof(W)) / kPack / kBlock;
  using Words = Pack<W, kPack>;

  Offsets* const read_table = shared_memory<Offsets>();
  Offsets* const written_table = read_table + (kTabled ? 1 << job.read.log_length : 0);
  W* const tile = reinterpret_cast<W*>(written_table + (kTabled ? 1 << job.written.log_length : 0));
  const int pitch = tile_pitch(job.read, sizeof(W));

  const unsigned line = blockIdx.x / job.written.tiles;
  const Edge<kTabled> written(job.written, blockIdx.x % job.written.tiles, written_table);
  const Edge<kTabled> read(job.read, line % job.read.tiles, read_table);
  const auto corner = job.walk.at(job.rest, line / job.read.tiles);
  if constexpr (kTabled) {
    read.fill_table(job.walk);
    written.fill_table(job.walk);
    __syncthreads();
  }

  Words loaded[kSteps] = {};
#pragma unroll
  for (int step = 0; step < kSteps; ++step) {
    const auto [r, w] = slot_of<kPack>(step, job.read);
    if (r >= read.length || w >= written.length) continue;
    loaded[step] = load<Words>(job.in + corner.offset[0] + read[r].from + written[w].from);
  }
#pragma unroll
  for (int step = 0; step < kSteps; ++step) {
    const auto [r, w] = slot_of<kPack>(step, job.read);
    for (int k = 0; k < kPack; ++k) tile[w * pitch + r + k] = loaded[step].item[k];
  }
  __syncthreads();  // the tile is whole
#pragma unroll
  for (int step = 0; step < kSteps; ++step) {
    const auto [w, r] = slot_of<kPack>(step, job.written);
    if (r >= read.length || w >= written.length) continue;
    Words words;
    for (int k = 0; k < kPack; ++k) words.item[k] = tile[(w + k) * pitch + r];
    store(job.out + corner.offset[1] + read[r].to + written[w].to, words);
  }
}

auto for_word(int64_t bytes, const auto& choose) {
  if (bytes == 1) return choose(Word<1>());
  if (bytes == 2) return choose(Word<2>());
  if (bytes == 4) return choose(Word<4>());
  return bytes == 8 ? choose(Word<8>()) : choose(Word<16>());
}

}  // namespace

Kernel<CopyJob> run_copy_kernel(int64_t word_bytes) {
  return for_word(word_bytes, []<class W>(W) -> Kernel<CopyJob> { return run_copy<W>; });
}

Kernel<CopyJob> convert_kernel() { return convert; }

Kernel<TileJob> tile_kernel(TileKind kind, int64_t word_bytes) {
  return for_word(word_bytes, [kind]<class W>(W) -> Kernel<TileJob> {
    if (kind == TileKind::kVector) return tile_copy<W, TileKind::kVector>;
    if (kind == TileKind::kScalar) return tile_copy<W, TileKind::kScalar>;
    return tile_copy<W, TileKind::kPacked>;
  });
}

}  // namespace axfold::cuda
