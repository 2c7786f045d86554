// Copies with the axes reordered.
#pragma once

#include <cstddef>
#include <memory>
#include <string>

#include "axfold/context.h"
#include "axfold/view.h"

namespace axfold {

// Axis i of the result is axis permutation[i] of the input; negative entries count from the end.
Dims transposed_shape(const Dims& shape, const Dims& permutation);

// `out` has the dtype of `x` and transposed_shape(). It may overlap `x`. Bits are moved unchanged.
void transpose(const ConstView& x, const Dims& permutation, const View& out,
               const Context& context = {});

// The same, for an `out` of any dtype, which it must have. Each element is converted on the way.
void transpose(const ConstView& x, const Dims& permutation, DType dtype, const View& out,
               const Context& context = {});

// A transpose checked and planned once; see ReducePlan.
class TransposePlan {
 public:
  TransposePlan(const ConstView& x, const Dims& permutation, const View& out,
                const Context& context = {});

  void run(const void* x, void* out, const Context& context = {}) const;

  size_t scratch_bytes() const;
  std::string describe() const;

 private:
  struct Impl;
  std::shared_ptr<const Impl> impl_;
};

}  // namespace axfold
