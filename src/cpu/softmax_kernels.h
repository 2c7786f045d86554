// The kernels of softmax and its kin, as their driver sees them; see reducers/softmax.h.
#pragma once

#include <cstddef>
#include <cstdint>

#include "cpu/lookahead.h"

namespace axfold::cpu {

enum class SoftmaxForm : uint8_t { kPlain, kLog, kGradient, kLogGradient };

// Whole slices. Rows are dense and at least 16 long, and a stride leads from one to the next.
// Columns lie side by side, at least a vector of them, and a stride leads down them.
struct SoftmaxSheet {
  const std::byte* x;
  const std::byte* dy;  // for a gradient
  std::byte* out;
  int64_t x_stride, dy_stride, out_stride;
  int64_t slices;
  int64_t length;
};

// It reports the bytes of x to both: they fetch the input and the output that come next.
using SoftmaxKernel = void (*)(const SoftmaxSheet& sheet, Lookahead& input, Lookahead& output);

struct SoftmaxKernels {
  SoftmaxKernel rows;
  SoftmaxKernel columns;
};

}  // namespace axfold::cpu
