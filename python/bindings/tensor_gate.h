// Asks PyTorch whether a call may skip its dispatcher. From Python, the asking would take as long
// as a tiny call itself. _torch/eager.py says what is asked.
#pragma once

#include <utility>
#include <vector>

#include "interpreter.h"
#include "tensor_arrays.h"

namespace axfold::python {

class TensorGate {
 public:
  enum class Verdict { kNotPlain, kPlain, kNeedsGradient };

  // Each watcher is a function of no arguments, and its answer when nothing watches.
  TensorGate(const TensorLibrary& library, nb::tuple plain_types, const nb::tuple& watchers,
             nb::callable run_in_python);

  Verdict judge(nb::handle x) const;
  Verdict judge(nb::handle x, const nb::dict& arrays) const;
  // Whether the kernels take the call of a plain `x` just as it is.
  bool is_simple(nb::handle x, const nb::dict& options, const nb::dict& arrays) const;

  const TensorLibrary& library() const { return library_; }
  nb::handle run_in_python() const { return run_in_python_; }

 private:
  Verdict judge_tensor(nb::handle tensor) const;
  bool has_plain_type(nb::handle array) const;
  bool is_watched() const;

  TensorLibrary library_;
  nb::tuple plain_types_;
  std::vector<std::pair<nb::object, nb::object>> watchers_;
  nb::callable run_in_python_;
  // The descriptors of the first plain type, from which the others inherit.
  nb::object is_cpu_, requires_grad_, is_neg_, is_complex_;
  nb::str dtype_key_{"dtype"};
};

}  // namespace axfold::python
