// PyTorch's CPU tensors, through DLPack.
#pragma once

#include <stdexcept>
#include <vector>

#include "dlpack_arrays.h"
#include "dlpack_exchange.h"

namespace axfold::python {

// The tensor has no plain memory on the host, though PyTorch's dispatcher may know what to do.
struct UnreadableError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// What is needed of PyTorch, which hands it over so that nothing links against it.
struct TensorLibrary {
  TensorLibrary(nb::handle exchange_capsule, nb::callable to_dlpack, nb::callable from_dlpack,
                nb::callable get_num_threads);

  const exchange::Table* table = nullptr;  // from PyTorch 2.10; before that, the next two serve
  nb::callable to_dlpack;
  nb::callable from_dlpack;
  nb::callable get_num_threads;
};

class TensorArrays final : public DlpackArrays {
 public:
  // How a result lies in memory.
  enum class Layout {
    kContiguous,
    kAsInput,
    kRowsAsInput,  // contiguous if the input has its rows, and else as the input
  };

  TensorArrays(const TensorLibrary& library, Layout layout) : library_(library), layout_(layout) {}

  // That of a result which kRowsAsInput did not leave contiguous, and else 0.
  int turned_rank() const { return turned_rank_; }

  graph::Placement placement() const override { return {}; }
  Executor* executor(bool is_tiny) override;

 private:
  struct PartOfPool final : Executor {
    int concurrency() const override { return threads; }
    void parallel_for(int count, Job job, void* argument) override;
    int threads = 1;
  };

  nb::dlpack::dltensor borrow(Argument argument, nb::handle array) override;
  nb::object allocate(const Dims& shape, const Dims& order, nb::dlpack::dtype element,
                      std::optional<DType> dtype) override;
  nb::dlpack::dltensor describe(nb::handle tensor);

  const TensorLibrary& library_;
  Layout layout_;
  int turned_rank_ = 0;
  PartOfPool part_of_pool_;
  std::vector<nb::ndarray<>> held_;
};

// The class lacks only run().
nb::class_<TensorLibrary> bind_tensor_arrays(nb::module_& module);

}  // namespace axfold::python
