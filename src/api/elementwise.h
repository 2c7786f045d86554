// Arithmetic element by element, with broadcasting, on either device. The operators use it.
#pragma once

#include <array>
#include <cstdint>
#include <initializer_list>
#include <vector>

#include "axfold/context.h"
#include "axfold/view.h"

namespace axfold {

// reducers/arithmetic.h defines them, in this order.
enum class Formula : uint8_t {
  kAdd,
  kSubtract,
  kMultiply,
  kNegate,
  kDivide,
  kAddScaled,
  kDivisorGradient,
  kAddShare,
  kMeanOfHalves,
};

// The shape that NumPy's rules give. Throws ValueError if there is none.
Dims broadcast_shape(const Dims& a, const Dims& b);

// out = formula(inputs...) over dense arrays of one dtype: int32, int64, float32 or float64. The
// inputs are broadcast to the shape of `out`.
class Elementwise {
 public:
  static constexpr int kMaxInputs = 3;
  using Pointers = std::array<const void*, kMaxInputs>;
  using DenseLoop = void (*)(void* out, Pointers inputs, int64_t count);

  Elementwise(Formula formula, DType dtype, const Dims& shape, std::initializer_list<Dims> inputs);

  // `out` may be one of the inputs that have its shape.
  void run(void* out, const Pointers& inputs, const Context& context) const;

 private:
  struct Axis {
    int64_t extent;
    std::array<int64_t, kMaxInputs> byte_strides;
  };

  void run_on_gpu(void* out, const Pointers& inputs, const Context& context) const;
  std::byte* run_axis(size_t axis, std::byte* out, Pointers inputs) const;
  void run_row(std::byte* out, Pointers inputs) const;

  Formula formula_;
  DType dtype_;
  DenseLoop loop_;
  int input_count_;
  int64_t element_bytes_;
  std::vector<Axis> axes_;  // innermost first, with neighbours merged; none if `out` is empty
};

// to = from / divisor, for dense arrays of one axis. It is computed in int64 or float64, and `from`
// has that dtype or that of `to`.
void divide(const ConstView& from, int64_t divisor, const View& to, const Context& context);

}  // namespace axfold
