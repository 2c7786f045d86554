#include "api/elementwise.h"

#include <algorithm>
#include <cstring>
#include <optional>

#include "api/devices.h"
#include "cuda/backend.h"
#include "reducers/arithmetic.h"
#include "tensor/layout.h"

namespace axfold {
namespace {

// The extent of the axis that is `back` places before the last one.
int64_t extent_from_end(const Dims& shape, int back) {
  return back < shape.size() ? shape[shape.size() - 1 - back] : 1;
}

const void* advanced(const void* pointer, int64_t bytes) {
  return static_cast<const std::byte*>(pointer) + bytes;
}

template <size_t kElementBytes>
void repeat(const void* element, std::byte* to, int64_t count) {
  for (int64_t i = 0; i < count; ++i) std::memcpy(to + i * kElementBytes, element, kElementBytes);
}

template <Formula kFormula, class Definition>
constexpr bool kDefines = arithmetic::number_of<Definition>() == static_cast<int>(kFormula);
static_assert(kDefines<Formula::kAdd, arithmetic::Add> &&
              kDefines<Formula::kSubtract, arithmetic::Subtract> &&
              kDefines<Formula::kMultiply, arithmetic::Multiply> &&
              kDefines<Formula::kNegate, arithmetic::Negate> &&
              kDefines<Formula::kDivide, arithmetic::Divide> &&
              kDefines<Formula::kAddScaled, arithmetic::AddScaled> &&
              kDefines<Formula::kDivisorGradient, arithmetic::DivisorGradient> &&
              kDefines<Formula::kAddShare, arithmetic::AddShare> &&
              kDefines<Formula::kMeanOfHalves, arithmetic::MeanOfHalves>);

// Gives a formula as many inputs as it takes. One that is not for this type does nothing.
template <class Definition, class T, size_t... kInput>
void dense_loop(void* out, Elementwise::Pointers inputs, int64_t count) {
  if constexpr (requires(const T* values) { Definition()(values[kInput]...); }) {
    for (int64_t i = 0; i < count; ++i) {
      static_cast<T*>(out)[i] = Definition()(static_cast<const T*>(inputs[kInput])[i]...);
    }
  } else if constexpr (sizeof...(kInput) < Elementwise::kMaxInputs) {
    dense_loop<Definition, T, kInput..., sizeof...(kInput)>(out, inputs, count);
  }
}

void with_arithmetic_type(DType dtype, const auto& visit) {
  with_type(dtype, [&]<class T>(T zero) {
    if constexpr (std::is_signed_v<T> && sizeof(T) >= 4) visit(zero);
  });
}

template <class... Definitions>
Elementwise::DenseLoop loop_for(Formula formula, DType dtype, std::tuple<Definitions...> /*all*/) {
  Elementwise::DenseLoop loop = nullptr;
  with_arithmetic_type(dtype, [&]<class T>(T /*zero*/) {
    constexpr Elementwise::DenseLoop kLoops[] = {dense_loop<Definitions, T, 0>...};
    loop = kLoops[static_cast<int>(formula)];
  });
  return loop;
}

}  // namespace

Dims broadcast_shape(const Dims& a, const Dims& b) {
  Dims shape;
  for (int back = std::max(a.size(), b.size()) - 1; back >= 0; --back) {
    const int64_t left = extent_from_end(a, back);
    const int64_t right = extent_from_end(b, back);
    if (left != right && left != 1 && right != 1) {
      fail("shapes ", a, " and ", b, " do not broadcast: ", left, " meets ", right,
           ", and neither is 1");
    }
    shape.push_back(left == 1 ? right : left);
  }
  return shape;
}

Elementwise::Elementwise(Formula formula, DType dtype, const Dims& shape,
                         std::initializer_list<Dims> inputs)
    : formula_(formula),
      dtype_(dtype),
      loop_(loop_for(formula, dtype, arithmetic::Formulas())),
      input_count_(static_cast<int>(inputs.size())),
      element_bytes_(size_of(dtype)) {
  if (element_count(shape) == 0) return;

  std::array<int64_t, kMaxInputs> dense_strides{};
  dense_strides.fill(element_bytes_);
  for (int back = 0; back < shape.size(); ++back) {
    Axis axis{extent_from_end(shape, back), {}};
    if (axis.extent == 1) continue;
    bool merges = !axes_.empty();
    for (int i = 0; i < input_count_; ++i) {
      const int64_t extent = extent_from_end(inputs.begin()[i], back);
      axis.byte_strides[i] = extent == 1 ? 0 : dense_strides[i];
      dense_strides[i] *= extent;
      merges = merges && (extent == 1) == (axes_.back().byte_strides[i] == 0);
    }
    if (merges) {
      axes_.back().extent *= axis.extent;
    } else {
      axes_.push_back(axis);
    }
  }
  if (axes_.empty()) axes_.push_back({1, dense_strides});
}

void Elementwise::run(void* out, const Pointers& inputs, const Context& context) const {
  if (axes_.empty()) return;
  if (is_gpu(context)) return run_on_gpu(out, inputs, context);
  run_axis(axes_.size() - 1, static_cast<std::byte*>(out), inputs);
}

void Elementwise::run_on_gpu(void* out, const Pointers& inputs, const Context& context) const {
  Dims shape;
  std::array<Dims, kMaxInputs> strides;
  for (auto axis = axes_.rbegin(); axis != axes_.rend(); ++axis) {
    shape.push_back(axis->extent);
    for (int i = 0; i < input_count_; ++i) strides[i].push_back(axis->byte_strides[i]);
  }
  std::array<std::optional<ConstView>, kMaxInputs> views;
  cuda::Operands operands{};
  for (int i = 0; i < input_count_; ++i) {
    operands[i] = &views[i].emplace(inputs[i], dtype_, shape, strides[i]);
  }
  cuda::apply_formula(static_cast<int>(formula_), dtype_, operands, View(out, dtype_, shape),
                      context);
}

// Returns the end of what it wrote.
std::byte* Elementwise::run_axis(size_t axis, std::byte* out, Pointers inputs) const {
  const auto& [extent, byte_strides] = axes_[axis];
  if (axis == 0) {
    run_row(out, inputs);
    return out + extent * element_bytes_;
  }
  for (int64_t step = 0; step < extent; ++step) {
    out = run_axis(axis - 1, out, inputs);
    for (int i = 0; i < input_count_; ++i) inputs[i] = advanced(inputs[i], byte_strides[i]);
  }
  return out;
}

// An input that is constant along the row is repeated into a small block, so that it looks dense.
void Elementwise::run_row(std::byte* out, Pointers inputs) const {
  constexpr int64_t kBlock = 256;
  alignas(64) std::byte blocks[kMaxInputs][kBlock * sizeof(double)];
  const auto& [extent, byte_strides] = axes_[0];
  for (int i = 0; i < input_count_; ++i) {
    if (byte_strides[i] != 0) continue;
    (element_bytes_ == 4 ? repeat<4> : repeat<8>)(inputs[i], blocks[i], std::min(extent, kBlock));
    inputs[i] = blocks[i];
  }
  for (int64_t done = 0; done < extent; done += kBlock) {
    const int64_t count = std::min(kBlock, extent - done);
    loop_(out + done * element_bytes_, inputs, count);
    for (int i = 0; i < input_count_; ++i) inputs[i] = advanced(inputs[i], count * byte_strides[i]);
  }
}

void divide(const ConstView& from, int64_t divisor, const View& to, const Context& context) {
  with_arithmetic_type(to.dtype, [&]<class To>(To /*zero*/) {
    using Wide = std::conditional_t<std::is_integral_v<To>, int64_t, double>;
    const auto wide = static_cast<Wide>(divisor);
    if (is_gpu(context)) {
      const Scalar held(wide, context);
      const ConstView divisors(held.data(), dtype_of<Wide>(), to.shape, {0});
      return cuda::apply_formula(static_cast<int>(Formula::kDivide), dtype_of<Wide>(),
                                 {&from, &divisors}, to, context);
    }
    const auto divide_all = [&](const auto* values) {
      for (int64_t i = 0; i < to.shape[0]; ++i) {
        static_cast<To*>(to.data)[i] = static_cast<To>(values[i] / wide);
      }
    };
    from.dtype == to.dtype ? divide_all(static_cast<const To*>(from.data))
                           : divide_all(static_cast<const Wide*>(from.data));
  });
}

}  // namespace axfold
