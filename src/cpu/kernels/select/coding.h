// Turns elements into keys, and back.
#pragma once

#include "cpu/kernels/conversions.h"
#include "cpu/kernels/select/vectors.h"

namespace axfold::cpu::AXFOLD_TARGET {

enum class Numbers : uint8_t { kIntegers, kFloats, kFloatsWithOneZero };

template <class Key>
AXFOLD_INLINE KeyMask<Key> absent_at(const uint8_t* flags) {
  using Unsigned = std::make_unsigned_t<Key>;
  using Between = std::conditional_t<sizeof(Key) == 8, uint32_t, Unsigned>;
  const auto bytes = Lanes<uint8_t, kWidth<Key>>::load(reinterpret_cast<const std::byte*>(flags));
  return bits<Key>(to<Unsigned>(to<Between>(bytes))) == 0;
}

// `Bits` is the signed integer as wide as an element.
template <class Key, class Bits, Numbers kNumbers, bool kIsMasked>
class Coder {
 public:
  using V = Keys<Key>;
  static constexpr bool kHasMask = kIsMasked;
  static constexpr bool kHasNan = kNumbers != Numbers::kIntegers;

  AXFOLD_INLINE explicit Coder(const KeyCoding& coding)
      : magnitude_(static_cast<Key>(coding.magnitude)),
        infinity_(static_cast<Key>(coding.infinity)),
        flip_(static_cast<Key>(coding.flip)),
        nan_(static_cast<Key>(coding.nan)),
        absent_(static_cast<Key>(coding.absent)) {}

  struct Coded {
    V keys;
    KeyMask<Key> is_nan;
    KeyMask<Key> is_absent;
  };

  AXFOLD_INLINE Coded operator()(const std::byte* elements, const uint8_t* flags,
                                 int64_t at) const {
    const V raw = to<Key>(Lanes<Bits, kWidth<Key>>::load(elements + at * int64_t{sizeof(Bits)}));
    Coded coded{raw ^ flip_, raw < raw, raw < raw};
    if constexpr (kHasNan) {
      const V size = raw & magnitude_;
      const V sign(FromParts(), hn::BroadcastSignBit(raw.part[0]));
      coded.is_nan = size > infinity_;
      const V keys = kNumbers == Numbers::kFloats ? size ^ sign : ((size ^ sign) - sign) ^ flip_;
      coded.keys = select(coded.is_nan, nan_, keys);
    }
    if constexpr (kIsMasked) {
      coded.is_absent = absent_at<Key>(flags + at);
      coded.is_nan = coded.is_nan & ~coded.is_absent;
      coded.keys = select(coded.is_absent, absent_, coded.keys);
    }
    return coded;
  }

