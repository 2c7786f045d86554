// to<T>(lanes): conversions by value.
#pragma once

#include "cpu/kernels/lanes.h"

namespace axfold::cpu::AXFOLD_TARGET {

// Highway's emulation of float16 loses infinity, NaN and rounding, so only F16C's is used.
inline constexpr bool kHasFloat16 = HWY_ARCH_X86 && kVectorBytes >= 32;

template <class To, class T, int N>
AXFOLD_INLINE Lanes<To, N> promoted(Lanes<T, N> a) {
  using Result = Lanes<To, N>;
  if constexpr (Result::kCount == 1) {
    return Result(FromParts(), hn::PromoteTo(Result::kTag, a.part[0]));
  } else {
    const hn::Half<PartTag<T, N>> half;
    return Result(FromParts(), hn::PromoteTo(Result::kTag, hn::LowerHalf(half, a.part[0])),
                  hn::PromoteTo(Result::kTag, hn::UpperHalf(half, a.part[0])));
  }
}

template <class To, class T, int N>
AXFOLD_INLINE Lanes<To, N> demoted(Lanes<T, N> a) {
  using Result = Lanes<To, N>;
  if constexpr (kParts<T, N> == 1) {
    return Result(FromParts(), hn::DemoteTo(Result::kTag, a.part[0]));
  } else {
    const hn::Half<PartTag<To, N>> half;
    return Result(FromParts(), hn::Combine(Result::kTag, hn::DemoteTo(half, a.part[1]),
                                           hn::DemoteTo(half, a.part[0])));
  }
}

template <int N>
AXFOLD_INLINE Lanes<float, N> widened(Lanes<BFloat16, N> a) {
  return bits<float>(shift_left<16>(promoted<int32_t>(bits<uint16_t>(a))));
}

template <int N>
AXFOLD_INLINE Lanes<float, N> widened(Lanes<Float16, N> a) {
  using Result = Lanes<float, N>;
  if constexpr (kHasFloat16) {
    const hn::FixedTag<hwy::float16_t, N> halves;
    return Result(FromParts(), hn::PromoteTo(Result::kTag, hn::BitCast(halves, a.part[0])));
  } else {
    using Bits = Lanes<int32_t, N>;
    const Bits raw = promoted<int32_t>(bits<uint16_t>(a));
    const Bits magnitude = raw & 0x7fff;
    const Bits normal =
        shift_left<13>(magnitude) + select(magnitude > 0x7bff, Bits(224 << 23), Bits(112 << 23));
    // In the low bits of 0.5, a unit is worth 2^-24: the least float16.
    const Result subnormal = bits<float>(magnitude | bits<int32_t>(Result(0.5F))) - 0.5F;
    return bits<float>(select(magnitude < 0x400, bits<int32_t>(subnormal), normal) |
                       shift_left<16>(raw & 0x8000));
  }
}

// Drops the low bits of a magnitude, to nearest and ties to even.
template <int kBits, int N>
AXFOLD_INLINE Lanes<int32_t, N> rounded_off(Lanes<int32_t, N> magnitude) {
  const auto odd = shift_right<kBits>(magnitude) & 1;
  return shift_right<kBits>(magnitude + odd + ((1 << (kBits - 1)) - 1));
}

template <class To, int N>
AXFOLD_INLINE Lanes<To, N> narrowed(Lanes<float, N> a) {
  using Result = Lanes<To, N>;
  using Bits = Lanes<int32_t, N>;
  if constexpr (std::is_same_v<To, Float16> && kHasFloat16) {
    const hn::FixedTag<hwy::float16_t, N> halves;
    return Result(FromParts(), hn::BitCast(Result::kTag, hn::DemoteTo(halves, a.part[0])));
  } else {
    const Bits magnitude = bits<int32_t>(abs(a));
    Bits result = 0;
    if constexpr (std::is_same_v<To, Float16>) {
      const Bits normal = min(rounded_off<13>(magnitude - (112 << 23)), Bits(0x7c00));
      const Bits subnormal = bits<int32_t>(abs(a) + 0.5F) & 0x7ff;
      result = select(magnitude < (113 << 23), subnormal, normal);
    } else {
      result = rounded_off<16>(min(magnitude, Bits(0x7f800000)));
    }
    result = select(magnitude > 0x7f800000, Bits(0x7fff), result);
    return bits<To>(demoted<uint16_t>(result | (shift_right<16>(bits<int32_t>(a)) & 0x8000)));
  }
}

// Keeps 13 bits of the fraction, the last of them set if any was dropped. Such a value reaches a
// 16-bit float through float32 as if it were rounded once.
template <int N>
AXFOLD_INLINE Lanes<float, N> rounded_to_odd(Lanes<double, N> a) {
  constexpr uint64_t kDropped = (uint64_t{1} << 39) - 1;
  const auto raw = bits<uint64_t>(a);
  return demoted<float>(bits<double>((raw | ((raw & kDropped) + kDropped)) & ~kDropped));
}

template <class To, class T, int N>
AXFOLD_INLINE Lanes<To, N> to(Lanes<T, N> a) {
  using Result = Lanes<To, N>;
  if constexpr (std::is_same_v<To, T>) {
    return a;
  } else if constexpr (std::is_same_v<T, bool>) {  // any byte but 0 is true
    return to<To>(min(bits<uint8_t>(a), Lanes<uint8_t, N>(1)));
  } else if constexpr (std::is_class_v<T>) {
    return to<To>(widened(a));
  } else if constexpr (std::is_class_v<To> && sizeof(T) == 8) {
    return narrowed<To>(rounded_to_odd(a));
  } else if constexpr (std::is_class_v<To>) {
    return narrowed<To>(a);
  } else if constexpr (sizeof(To) < sizeof(T)) {
    return demoted<To>(a);
  } else if constexpr (std::is_same_v<T, uint32_t> && sizeof(To) == 8) {
    return bits<To>(promoted<uint64_t>(a));
  } else if constexpr (sizeof(To) > sizeof(T)) {
    return promoted<To>(a);
  } else if constexpr (std::is_integral_v<To>) {
    return bits<To>(a);
  } else {
    AXFOLD_EACH_PART(Result, hn::ConvertTo(Result::kTag, a.part[i]));
  }
}

// Lanes that know where they were loaded from. Widening them to two registers loads each half anew,
// which spares a shuffle or two.
template <class T, int N>
struct Loaded : Lanes<T, N> {
  AXFOLD_INLINE explicit Loaded(const std::byte* at) : Lanes<T, N>(Lanes<T, N>::load(at)), at(at) {}
  const std::byte* at;
};

template <class To, class T, int N>
requires(kParts<To, N> == 2 &&
         std::is_same_v<Stored<T>, T>) AXFOLD_INLINE Lanes<To, N> to(Loaded<T, N> a) {
  using Half = Lanes<T, N / 2>;
  return Lanes<To, N>(FromParts(), to<To>(Half::load(a.at)).part[0],
                      to<To>(Half::load(a.at + sizeof(T) * N / 2)).part[0]);
}

}  // namespace axfold::cpu::AXFOLD_TARGET
