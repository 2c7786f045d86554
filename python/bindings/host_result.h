// The memory of a new array on the host, which another library adopts through DLPack.
#pragma once

#include "axfold/dims.h"
#include "dlpack_exchange.h"
#include "tensor/buffer.h"

namespace axfold::python {

// It lies at the start of its own memory, before its shape, strides and elements, so that a tiny
// result is one small allocation. It may be dropped on any thread, with or without the GIL.
struct HostResult : exchange::OwnedArray {
  static HostResult* make(const Dims& shape, const Dims& strides, nanobind::dlpack::dtype element);
  static void drop(OwnedArray* self) noexcept;

  Buffer memory;
};

}  // namespace axfold::python
