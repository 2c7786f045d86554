// A reduction that has been checked and planned, for every function that needs one.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "api/recipe.h"
#include "api/selection.h"
#include "cpu/reduction.h"
#include "cuda/backend.h"
#include "tensor/layout.h"

namespace axfold {

// How a reducer reads its input, and how its results become those of an output.
Conversion way_in(Encoding stored, DType reads);
Conversion way_out(DType computed, Encoding wanted);

class PreparedReduction {
 public:
  // `x` and `out` have passed their own checks. `out` may have any dtype.
  PreparedReduction(std::string_view operation, const Recipe& recipe, const ConstView& x,
                    AxisSet reduced, const View& out, double correction, const Context& context,
                    const Selection* selection = nullptr);

  // A second result is laid out like the first.
  void run(const void* x, cpu::Results outs, const Context& context) const;

  int results() const { return results_; }  // 0 if there are no outputs
  size_t scratch_bytes() const;
  std::string describe() const;

 private:
  void plan(const Context& context);
  void check_data(const void* x, cpu::Results outs, const Context& context) const;
  void run_by_detour(const std::byte* x, cpu::Results outs, const Context& context) const;
  void run_directly(const std::byte* x, cpu::Results outs, const Context& context) const;

  std::string_view operation_;
  Recipe recipe_;
  Conversion ends_;  // of the arrays themselves
  double correction_;
  Slices slices_;
  Footprint x_footprint_;
  Footprint out_footprint_;
  std::shared_ptr<const Selection> selection_;  // these two are null for a plain reduction
  std::shared_ptr<const Companions> companions_;
  int results_ = 0;
  // One of these, or neither if there are no outputs.
  std::optional<cpu::Reduction> on_cpu_;
  std::shared_ptr<const cuda::Task> on_gpu_;
};

}  // namespace axfold
