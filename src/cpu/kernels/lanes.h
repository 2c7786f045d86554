// N lanes of T, as the reducers want them: with operators, and the same N for every type. Widened
// lanes that outgrow a register take two.
#pragma once

#include <cstring>

#include "cpu/kernels/target.h"
#include "reducers/reducer.h"

namespace axfold::cpu::AXFOLD_TARGET {

// Bools and 16-bit floats are only ever converted or reinterpreted, so their bits will do.
template <class T>
using Stored = std::conditional_t<std::is_same_v<T, bool>, uint8_t,
                                  std::conditional_t<std::is_class_v<T>, uint16_t, T>>;

template <class T, int N>
inline constexpr int kParts = sizeof(T) * N > kVectorBytes ? 2 : 1;

template <class T, int N>
using PartTag = hn::FixedTag<Stored<T>, N / kParts<T, N>>;

struct FromParts {};

// Applies an expression in `i` to each register of the result.
#define AXFOLD_EACH_PART(Result, expression)     \
  if constexpr (Result::kCount == 1) {           \
    constexpr int i = 0;                         \
    return Result(FromParts(), expression);      \
  } else {                                       \
    const auto low = ({                          \
      constexpr int i = 0;                       \
      expression;                                \
    });                                          \
    constexpr int i = 1;                         \
    return Result(FromParts(), low, expression); \
  }

template <class T, int N>
struct Mask {
  static constexpr int kCount = kParts<T, N>;
  static constexpr PartTag<T, N> kTag{};
  hn::Mask<PartTag<T, N>> part[kCount];

  AXFOLD_INLINE explicit Mask(FromParts /*tag*/, auto... parts) : part{parts...} {}

  AXFOLD_INLINE friend Mask operator&(Mask a, Mask b) {
    AXFOLD_EACH_PART(Mask, hn::And(a.part[i], b.part[i]));
  }
  AXFOLD_INLINE friend Mask operator|(Mask a, Mask b) {
    AXFOLD_EACH_PART(Mask, hn::Or(a.part[i], b.part[i]));
  }
  AXFOLD_INLINE friend Mask operator~(Mask a) { AXFOLD_EACH_PART(Mask, hn::Not(a.part[i])); }
  AXFOLD_INLINE friend bool any(Mask a) {
    return !hn::AllFalse(kTag, kCount == 1 ? a.part[0] : hn::Or(a.part[0], a.part[kCount - 1]));
  }
  AXFOLD_INLINE friend bool all(Mask a) {
    return hn::AllTrue(kTag, kCount == 1 ? a.part[0] : hn::And(a.part[0], a.part[kCount - 1]));
  }
};

template <class T, int N>
struct Lanes {
  using Element = T;
  template <class Other>
  using With = Lanes<Other, N>;
  using Where = Mask<T, N>;

  static constexpr int kLanes = N;
  static constexpr int kCount = kParts<T, N>;
  static constexpr int kPartBytes = sizeof(T) * N / kCount;
  static constexpr PartTag<T, N> kTag{};
  hn::Vec<PartTag<T, N>> part[kCount];

  AXFOLD_INLINE explicit Lanes(FromParts /*tag*/, auto... parts) : part{parts...} {}
  // NOLINTNEXTLINE(google-explicit-constructor): a number stands for lanes of it
  AXFOLD_INLINE Lanes(Stored<T> value) : Lanes(splat(value)) {}

  AXFOLD_INLINE static Lanes splat(Stored<T> value) {
    AXFOLD_EACH_PART(Lanes, (static_cast<void>(i), hn::Set(kTag, value)));
  }

