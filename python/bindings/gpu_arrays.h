// The CUDA arrays of other libraries, through DLPack.
#pragma once

#include <vector>

#include "dlpack_arrays.h"

namespace axfold::python {

// For one call. It holds every array that it has seen, so their memory lasts as long as it does.
class GpuArrays final : public DlpackArrays {
 public:
  // to_dlpack(array) gives a capsule whose memory is ready in the order of `stream`.
  // empty(shape, dtype) makes a result, of the input's dtype if given None for its name. Without
  // `empty`, results are in axfold's own memory, and have DLPack's two methods.
  GpuArrays(int32_t device, uintptr_t stream, nb::callable to_dlpack, nb::object empty);

  graph::Placement placement() const override { return placement_; }

  void synchronize() const;

 private:
  nb::dlpack::dltensor borrow(Argument argument, nb::handle array) override;
  nb::object allocate(const Dims& shape, const Dims& order, nb::dlpack::dtype element,
                      std::optional<DType> dtype) override;

  graph::Placement placement_;
  nb::callable to_dlpack_;
  nb::object empty_;
  std::vector<nb::ndarray<>> held_;
};

// The class lacks only run().
nb::class_<GpuArrays> bind_gpu_arrays(nb::module_& module);

}  // namespace axfold::python
