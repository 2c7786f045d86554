#include "plan/slices.h"

namespace axfold {

void put_in_source_order(AxisList& axes, Offsets& origin) {
  for (Axis& axis : axes) {
    if (axis.from < 0) reverse(axis, origin);
  }
  sort_descending(axes, depth_in_source);
}

Slices find_slices(const Dims& shape, const Dims& in_strides, AxisSet reduced,
                   const Dims& out_strides, bool indexed) {
  Slices slices;
  int kept = 0;
  for (int i = 0; i < shape.size(); ++i) {
    const int64_t extent = shape[i];
    if (reduced[i]) {
      for (Axis& outer : slices.reduced) outer.to *= extent;
      if (extent != 1) slices.reduced.push_back({extent, in_strides[i], indexed ? 1 : 0});
      slices.count *= extent;
    } else {
      if (extent != 1) slices.kept.push_back({extent, in_strides[i], out_strides[kept]});
      slices.outputs *= extent;
      ++kept;
    }
  }
  if (slices.count == 0) {
    slices.reduced.clear();
    for (Axis& axis : slices.kept) axis.from = 0;
  }
  put_in_source_order(slices.kept, slices.kept_origin);
  put_in_source_order(slices.reduced, slices.reduced_origin);
  merge_neighbours(slices.kept);
  merge_neighbours(slices.reduced);
  return slices;
}

}  // namespace axfold