 private:
  V magnitude_, infinity_, flip_, nan_, absent_;
};

// Calls visit(a zero as wide as an element). Keys of up to four bytes may be wider than that.
template <class Key>
AXFOLD_INLINE auto with_bits(const KeyCoding& coding, const auto& visit) {
  if constexpr (sizeof(Key) == 2 || sizeof(Key) == 4) {
    if (coding.element_bytes == 1) return visit(int8_t());
  }
  if constexpr (sizeof(Key) == 4) {
    if (coding.element_bytes == 2) return visit(int16_t());
  }
  return visit(Key());
}

// Only top-k ties the zeros, and it has no mask.
template <class Key>
AXFOLD_INLINE auto with_coder(const KeyCoding& coding, bool is_masked, const auto& use) {
  return with_bits<Key>(coding, [&]<class Bits>(Bits) AXFOLD_LAMBDA {
    using enum Numbers;
    if constexpr (sizeof(Bits) > 1) {
      if (coding.zeros_tie) return use(Coder<Key, Bits, kFloatsWithOneZero, false>(coding));
      if (coding.magnitude != 0 && is_masked) return use(Coder<Key, Bits, kFloats, true>(coding));
      if (coding.magnitude != 0) return use(Coder<Key, Bits, kFloats, false>(coding));
    }
    if (is_masked) return use(Coder<Key, Bits, kIntegers, true>(coding));
    return use(Coder<Key, Bits, kIntegers, false>(coding));
  });
}

template <class Key>
Missing fill_row(const std::byte* elements, const uint8_t* flags, int64_t count,
                 const KeyCoding& coding, Key* keys, Lookahead& lookahead) {
  constexpr int kLanes = kWidth<Key>;
  const int64_t round_bytes = 4 * kLanes * coding.element_bytes;
  return with_coder<Key>(
      coding, flags != nullptr, [=, &lookahead]<class Code>(const Code coder) AXFOLD_LAMBDA {
        Fetcher ahead(lookahead);
        Keys<Key> nans = 0;
        Keys<Key> absent = 0;
        const auto fill = [&](int64_t at, const auto& if_new) AXFOLD_LAMBDA {
          const auto coded = coder(elements, flags, at);
          store(coded.keys, keys + at);
          if constexpr (Code::kHasNan) tally(nans, if_new(coded.is_nan));
          if constexpr (Code::kHasMask) tally(absent, if_new(coded.is_absent));
        };
        const auto all_new = [](KeyMask<Key> where) AXFOLD_LAMBDA { return where; };
        int64_t done = 0;
        for (; done + 4 * kLanes <= count; done += 4 * kLanes) {
          ahead.fetch(round_bytes);
          unrolled<4>([&](auto i) AXFOLD_LAMBDA { fill(done + i * kLanes, all_new); });
        }
        for (; done + kLanes <= count; done += kLanes) fill(done, all_new);
        if (done < count) {
          const int64_t at = done == 0 ? 0 : count - kLanes;
          const Keys<Key> places = lane_numbers<Key>() + static_cast<Key>(at);
          fill(at, [&](KeyMask<Key> where) AXFOLD_LAMBDA {
            return where & (places > static_cast<Key>(done - 1)) &
                   (places < static_cast<Key>(count));
          });
        }
        return Missing{Code::kHasNan ? total_of(nans) : 0, Code::kHasMask ? total_of(absent) : 0};
      });
}

// It goes along the lines, whose stride may be one that caches take badly.
template <class Key>
bool fill_racks(const Lines& given, const KeyCoding& coding, const Racks<Key>& into,
                Lookahead& lookahead) {
  constexpr int kLanes = kWidth<Key>;
  const Racks<Key> racks = into;
  Lines source = given;
  return with_coder<Key>(
      coding, source.flags != nullptr, [&]<class Code>(const Code coder) AXFOLD_LAMBDA {
        Fetcher ahead(lookahead);
        KeyMask<Key> has_nan = Keys<Key>(0) < 0;
        for (int64_t step = 0; step < racks.steps; ++step) {
          Key* keys = racks.keys + step * kLanes;
#pragma GCC unroll 2
          for (int64_t rack = 0; rack < racks.count; ++rack, keys += racks.pitch) {
            ahead.fetch(kVectorBytes);
            const auto coded = coder(source.elements, source.flags, rack * kLanes);
            store(coded.keys, keys);
            if constexpr (Code::kHasNan) has_nan = has_nan | coded.is_nan;
          }
          source.elements += source.stride;
          if constexpr (Code::kHasMask) source.flags += source.flag_stride;
        }
        return any(has_nan);
      });
}

template <class Key>
void count_present(const Lines& source, const KeyCoding& coding, const Racks<Key>& racks,
                   bool skips_nan, Key* counts) {
  constexpr int kLanes = kWidth<Key>;
  const Keys<Key> nan = static_cast<Key>(coding.nan);
  for (int64_t rack = 0; rack < racks.count; ++rack) {
    const Key* const keys = racks.keys + rack * racks.pitch;
    Keys<Key> nans = 0;
    Keys<Key> absent = 0;
    for (int64_t step = 0; coding.magnitude != 0 && step < racks.steps; ++step) {
      tally(nans, load(keys + step * kLanes) == nan);
    }
    for (int64_t step = 0; source.flags != nullptr && step < racks.steps; ++step) {
      tally(absent, absent_at<Key>(source.flags + step * source.flag_stride + rack * kLanes));
    }
    const Keys<Key> present = Keys<Key>(static_cast<Key>(racks.steps)) - absent;
    store(skips_nan ? present - nans : zero_where(nans > 0, present), counts + rack * kLanes);
  }
}

// For a coding whose zeros do not tie. The keys of NaN and of an absent float give NaN.
template <class Key>
void decode(const Key* keys, int64_t count, const KeyCoding& coding, std::byte* elements) {
  with_bits<Key>(coding, [&]<class Bits>(Bits) AXFOLD_LAMBDA {
    const auto flip = static_cast<Bits>(coding.flip);
    const auto magnitude = static_cast<Bits>(coding.magnitude);
    const Key* __restrict const from = keys;
    auto* __restrict const into = reinterpret_cast<Bits*>(elements);
    for (int64_t i = 0; i < count; ++i) {
      const auto key = static_cast<Bits>(from[i]);
      into[i] = static_cast<Bits>(key ^ flip ^ (key < 0 ? magnitude : 0));
    }
  });
}

}  // namespace axfold::cpu::AXFOLD_TARGET
