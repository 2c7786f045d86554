// Softmax and its logarithm along any axes, and their gradients.
#pragma once

#include <optional>

#include "axfold/context.h"
#include "axfold/view.h"

namespace axfold {

struct SoftmaxOptions {
  // As in ReduceOptions. An element that is left out gets 0, or as a logarithm, -infinity.
  std::optional<ConstView> where = {};
};

// `out` has the shape of `x` and any float dtype, to which each element is converted first. It may
// overlap `x`.
void softmax(const ConstView& x, const Axes& axes, const View& out,
             const SoftmaxOptions& options = {}, const Context& context = {});
void log_softmax(const ConstView& x, const Axes& axes, const View& out,
                 const SoftmaxOptions& options = {}, const Context& context = {});

// These read `x` and not the result, which was rounded. `dy` and `dx` are like `out` above.
void softmax_backward(const ConstView& x, const Axes& axes, const ConstView& dy, const View& dx,
                      const SoftmaxOptions& options = {}, const Context& context = {});
void log_softmax_backward(const ConstView& x, const Axes& axes, const ConstView& dy, const View& dx,
                          const SoftmaxOptions& options = {}, const Context& context = {});

}  // namespace axfold
