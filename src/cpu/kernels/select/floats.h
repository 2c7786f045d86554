// Shortcuts for float32 and float64, which compare most elements as they are and never make their
// keys. That halves the instructions. Subnormals must not be read as zero.
#pragma once

#include "cpu/kernels/select/compress.h"

namespace axfold::cpu::AXFOLD_TARGET {

template <class Key>
Sifted sift_floats(const std::byte* elements, int64_t count, KeyRange<Key> range, std::byte* kept,
                   int64_t& nans, Lookahead& lookahead) {
  using V = Keys<FloatOf<Key>>;
  const auto number_of = [](Key key) AXFOLD_LAMBDA {
    return bits<FloatOf<Key>>(Keys<Key>(key < 0 ? key ^ kHighest<Key> : key));
  };
  const auto of_keys = [](typename V::Where where) AXFOLD_LAMBDA {
    return KeyMask<Key>(FromParts(), hn::RebindMask(Keys<Key>::kTag, where.part[0]));
  };
  Fetcher ahead(lookahead);
  const V low = number_of(range.low);
  const V high = number_of(range.high);
  Keys<Key> below = 0;
  Keys<Key> numbers = 0;
  std::byte* next = kept;
  for (const std::byte* const end = elements + count * sizeof(Key); elements < end;
       elements += 4 * kVectorBytes) {
    ahead.fetch(4 * kVectorBytes);
    unrolled<4>([&](auto i) AXFOLD_LAMBDA {
      const V some = V::load(elements + i * kVectorBytes);
      const auto is_below = of_keys(some < low);
      const auto is_up_to =
          of_keys(typename V::Where(FromParts(), hn::Le(some.part[0], high.part[0])));
      tally(below, is_below);
      tally(numbers, of_keys(some == some));  // NOLINT(misc-redundant-expression)
      const Compressed<Key> inside = compressed<false>(bits<Key>(some), ~is_below & is_up_to);
      inside.keys.store(next);
      next += inside.count * sizeof(Key);
    });
  }
  nans = count - total_of(numbers);
  return {total_of(below), (next - kept) / int64_t{sizeof(Key)}};
}

// NaN is the largest, so one makes the best of the largest NaN, and it takes all for the smallest.
template <class Float, bool kLargest>
void screen_as(const std::byte* elements, int64_t patches, std::byte* best, Lookahead& lookahead) {
  using V = Keys<Float>;
  Fetcher ahead(lookahead);
  for (; patches > 0; --patches, elements += kPatchVectors * kVectorBytes, best += kVectorBytes) {
    ahead.fetch(kPatchVectors * kVectorBytes);
    V found = kLargest ? V::load(elements) : V(reducers::kInfinity<Float>);
    auto gives_nan = is_nan(V::load(elements));
    unrolled<kPatchVectors>([&](auto i) AXFOLD_LAMBDA {
      const V some = V::load(elements + i * kVectorBytes);
      if constexpr (kLargest) {
        found = max(found, some);
        gives_nan = gives_nan | is_nan(some);
      } else {
        // On x86, a NaN gives way to the second operand.
        found = HWY_ARCH_X86 ? min(some, found) : select(some < found, some, found);
        gives_nan = gives_nan & is_nan(some);
      }
    });
    (found | all_bits_where(gives_nan)).store(best);
  }
}

template <class Key>
void screen_floats(const std::byte* elements, int64_t patches, bool largest, std::byte* best,
                   Lookahead& ahead) {
  (largest ? screen_as<FloatOf<Key>, true> : screen_as<FloatOf<Key>, false>)(elements, patches,
                                                                             best, ahead);
}

}  // namespace axfold::cpu::AXFOLD_TARGET
