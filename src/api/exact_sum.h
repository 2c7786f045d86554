// A sum or a mean that is rounded once, on either device.
#pragma once

#include "api/selection.h"

namespace axfold {

class ExactSum {
 public:
  // As PreparedReduction. The selection may be null.
  ExactSum(std::string_view operation, const Recipe& recipe, const ConstView& x, AxisSet reduced,
           const View& out, const Selection* selection, const Context& context);

  void run(const void* x, void* out, const Context& context) const;

 private:
  void run_apart(const ConstView& x, const View& out, const Context& context) const;

  std::string_view operation_;
  Recipe recipe_;
  ConstView x_;
  AxisSet reduced_;
  View out_;  // with the reduced axes kept
  Selection selection_;
  bool is_for_gpu_;
};

}  // namespace axfold
