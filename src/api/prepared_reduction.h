// A reduction that has been checked and planned, for every function that needs one.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "api/recipe.h"
#include "cpu/fold.h"
#include "cuda/backend.h"
#include "tensor/layout.h"

namespace axfold {

class PreparedReduction {
 public:
  // `x` and `out` have passed their own checks. `out` may have any dtype.
  PreparedReduction(std::string_view operation, const Recipe& recipe, const ConstView& x,
                    AxisSet reduced, const View& out, double correction, const Context& context);

  // A second result is laid out like the first.
  void run(const void* x, void* out, void* second_out, const Context& context) const;

  size_t scratch_bytes() const;
  std::string describe() const;

 private:
  void run_on_gpu(const std::byte* x, cpu::Results results, bool overlaps,
                  const Context& context) const;
  void run_aside(const std::byte* x, cpu::Results results, const Context& context) const;
  void fold_into(const cpu::Fold& fold, const std::byte* x, cpu::Results results,
                 const Context& context) const;

  std::string_view operation_;
  Footprint x_footprint_;
  Footprint out_footprint_;
  bool may_refuse_;
  // One of these, or neither if there are no outputs.
  std::optional<cpu::Fold> fold_;
  std::shared_ptr<const cuda::Task> on_gpu_;
};

int64_t slice_length(const Dims& shape, AxisSet reduced);

}  // namespace axfold