  // Bytes, since nothing here need be aligned.
  AXFOLD_INLINE static Lanes load(const std::byte* from) {
    AXFOLD_EACH_PART(Lanes,
                     hn::LoadU(kTag, reinterpret_cast<const Stored<T>*>(from + i * kPartBytes)));
  }
  // The even (side 0) or odd elements of twice as many.
  AXFOLD_INLINE static Lanes load_alternate(const std::byte* from, int side) {
    const auto pick = [&](const std::byte* pair) AXFOLD_LAMBDA {
      const auto low = hn::LoadU(kTag, reinterpret_cast<const Stored<T>*>(pair));
      const auto high = hn::LoadU(kTag, reinterpret_cast<const Stored<T>*>(pair + kPartBytes));
      return side == 0 ? hn::ConcatEven(kTag, high, low) : hn::ConcatOdd(kTag, high, low);
    };
    AXFOLD_EACH_PART(Lanes, pick(from + 2 * i * kPartBytes));
  }
  AXFOLD_INLINE void store(std::byte* to) const {
    hn::StoreU(part[0], kTag, reinterpret_cast<Stored<T>*>(to));
    if constexpr (kCount == 2)
      hn::StoreU(part[1], kTag, reinterpret_cast<Stored<T>*>(to + kPartBytes));
  }
  // Past the cache, to an aligned address. Highway streams no fewer than 16 bytes.
  AXFOLD_INLINE void stream(std::byte* to) const {
    if constexpr (kPartBytes < 16) return store(to);
    hn::Stream(part[0], kTag, reinterpret_cast<Stored<T>*>(to));
  }
  AXFOLD_INLINE void visit(auto&& f) { f(*this); }

#define AXFOLD_BINARY(Result, name, Operation)                     \
  AXFOLD_INLINE friend Result name(Lanes a, Lanes b) {             \
    AXFOLD_EACH_PART(Result, hn::Operation(a.part[i], b.part[i])); \
  }
  AXFOLD_BINARY(Lanes, operator+, Add);
  AXFOLD_BINARY(Lanes, operator-, Sub);
  AXFOLD_BINARY(Lanes, operator*, Mul);
  AXFOLD_BINARY(Lanes, operator/, Div);
  AXFOLD_BINARY(Lanes, operator&, And);
  AXFOLD_BINARY(Lanes, operator|, Or);
  AXFOLD_BINARY(Lanes, operator^, Xor);
  AXFOLD_BINARY(Lanes, min, Min);  // these two are not for NaN
  AXFOLD_BINARY(Lanes, max, Max);
  AXFOLD_BINARY(Where, operator==, Eq);
  AXFOLD_BINARY(Where, operator<, Lt);
  AXFOLD_BINARY(Where, operator>, Gt);
#undef AXFOLD_BINARY

  AXFOLD_INLINE friend Lanes abs(Lanes a) { AXFOLD_EACH_PART(Lanes, hn::Abs(a.part[i])); }
  AXFOLD_INLINE friend Lanes sqrt(Lanes a) { AXFOLD_EACH_PART(Lanes, hn::Sqrt(a.part[i])); }
  AXFOLD_INLINE friend Where is_nan(Lanes a) {
    if constexpr (std::is_floating_point_v<T>) {
      AXFOLD_EACH_PART(Where, hn::IsNaN(a.part[i]));
    } else {
      return a < a;
    }
  }
  AXFOLD_INLINE friend Where is_finite(Lanes a) { return abs(a) < reducers::kInfinity<T>; }

  // Fused where the target can, so results that use it may differ on one that cannot.
  AXFOLD_INLINE friend Lanes mul_add(Lanes a, Lanes b, Lanes c) {
    AXFOLD_EACH_PART(Lanes, hn::MulAdd(a.part[i], b.part[i], c.part[i]));
  }

  // The same bits as a / count, for whole numbers. The remainder is exact, and such a quotient is
  // too far from halfway between two floats for the correction to tip it.
  AXFOLD_INLINE friend Lanes whole_quotient(Lanes a, double count) {
    if constexpr (HWY_NATIVE_FMA == 0) return a / count;
    const Lanes reciprocal = 1 / count;
    const Lanes rough = a * reciprocal;
    return mul_add(mul_add(rough, -count, a), reciprocal, rough);
  }

  AXFOLD_INLINE friend Lanes select(Where where, Lanes yes, Lanes no) {
    AXFOLD_EACH_PART(Lanes, hn::IfThenElse(where.part[i], yes.part[i], no.part[i]));
  }
  AXFOLD_INLINE friend Lanes zero_where(Where where, Lanes a) {
    AXFOLD_EACH_PART(Lanes, hn::IfThenZeroElse(where.part[i], a.part[i]));
  }
};

template <int kBits, class T, int N>
AXFOLD_INLINE Lanes<T, N> shift_left(Lanes<T, N> a) {
  using Result = Lanes<T, N>;
  AXFOLD_EACH_PART(Result, hn::ShiftLeft<kBits>(a.part[i]));
}

template <int kBits, class T, int N>
AXFOLD_INLINE Lanes<T, N> shift_right(Lanes<T, N> a) {
  using Result = Lanes<T, N>;
  AXFOLD_EACH_PART(Result, hn::ShiftRight<kBits>(a.part[i]));
}

// The same bits as another type of the same size.
template <class To, class T, int N>
AXFOLD_INLINE Lanes<To, N> bits(Lanes<T, N> a) {
  static_assert(sizeof(To) == sizeof(T));
  using Result = Lanes<To, N>;
  AXFOLD_EACH_PART(Result, hn::BitCast(Result::kTag, a.part[i]));
}

}  // namespace axfold::cpu::AXFOLD_TARGET
