// Top-k on the CPU.
#pragma once

#include "axfold/context.h"
#include "axfold/view.h"

namespace axfold::cpu {

struct Topk {
  const ConstView& x;
  int axis;
  int64_t k;
  bool largest;
  const View& values;
  const View& indices;
};

// The outputs are not empty.
void find_topk(const Topk& job, const Context& context);

}  // namespace axfold::cpu
