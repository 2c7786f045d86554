// The one broadcasting loop, and the element arithmetic that runs in it.
#pragma once

#include <array>
#include <cstdint>
#include <initializer_list>
#include <type_traits>
#include <utility>
#include <vector>

#include "graph/operators/support.h"

namespace axfold::graph {

// The shape that NumPy's rules give. Throws ValueError if there is none.
Dims broadcast_shape(const Dims& a, const Dims& b);

// out = formula(inputs...) over dense arrays of one dtype, with the inputs broadcast to the shape
// of `out`. The formula is only ever compiled into a loop over dense rows.
class Elementwise {
 public:
  static constexpr int kMaxInputs = 5;

  template <class Formula, class... Shapes>
  Elementwise(Formula /*formula*/, const TensorType& out, const Shapes&... inputs) {
    static_assert(sizeof...(Shapes) <= kMaxInputs);
    row_ = with_arithmetic_type(to_dtype(out.dtype), []<class T>(T) -> Row {
      return [](void* to, const Pointers& from, int64_t count) {
        apply<Formula>(static_cast<T*>(to), from, count, std::index_sequence_for<Shapes...>());
      };
    });
    plan(out, {&inputs...});
  }

  // `out` may be one of the inputs that have its shape.
  using Pointers = std::array<const void*, kMaxInputs>;
  void run(void* out, const Pointers& inputs) const;

 private:
  using Row = void (*)(void* out, const Pointers& inputs, int64_t count);

  struct Axis {
    int64_t extent;
    std::array<int64_t, kMaxInputs> byte_strides;
  };

  template <class Formula, class T, size_t... kInput>
  static void apply(T* out, Pointers inputs, int64_t count,
                    std::index_sequence<kInput...> /*inputs*/) {
    for (int64_t i = 0; i < count; ++i) {
      out[i] = Formula()(static_cast<const T*>(inputs[kInput])[i]...);
    }
  }

  void plan(const TensorType& out, std::initializer_list<const Dims*> inputs);
  std::byte* run_axis(size_t axis, std::byte* out, Pointers inputs) const;
  void run_row(std::byte* out, Pointers inputs) const;

  Row row_;
  int input_count_ = 0;
  int64_t element_bytes_ = 0;
  std::vector<Axis> axes_;  // innermost first, with neighbours merged; none if `out` is empty
};

// Integers wrap, so their arithmetic is done without a sign.
template <class T>
auto wrapping(T value) {
  if constexpr (std::is_integral_v<T>) {
    return static_cast<std::make_unsigned_t<T>>(value);
  } else {
    return value;
  }
}

inline constexpr auto kAdd = []<class T>(T a, T b) { return T(wrapping(a) + wrapping(b)); };
inline constexpr auto kSubtract = []<class T>(T a, T b) { return T(wrapping(a) - wrapping(b)); };
inline constexpr auto kMultiply = []<class T>(T a, T b) { return T(wrapping(a) * wrapping(b)); };
inline constexpr auto kNegate = []<class T>(T a) { return T(-wrapping(a)); };
// An integer divisor must not be 0.
inline constexpr auto kDivide = []<class T>(T a, T b) {
  return std::is_integral_v<T> && b == T(-1) ? kNegate(a) : a / b;
};

}  // namespace axfold::graph
