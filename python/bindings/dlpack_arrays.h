// The arrays of other libraries, which DLPack describes.
#pragma once

#include <nanobind/ndarray.h>

#include <optional>

#include "arrays.h"

namespace axfold::python {

// It points into `array`.
nb::dlpack::dltensor description_of(const nb::ndarray<>& array);

// For one call.
class DlpackArrays : public Arrays {
 public:
  ConstView input(Argument argument, nb::handle array) final { return output(argument, array); }
  View output(Argument argument, nb::handle array) final;
  Records input_records(Argument argument, nb::handle array) final;
  Records output_records(Argument argument, nb::handle array, nb::handle x) final;

  nb::object empty(DType dtype, const Dims& shape, const Dims& order, nb::handle x,
                   nb::handle requested) final;
  nb::object empty_records(const Dims& shape, nb::handle x) final;

 private:
  // The memory lasts for the call.
  virtual nb::dlpack::dltensor borrow(Argument argument, nb::handle array) = 0;
  // Records have no `dtype` of ours.
  virtual nb::object allocate(const Dims& shape, const Dims& order, nb::dlpack::dtype element,
                              std::optional<DType> dtype) = 0;

  nb::dlpack::dtype record_;  // of the last that were borrowed
};

// Adds bfloat16_bits().
void bind_dlpack_arrays(nb::module_& module);

}  // namespace axfold::python
