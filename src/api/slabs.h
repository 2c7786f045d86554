// A slab is some whole slices. Work that holds something for each slice goes a slab at a time,
// which bounds its memory.
#pragma once

#include <functional>

#include "axfold/context.h"
#include "plan/partition.h"
#include "plan/slices.h"
#include "tensor/layout.h"

namespace axfold {

template <class Void>
BasicView<Void> part_of(BasicView<Void> view, const Box& box) {
  for (int i = 0; i < view.rank(); ++i) {
    view.data = bytes_of(view.data) + box[i].start * view.byte_strides[i];
    view.shape[i] = box[i].extent;
  }
  return view;
}

// A slice's value as each of its elements sees it.
ConstView spread(const void* data, DType dtype, const Dims& strides, const Dims& shape,
                 AxisSet reduced);

// Of about this many slices, and compact in `x`, which is not empty.
Partition cut_slabs(const ConstView& x, AxisSet reduced, int64_t outputs);

// Calls work(a slab, the context for its calls). If there are many, each is a task, which may hold
// up to `task_bytes`. Else they go in turn, each on all threads.
void for_each_slab(const Partition& slabs, int64_t task_bytes, const Context& context,
                   const std::function<void(const Box&, const Context&)>& work);

}  // namespace axfold
