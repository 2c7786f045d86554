#include "api/slabs.h"

#include "api/devices.h"
#include "cpu/nested_tasks.h"

namespace axfold {

ConstView spread(const void* data, DType dtype, const Dims& strides, const Dims& shape,
                 AxisSet reduced) {
  ConstView view(data, dtype, shape, {});
  for (int i = 0, kept = 0; i < shape.size(); ++i) {
    view.byte_strides.push_back(reduced[i] ? 0 : strides[kept++]);
  }
  return view;
}

Partition cut_slabs(const ConstView& x, AxisSet reduced, int64_t outputs) {
  Partition slabs;
  for (int i = 0; i < x.rank(); ++i) slabs.add_axis(x.shape[i], reduced[i] ? x.shape[i] : 1);
  PerAxis<int> innermost_first;
  for (int i = 0; i < x.rank(); ++i) innermost_first.push_back(i);
  sort_descending(innermost_first, [&](int i) { return -std::abs(x.byte_strides[i]); });
  const int64_t elements =
      std::min(outputs, slice_length(x.shape, ~reduced)) * slice_length(x.shape, reduced);
  for (const int i : innermost_first) slabs.grow(i, elements);
  return slabs;
}

void for_each_slab(const Partition& slabs, int64_t task_bytes, const Context& given,
                   const std::function<void(const Box&, const Context&)>& work) {
  const Context context = without_scratch(given);
  const int threads = is_gpu(context) ? 1 : cpu::threads_of(context);
  const int workers =
      tuning::workers_within_budget(threads, task_bytes, slabs.count() * slabs.volume());
  if (workers > 1 && 2 * workers >= threads && slabs.count() >= tuning::kTasksPerWorker * workers) {
    return cpu::for_each_nested_task(
        context, workers, slabs.count(),
        [&](int /*worker*/, int64_t slab, const Context& alone) { work(slabs.box(slab), alone); });
  }
  Box box = slabs.box(0);
  do {
    work(box, context);
  } while (slabs.advance(box));
}

}  // namespace axfold
