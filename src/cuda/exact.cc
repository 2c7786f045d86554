// Launches exact sums, as many slices at a time as there is room for long totals.
#include <algorithm>

#include "cuda/launch.h"
#include "tensor/layout.h"

namespace axfold::cuda {
namespace {

constexpr int64_t kMostTotals = 16384;  // 9 MB
constexpr int64_t kMostShares = 2048;   // one thread merges them
constexpr int64_t kLeastShare = 256;    // elements

}  // namespace

void sum_exactly(const ConstView& x, const ConstView* where, AxisSet reduced, bool skips_nan,
                 const reducers::ExactRounding& rounding, const View& out, const Context& context) {
  AxisList places;
  AxisList outputs;
  int64_t count = 1;
  for (const bool is_reduced : {false, true}) {
    for (int i = 0; i < x.rank(); ++i) {
      if (reduced[i] != is_reduced) continue;
      append_merged(places, {std::max<int64_t>(x.shape[i], 1), x.byte_strides[i],
                             where != nullptr ? where->byte_strides[i] : 0});
      if (is_reduced) count *= x.shape[i];
      if (!is_reduced) append_merged(outputs, {x.shape[i], out.byte_strides[i], 0});
    }
  }

  ExactJob job{};
  job.in = bytes_of(x.data);
  job.from = format_of(encoding_of(x), Alignment(x.data).add(places, &Axis::from));
  if (where != nullptr) {
    job.where = bytes_of(where->data);
    job.where_format =
        format_of(encoding_of(*where), Alignment(where->data).add(places, &Axis::to));
  }
  job.out = bytes_of(out.data);
  job.to = format_of(encoding_of(out), Alignment(out.data).add(outputs, &Axis::from));
  job.places = add_span(job.in_walk, places);
  job.outputs = add_span(job.out_walk, outputs);
  job.count = count;
  job.skips_nan = skips_nan;
  job.rounding = rounding;

  const int64_t slices = job.outputs.volume;
  job.shares =
      std::clamp<int64_t>(std::min(count / kLeastShare, kMostTotals / slices), 1, kMostShares);
  const int64_t batch = std::min(slices, kMostTotals / job.shares);
  const Memory totals = allocate(batch * job.shares * long_total_bytes(), context);
  job.totals = reinterpret_cast<reducers::LongTotal*>(totals.get());
  for (; job.first_slice < slices; job.first_slice += batch) {
    job.slices = std::min(batch, slices - job.first_slice);
    launch(exact_adding_kernel(), job, {ceil_div(job.slices * job.shares, kBlock)}, context.stream);
    launch(exact_rounding_kernel(), job, {ceil_div(job.slices, kBlock)}, context.stream);
  }
}

}  // namespace axfold::cuda
