// Temporaries from the allocator of the caller's library, which knows its own cache and graphs.
#pragma once

#include <nanobind/ndarray.h>

#include <functional>
#include <vector>

#include "axfold/context.h"
#include "interpreter.h"

namespace axfold::python {

// For one call, on one stream. The thread need not hold the GIL, but for clear() and the end.
class LibraryAllocator final : public Allocator {
 public:
  // It is called with the GIL. Dropping its result frees the memory in the stream's order.
  using NewBytes = std::function<nb::ndarray<>(size_t)>;

  explicit LibraryAllocator(NewBytes new_bytes) : new_bytes_(std::move(new_bytes)) {}

  void* allocate(size_t bytes, CUstream_st* stream) override;
  void deallocate(void* data, size_t bytes, CUstream_st* stream) noexcept override;

  void clear() { blocks_.clear(); }

 private:
  // A free one is kept until another is needed, which spares a wait for the GIL.
  struct Block {
    nb::ndarray<> array;
    bool is_free = false;
  };

  NewBytes new_bytes_;
  std::vector<Block> blocks_;
};

}  // namespace axfold::python
