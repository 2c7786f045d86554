// What copies move. They are keyed on the size of a word, and know no dtype.
#pragma once

#include "cuda/kernels/elements.cuh"

namespace axfold::cuda {

template <int kBytes>
using Word =
    std::conditional_t<kBytes == kPackBytes, Pack<uint32_t, kPackBytes / 4>, Unsigned<kBytes>>;

// A word in whole registers; see runs.cuh.
template <class W>
using Held = std::conditional_t<sizeof(W) < 4, uint32_t, W>;

// Words that lie side by side in global memory, and move there in one instruction: a pack of them,
// or one alone.
template <class W, bool kPacks>
struct Bundle {
  static constexpr int kWords = kPacks ? kPackBytes / sizeof(W) : 1;
  static constexpr int kInItem = kPacks ? sizeof(Held<W>) / sizeof(W) : 1;
  using Items = Pack<Held<W>, kWords / kInItem>;

  Items items;

  __device__ __forceinline__ void read(const std::byte* from) {
    if constexpr (kPacks) {
      items = load<Items>(from);
    } else {
      items.item[0] = load<W>(from);
    }
  }

  __device__ __forceinline__ void write(std::byte* to) const {
    if constexpr (kPacks) {
      store(to, items);
    } else {
      store(to, word(0));
    }
  }

  __device__ __forceinline__ W word(int k) const {
    if constexpr (kInItem > 1) {
      return items.item[k / kInItem] >> (k % kInItem * 8 * sizeof(W));
    } else {
      return items.item[k];
    }
  }

  // The rest are for shared memory.

  // From word_at(k), wherever each lies.
  __device__ __forceinline__ void gather(const auto& word_at) {
#pragma unroll
    for (int k = 0; k < kWords; ++k) {
      const Held<W> word = word_at(k);
      if constexpr (kInItem > 1) {
        const int shift = k % kInItem * 8 * sizeof(W);
        items.item[k / kInItem] = shift == 0 ? word : items.item[k / kInItem] + (word << shift);
      } else {
        items.item[k] = word;
      }
    }
  }

  // To and from words that lie side by side, aligned as an item is.
  __device__ __forceinline__ void put(W* to) const {
    using Item = std::conditional_t<kPacks, Held<W>, W>;
#pragma unroll
    for (int i = 0; i < kWords / kInItem; ++i) reinterpret_cast<Item*>(to)[i] = items.item[i];
  }

  __device__ __forceinline__ void get(const W* from) {
    using Item = std::conditional_t<kPacks, Held<W>, W>;
#pragma unroll
    for (int i = 0; i < kWords / kInItem; ++i)
      items.item[i] = reinterpret_cast<const Item*>(from)[i];
  }
};

// Returns choose(a word of that size).
auto for_word(int64_t bytes, const auto& choose) {
  if (bytes == 1) return choose(Word<1>());
  if (bytes == 2) return choose(Word<2>());
  if (bytes == 4) return choose(Word<4>());
  return bytes == 8 ? choose(Word<8>()) : choose(Word<16>());
}

}  // namespace axfold::cuda
