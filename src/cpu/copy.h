// Copies, transposes and broadcasts of any size.
#pragma once

#include "axfold/context.h"
#include "cpu/staging.h"
#include "plan/copy_plan.h"

namespace axfold::cpu {

class Copy {
 public:
  // No extent is 0.
  Copy(const AxisList& axes, const Conversion& conversion, int threads);

  int64_t scratch_bytes() const { return plan_.workers * worker_bytes_; }
  const CopyPlan& plan() const { return plan_; }

  // The two must not overlap.
  void run(const std::byte* from, std::byte* to, const Context& context) const;

 private:
  void copy_block(const std::byte* from, std::byte* to, int64_t index, std::byte* scratch) const;

  Conversion conversion_;
  CopyPlan plan_;
  int64_t buffer_bytes_ = 0;
  int64_t worker_bytes_ = 0;
};

}  // namespace axfold::cpu
