// Kernels between 2 to 4 interleaved channels and as many planes.
#pragma once

#include <utility>

#include "cpu/kernels/fetcher.h"
#include "cpu/kernels/tiles.h"

namespace axfold::cpu::AXFOLD_TARGET {

template <class T, int N>
using Register = hn::Vec<hn::FixedTag<T, N>>;

// AVX-512 picks any elements of two registers at once, unless they are bytes. Highway's way is for
// 16 bytes at a time, and takes three times as many shuffles.
template <class T>
inline constexpr bool kPicksFromPairs = kVectorBytes == 64 && sizeof(T) > 1;

// Lane i is element kSource(i) of the registers, end to end.
template <class T, auto kSource, class Vector, size_t kCount, size_t... kLane>
AXFOLD_INLINE Vector picked(const Vector (&from)[kCount], std::index_sequence<kLane...> /*lanes*/) {
  using Raw [[gnu::vector_size(sizeof(Vector))]] = T;
  constexpr size_t kPair = 2 * sizeof...(kLane);
  const auto raw = [&](size_t i) AXFOLD_LAMBDA { return reinterpret_cast<Raw>(from[i].raw); };
  Raw result = __builtin_shufflevector(raw(0), raw(1), (kSource(kLane) % kPair)...);
  if constexpr (kCount == 3) {
    result = __builtin_shufflevector(
        result, raw(2), (kSource(kLane) < kPair ? kLane : kSource(kLane) - kPair / 2)...);
  } else if constexpr (kCount == 4) {
    const Raw upper = __builtin_shufflevector(raw(2), raw(3), (kSource(kLane) % kPair)...);
    result = __builtin_shufflevector(result, upper,
                                     (kSource(kLane) < kPair ? kLane : kLane + kPair / 2)...);
  }
  return {reinterpret_cast<decltype(from[0].raw)>(result)};
}

// Transposes registers that hold a matrix of kColumns columns, row after row. An element is kWords
// of T.
template <class T, size_t kColumns, size_t kWords = 1, class Vector, size_t kCount>
AXFOLD_INLINE void transpose_registers(Vector (&registers)[kCount]) {
  constexpr size_t kLanes = sizeof(Vector) / sizeof(T);
  constexpr size_t kRows = kCount * kLanes / kWords / kColumns;
  [&]<size_t... kRegister>(std::index_sequence<kRegister...>) AXFOLD_LAMBDA {
    const Vector turned[] = {picked<T, [](size_t lane) {
      const size_t place = (kRegister * kLanes + lane) / kWords;
      return (place % kRows * kColumns + place / kRows) * kWords + lane % kWords;
    }>(registers, std::make_index_sequence<kLanes>())...};
    ((registers[kRegister] = turned[kRegister]), ...);
  }
  (std::make_index_sequence<kCount>());
}

// A block of 16 bytes that is byte(place) in each place, in every block of a register.
template <int N, auto kByte>
AXFOLD_INLINE Register<uint8_t, N> byte_pattern() {
  return []<size_t... kPlace>(std::index_sequence<kPlace...>) AXFOLD_LAMBDA {
    alignas(N) static constexpr uint8_t kBytes[] = {static_cast<uint8_t>(kByte(kPlace % 16))...};
    return hn::Load(hn::FixedTag<uint8_t, N>(), kBytes);
  }
  (std::make_index_sequence<N>());
}

// In three blocks of pixels, a channel's bytes all have different places, since 3 does not divide
// 16. So blends gather them, and one lookup sorts them.
template <int N, int kChannel>
AXFOLD_INLINE Register<uint8_t, N> channel_of_three(const Register<uint8_t, N> (&blocks)[3]) {
  const auto lies_in = []<int kBlock>() AXFOLD_LAMBDA {
    return hn::MaskFromVec(
        byte_pattern<N, [](size_t i) { return (16 * kBlock + i) % 3 == kChannel ? 255 : 0; }>());
  };
  const auto gathered =
      hn::IfThenElse(lies_in.template operator()<0>(), blocks[0],
                     hn::IfThenElse(lies_in.template operator()<1>(), blocks[1], blocks[2]));
  return hn::TableLookupBytes(gathered,
                              byte_pattern<N, [](size_t i) { return (3 * i + kChannel) % 16; }>());
}

// N elements of each channel.
template <class T, int N, size_t kChannels>
AXFOLD_INLINE void load_channels(const T* source, Register<T, N> (&v)[kChannels]) {
  const hn::FixedTag<T, N> tag;
  if constexpr (kPicksFromPairs<T>) {
#pragma GCC unroll 4
    for (size_t k = 0; k < kChannels; ++k) v[k] = hn::LoadU(tag, source + k * N);
    transpose_registers<T, kChannels>(v);
  } else if constexpr (kChannels == 3 && sizeof(T) == 1 && (N == 64 || (N == 16 && HWY_ARCH_X86))) {
    const hn::FixedTag<uint8_t, N> bytes;
    const auto load = [&](int k) AXFOLD_LAMBDA {
      return hn::BitCast(bytes, hn::LoadU(tag, source + k * N));
    };
    Register<uint8_t, N> blocks[] = {load(0), load(1), load(2)};
    if constexpr (N > 16) transpose_registers<uint64_t, 3, 2>(blocks);
    v[0] = hn::BitCast(tag, channel_of_three<N, 0>(blocks));
    v[1] = hn::BitCast(tag, channel_of_three<N, 1>(blocks));
    v[2] = hn::BitCast(tag, channel_of_three<N, 2>(blocks));
  } else if constexpr (kChannels == 2) {
    hn::LoadInterleaved2(tag, source, v[0], v[1]);
  } else if constexpr (kChannels == 3) {
    hn::LoadInterleaved3(tag, source, v[0], v[1], v[2]);
  } else {
    hn::LoadInterleaved4(tag, source, v[0], v[1], v[2], v[3]);
  }
}

template <class T, int kChannels, int kBytes = kVectorBytes>
void deinterleave_channels(const std::byte* from, std::byte* to, Axis along, Axis across,
                           MoveAhead& given) {
  if constexpr (kBytes > 16) {
    if (along.extent * int64_t{sizeof(T)} < kBytes)
      return deinterleave_channels<T, kChannels, 16>(from, to, along, across, given);
  }
  constexpr int kLanes = kBytes / sizeof(T);
  const hn::FixedTag<T, kLanes> tag;
  const int64_t lead = given.fetches_destination ? kRunLeadBytes : 0;
  Fetcher ahead(given.source);
  for (int64_t next = 0; next < along.extent; next += kLanes) {
    const int64_t i = clamped(next, kLanes, along.extent);
    const T* const source = reinterpret_cast<const T*>(from) + i * kChannels;
    ahead.fetch(kChannels * kBytes);
    hn::Vec<decltype(tag)> v[kChannels];
    load_channels<T, kLanes>(source, v);
    std::byte* target = to + i * sizeof(T);
#pragma GCC unroll 4
    for (int k = 0; k < kChannels; ++k, target += across.to) {
      fetch_into_l1(target, lead);
      hn::StoreU(v[k], tag, reinterpret_cast<T*>(target));
    }
  }
}

template <class T, int kChannels, int kBytes = kVectorBytes>
void interleave_channels(const std::byte* from, std::byte* to, Axis along, Axis across,
                         MoveAhead& given) {
  if constexpr (kBytes > 16) {
    if (across.extent * int64_t{sizeof(T)} < kBytes)
      return interleave_channels<T, kChannels, 16>(from, to, along, across, given);
  }
  constexpr int kLanes = kBytes / sizeof(T);
  const hn::FixedTag<T, kLanes> tag;
  const int64_t lead = given.fetches_destination ? kRunLeadBytes : 0;
  Fetcher ahead(given.source);
  for (int64_t next = 0; next < across.extent; next += kLanes) {
    const int64_t i = clamped(next, kLanes, across.extent);
    T* const target = reinterpret_cast<T*>(to) + i * kChannels;
    ahead.fetch(kChannels * kBytes);
    hn::Vec<decltype(tag)> v[kChannels];
#pragma GCC unroll 4
    for (int k = 0; k < kChannels; ++k) {
      fetch_into_l1(reinterpret_cast<std::byte*>(target), lead + k * kBytes);
      v[k] = hn::LoadU(tag, reinterpret_cast<const T*>(from + k * along.from) + i);
    }
    if constexpr (kPicksFromPairs<T>) {
      transpose_registers<T, kLanes>(v);
      for (int k = 0; k < kChannels; ++k) hn::StoreU(v[k], tag, target + k * kLanes);
    } else if constexpr (kChannels == 2) {
      hn::StoreInterleaved2(v[0], v[1], tag, target);
    } else if constexpr (kChannels == 3) {
      hn::StoreInterleaved3(v[0], v[1], v[2], tag, target);
    } else {
      hn::StoreInterleaved4(v[0], v[1], v[2], v[3], tag, target);
    }
  }
}

template <class T>
void deinterleave(const std::byte* from, std::byte* to, Axis along, Axis across, MoveAhead& ahead) {
  if (across.extent == 2) return deinterleave_channels<T, 2>(from, to, along, across, ahead);
  if (across.extent == 3) return deinterleave_channels<T, 3>(from, to, along, across, ahead);
  deinterleave_channels<T, 4>(from, to, along, across, ahead);
}

template <class T>
void interleave(const std::byte* from, std::byte* to, Axis along, Axis across, MoveAhead& ahead) {
  if (along.extent == 2) return interleave_channels<T, 2>(from, to, along, across, ahead);
  if (along.extent == 3) return interleave_channels<T, 3>(from, to, along, across, ahead);
  interleave_channels<T, 4>(from, to, along, across, ahead);
}

}  // namespace axfold::cpu::AXFOLD_TARGET
