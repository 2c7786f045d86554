// The CUDA arrays of other libraries, through DLPack.
#pragma once

#include <functional>
#include <vector>

#include "dlpack_arrays.h"
#include "library_allocator.h"

namespace axfold::python {

// The arrays of one GPU and stream.
class GpuArrays final : public DlpackArrays {
 public:
  // to_dlpack(array) gives a capsule whose memory is ready in the order of `stream`.
  // empty(shape, dtype) makes a result or a temporary, of the input's dtype if given None for its
  // name. Without `empty` those are in axfold's own memory, results have DLPack's two methods, and
  // a call waits for its work.
  GpuArrays(int32_t device, uintptr_t stream, nb::callable to_dlpack, nb::object empty);

  graph::Placement placement() const override { return placement_; }
  Allocator* allocator() override { return empty_.is_none() ? nullptr : &temporaries_; }

  // Makes one call on the GPU. The arrays that it sees are held until it ends, and no longer.
  nb::object during(const std::function<nb::object()>& work);

 private:
  nb::dlpack::dltensor borrow(Argument argument, nb::handle array) override;
  nb::object allocate(const Dims& shape, const Dims& order, nb::dlpack::dtype element,
                      std::optional<DType> dtype) override;
  nb::ndarray<> exported(nb::handle array) const;
  void finish();

  graph::Placement placement_;
  nb::callable to_dlpack_;
  nb::object empty_;
  std::vector<nb::ndarray<>> held_;
  LibraryAllocator temporaries_;
};

// The class lacks only run().
nb::class_<GpuArrays> bind_gpu_arrays(nb::module_& module);

}  // namespace axfold::python
