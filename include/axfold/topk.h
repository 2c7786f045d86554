// The largest or smallest elements along an axis, and their gradient. They run on the CPU.
#pragma once

#include <cstdint>
#include <string>

#include "axfold/context.h"
#include "axfold/view.h"

namespace axfold {

struct TopkOptions {
  bool largest = true;
};

// Both outputs have the shape of `x`, but `k` along the axis. `values` has its dtype, and `indices`
// is int64. They may overlap `x`, but not each other. The best comes first, and a tie goes to the
// lower index. NaN ranks above +infinity, and -0 ties with +0.
void topk(const ConstView& x, int64_t k, int64_t axis, const View& values, const View& indices,
          const TopkOptions& options = {}, const Context& context = {});

// `dx`, shaped like `x`, gets `dy` at the indices that topk() gave, and 0 elsewhere. The two have
// one float dtype.
void topk_backward(const ConstView& indices, int64_t axis, const ConstView& dy, const View& dx,
                   const Context& context = {});

// How they would be found. For people; the wording may change.
std::string describe_topk(const ConstView& x, int64_t k, int64_t axis, const Context& context = {});

}  // namespace axfold
