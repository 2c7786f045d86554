// The one broadcasting loop.
#pragma once

#include <array>
#include <cstdint>
#include <initializer_list>
#include <type_traits>
#include <utility>
#include <vector>

#include "graph/operators/support.h"
#include "reducers/arithmetic.h"

namespace axfold::graph {

// The shape that NumPy's rules give. Throws ValueError if there is none.
Dims broadcast_shape(const Dims& a, const Dims& b);

// out = formula(inputs...) over dense arrays of one dtype, with the inputs broadcast to the shape
// of `out`. The formula, one of arithmetic::Formulas, is only ever compiled into a loop over dense
// rows.
class Elementwise {
 public:
  static constexpr int kMaxInputs = 3;

  template <class Formula, class... Shapes>
  Elementwise(Formula /*formula*/, const TensorType& out, const Shapes&... inputs)
      : formula_(arithmetic::number_of<Formula>()), dtype_(to_dtype(out.dtype)) {
    static_assert(sizeof...(Shapes) <= kMaxInputs);
    row_ = with_arithmetic_type(dtype_, []<class T>(T) -> Row {
      return [](void* to, const Pointers& from, int64_t count) {
        apply<Formula>(static_cast<T*>(to), from, count, std::index_sequence_for<Shapes...>());
      };
    });
    plan(out, {&inputs...});
  }

  // `out` may be one of the inputs that have its shape.
  using Pointers = std::array<const void*, kMaxInputs>;
  void run(void* out, const Pointers& inputs, const Context& context) const;

 private:
  using Row = void (*)(void* out, const Pointers& inputs, int64_t count);

  struct Axis {
    int64_t extent;
    std::array<int64_t, kMaxInputs> byte_strides;
  };

  template <class Formula, class T, size_t... kInput>
  static void apply(T* out, Pointers inputs, int64_t count,
                    std::index_sequence<kInput...> /*inputs*/) {
    if constexpr (requires { Formula()(out[kInput]...); }) {
      for (int64_t i = 0; i < count; ++i) {
        out[i] = Formula()(static_cast<const T*>(inputs[kInput])[i]...);
      }
    }
  }

  void plan(const TensorType& out, std::initializer_list<const Dims*> inputs);
  void run_on_gpu(void* out, const Pointers& inputs, const Context& context) const;
  std::byte* run_axis(size_t axis, std::byte* out, Pointers inputs) const;
  void run_row(std::byte* out, Pointers inputs) const;

  int formula_;
  DType dtype_;
  Row row_;
  int input_count_ = 0;
  int64_t element_bytes_ = 0;
  std::vector<Axis> axes_;  // innermost first, with neighbours merged; none if `out` is empty
};

}  // namespace axfold::graph
