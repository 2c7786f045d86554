// Copies lines of elements, with a stand-in for each that a mask leaves out.
#include "cpu/kernels/conversions.h"
#include "cpu/kernels/entries.h"
#include "cpu/kernels/fetcher.h"

namespace axfold::cpu::AXFOLD_TARGET {
namespace {

template <class U, int N>
AXFOLD_INLINE Lanes<U, N> load_flags(const std::byte* at) {
  using Between = std::conditional_t<sizeof(U) == 8, uint32_t, U>;
  return to<U>(to<Between>(Lanes<uint8_t, N>::load(at)));
}

enum class Extra : uint8_t { kNone, kMarks, kReserves };

// The last vector of a line overlaps the one before, which does no harm even in place.
template <class U, bool kFlagsVary, Extra kExtra>
void blend_lines(const Blend& given, Lookahead& lookahead) {
  constexpr int kLanes = kVectorBytes / sizeof(U);
  using V = Lanes<U, kLanes>;
  Blend blend = given;
  Fetcher ahead(lookahead);
  const V stand_in = static_cast<U>(blend.stand_in);
  const V one = static_cast<U>(blend.one);
  const V kept_flag = blend.keeps_zeros ? 0 : 1;
  const int64_t last = blend.width - kLanes;
  for (int64_t line = 0; line < blend.lines; ++line) {
    const V line_flag = static_cast<U>(*blend.flags);
    const auto blend_at = [&](int64_t place) AXFOLD_LAMBDA {
      const V flags = kFlagsVary ? load_flags<U, kLanes>(blend.flags + place) : line_flag;
      const auto is_kept = min(flags, V(1)) == kept_flag;
      const int64_t offset = place * int64_t{sizeof(U)};
      V element = V::load(blend.from + offset);
      if constexpr (kExtra == Extra::kReserves) element = zero_where(element == stand_in, element);
      select(is_kept, element, stand_in).store(blend.to + offset);
      if constexpr (kExtra == Extra::kMarks)
        select(is_kept, one, V(0)).store(blend.to + offset + blend.to_mark);
    };
    int64_t place = 0;
    for (; place + 3 * kLanes < last; place += 4 * kLanes) {
      ahead.fetch(4 * kVectorBytes);
      if constexpr (kFlagsVary) fetch_into_l1(blend.flags, place + kRunLeadBytes);
#pragma GCC unroll 4
      for (int i = 0; i < 4; ++i) blend_at(place + i * kLanes);
    }
    ahead.fetch((blend.width - place) * int64_t{sizeof(U)});
    for (; place < last; place += kLanes) blend_at(place);
    blend_at(last);
    blend.from += blend.from_stride;
    blend.flags += blend.flag_stride;
    blend.to += blend.to_stride;
  }
}

template <class U, Extra kExtra>
void blend_with(const Blend& blend, Lookahead& ahead) {
  (blend.flags_vary ? blend_lines<U, true, kExtra> : blend_lines<U, false, kExtra>)(blend, ahead);
}

template <class U>
void blend_as(const Blend& blend, Lookahead& ahead) {
  if (blend.to_mark != 0) return blend_with<U, Extra::kMarks>(blend, ahead);
  if constexpr (sizeof(U) >= 4) {
    if (blend.reserves_stand_in) return blend_with<U, Extra::kReserves>(blend, ahead);
  }
  blend_with<U, Extra::kNone>(blend, ahead);
}

}  // namespace

void blend(const Blend& lines, int64_t bytes, Lookahead& ahead) {
  if (bytes == 1) return blend_as<uint8_t>(lines, ahead);
  if (bytes == 2) return blend_as<uint16_t>(lines, ahead);
  return bytes == 4 ? blend_as<uint32_t>(lines, ahead) : blend_as<uint64_t>(lines, ahead);
}

}  // namespace axfold::cpu::AXFOLD_TARGET
