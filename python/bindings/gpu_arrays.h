// The CUDA arrays of other libraries, through DLPack.
#pragma once

#include <nanobind/ndarray.h>

#include <vector>

#include "arrays.h"

namespace axfold::python {

// For one call. It holds every array that it has seen, so their memory lasts as long as it does.
class GpuArrays final : public Arrays {
 public:
  // to_dlpack(array) gives a capsule whose memory is ready in the order of `stream`.
  // empty(shape, dtype) makes a result, of the input's dtype if given None for its name. Without
  // `empty`, results are in axfold's own memory, and have DLPack's two methods.
  GpuArrays(int32_t device, uintptr_t stream, nb::callable to_dlpack, nb::object empty);

  graph::Placement placement() const override { return placement_; }

  ConstView input(Argument argument, nb::handle array) override { return output(argument, array); }
  View output(Argument argument, nb::handle array) override;
  Records input_records(Argument argument, nb::handle array) override;
  Records output_records(Argument argument, nb::handle array, nb::handle x) override;

  nb::object empty(DType dtype, const Dims& shape, const Dims& order, nb::handle x,
                   nb::handle requested) override;
  nb::object empty_records(const Dims& shape, nb::handle x) override;

  void synchronize() const;

 private:
  nb::ndarray<> borrow(Argument argument, nb::handle array);
  nb::object allocate(const Dims& shape, nb::dlpack::dtype dtype, nb::handle name) const;

  graph::Placement placement_;
  nb::callable to_dlpack_;
  nb::object empty_;
  std::vector<nb::ndarray<>> held_;  // the input comes first
};

// The class lacks only run().
nb::class_<GpuArrays> bind_gpu_arrays(nb::module_& module);

}  // namespace axfold::python
