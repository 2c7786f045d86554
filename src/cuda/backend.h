// What api/ asks of a GPU. Arguments have been checked; all work goes on the context's stream.
#pragma once

#include <array>
#include <memory>
#include <string>
#include <string_view>

#include "axfold/context.h"
#include "axfold/view.h"
#include "cuda/device.h"
#include "plan/companions.h"
#include "reducers/exact_rounding.h"
#include "reducers/parameters.h"
#include "tensor/encoding.h"

namespace axfold::cuda {

// Of the output's shape; null reads as 0.
using Operands = std::array<const ConstView*, reducers::kDerivativeOperands>;
using Results = std::array<std::byte*, 2>;

// A reduction or a copy, planned for a layout. Only a reduction may have a second result.
class Task {
 public:
  virtual ~Task() = default;

  // Nothing may overlap.
  virtual void run(const std::byte* in, Results out, const Context& context) const = 0;

  virtual int64_t scratch_bytes() const = 0;
  virtual std::string describe() const = 0;
};

// Elements are converted to `reads` first. The slices have at least one output. With
// companions, which have no hidden mask, their places are numbered.
std::shared_ptr<const Task> plan_fold(std::string_view reducer, DType reads, const Slices& slices,
                                      const Conversion& conversion, double correction,
                                      const Companions* companions);

// `where` has the shape of `x`, or is null. `out` keeps the reduced axes, and is not empty.
void sum_exactly(const ConstView& x, const ConstView* where, AxisSet reduced, bool skips_nan,
                 const reducers::ExactRounding& rounding, const View& out, const Context& context);

// No extent is 0.
std::shared_ptr<const Task> plan_copy(const AxisList& axes, const Conversion& conversion);

// As cpu::differentiate().
void differentiate(std::string_view derivative, DType working,
                   const reducers::DerivativeOptions& options, const Operands& operands,
                   const View& dx, const Context& context);

// Applies one of arithmetic::Formulas in the working type. No extent is 0. An operand may be `out`.
void apply_formula(int number, DType working, const Operands& operands, const View& out,
                   const Context& context);

// `peaks` is [1 + weights][channels], the activations' first. The scales replace that row.
void scale_peaks(double* peaks, int64_t weights, int64_t channels, double alpha,
                 const Context& context);

// Copies with cuDNN, which is loaded on first use. Returns false, having done nothing, if it is not
// installed or cannot take these arrays. They have one shape and dtype, and do not overlap.
bool copy_with_cudnn(const ConstView& from, const View& to, const Context& context);

}  // namespace axfold::cuda
