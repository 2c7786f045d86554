#include "cpu/long_sum.h"

#include <vector>

#include "cpu/staging.h"
#include "cpu/tasks.h"
#include "plan/partition.h"
#include "plan/shared_axes.h"
#include "tensor/layout.h"

namespace axfold::cpu {
namespace {

using reducers::LongTotal;
using Views = std::array<const ConstView*, 3>;
enum Array : uint8_t { kWhere, kHidden, kX };

constexpr int64_t kBlock = 512;

template <class T>
void add_block(const Views& views, const PerAxis<SharedAxis<3>>& shared, const Box& box,
               bool skips_nan, LongTotal& total) {
  int64_t count = 0;
  const auto stage = [&](Array array, auto* to) {
    constexpr DType kDType = dtype_of<std::remove_pointer_t<decltype(to)>>();
    alignas(kCacheLine) std::byte scratch[kBlock * kStagingBytes];
    AxisList axes = axes_in(shared, array);
    const std::byte* const from = bytes_of(views[array]->data) + crop(axes, box).from;
    count = make_dense(axes, &Axis::to, sizeof *to) / size_of(kDType);
    // A bool may be any byte.
    Encoding stored = encoding_of(*views[array]);
    if (stored.dtype == kDType && kDType == DType::kBool) stored.dtype = DType::kUint8;
    MoveAhead idle;
    stage_block(from, reinterpret_cast<std::byte*>(to), axes, {stored, {kDType}}, scratch, idle);
  };
  T values[kBlock];
  bool where[kBlock];
  bool hidden[kBlock];
  stage(kX, values);
  if (views[kWhere] != nullptr) stage(kWhere, where);
  if (views[kHidden] != nullptr) stage(kHidden, hidden);
  for (int64_t i = 0; i < count; ++i) {
    if ((views[kWhere] != nullptr && !where[i]) || (views[kHidden] != nullptr && hidden[i]) ||
        (skips_nan && values[i] != values[i])) {
      continue;
    }
    total.add(values[i]);
    ++total.count;
  }
}

}  // namespace

LongTotal long_sum(const ConstView& x, const ConstView* where, const ConstView* hidden,
                   bool skips_nan, const Context& context) {
  LongTotal total;
  total.clear();
  const int64_t elements = element_count(x.shape);
  if (elements == 0) return total;
  const Views views = {where, hidden, &x};
  const PerAxis<SharedAxis<3>> shared = shared_axes(views);
  Partition blocks;
  for (const SharedAxis<3>& axis : shared) blocks.add_axis(axis.extent);
  blocks.grow_outward(kBlock);
  const auto add = is_float(x.dtype)
                       ? add_block<double>
                       : (x.dtype == DType::kUint64 ? add_block<uint64_t> : add_block<int64_t>);

  const int workers = tuning::workers_for(elements * 8, threads_of(context));
  std::vector<LongTotal> others(workers - 1, total);
  for_each_block(context, workers, blocks.count(), kBlock * 8, [&](int worker, int64_t block) {
    add(views, shared, blocks.box(block), skips_nan, worker == 0 ? total : others[worker - 1]);
  });
  for (const LongTotal& other : others) total.merge(other);
  return total;
}

}  // namespace axfold::cpu
