#include "axfold/equalization.h"

#include <algorithm>
#include <vector>

#include "api/checks.h"
#include "api/copy.h"
#include "api/devices.h"
#include "api/prepared_reduction.h"
#include "api/result_spec.h"
#include "plan/tuning.h"
#include "reducers/scale.h"
#include "tensor/text.h"

namespace axfold {
namespace {

constexpr std::string_view kOperation = "equalization_scale";

void check_arguments(const ConstView& x, std::span<const ConstView> weights, const View& out,
                     double alpha) {
  equalization_spec(x, weights, alpha);
  check_writable(kOperation, "out", out);
  check_shape(kOperation, "out", out.shape, {x.shape.back()});
  if (out.dtype != DType::kFloat64) check_dtype(kOperation, "out", out.dtype, DType::kFloat32);
}

template <class Void>
BasicView<Void> columns_of(BasicView<Void> view, int64_t first, int64_t count) {
  view.data = bytes_of(view.data) + first * view.byte_strides.back();
  view.shape.back() = count;
  return view;
}

void find_peaks(const ConstView& view, double* peaks, const Context& context) {
  const AxisSet rows = ~AxisSet() >> (kMaxRank + 1 - view.rank());
  const Recipe recipe = recipe_for(Reduction::kAbsMax, view.dtype, 1, {});
  PreparedReduction(kOperation, recipe, view, rows, View(peaks, {view.shape.back()}), 0, context)
      .run(view.data, {bytes_of(peaks)}, context);
}

void scale_on_gpu(const ConstView& x, std::span<const ConstView> weights, const View& out,
                  double alpha, const Context& context) {
  const int64_t channels = x.shape.back();
  if (channels == 0) return;
  const Temporary storage((1 + std::ssize(weights)) * channels * sizeof(double), context);
  auto* const peaks = reinterpret_cast<double*>(storage.data());
  find_peaks(x, peaks, context);
  for (size_t i = 0; i < weights.size(); ++i) {
    find_peaks(weights[i], peaks + (i + 1) * channels, context);
  }
  cuda::scale_peaks(peaks, std::ssize(weights), channels, alpha, context);
  copy(ConstView(peaks, {channels}), out, context);
}

}  // namespace

void equalization_scale(const ConstView& x, std::span<const ConstView> weights, const View& out,
                        double alpha, const Context& context) {
  check_arguments(x, weights, out, alpha);
  if (is_gpu(context)) return scale_on_gpu(x, weights, out, alpha, context);
  const auto overlaps_out = [&](const ConstView& view) { return may_overlap(view, out); };
  const int64_t channels = x.shape.back();
  const bool all_at_once = overlaps_out(x) || std::ranges::any_of(weights, overlaps_out);
  const int64_t slab = all_at_once ? channels : std::min(channels, tuning::kMostSlabOutputs);

  std::vector<double> storage(3 * slab);
  double* const a = storage.data();
  double* const b = a + slab;
  double* const other = b + slab;
  for (int64_t first = 0; first < channels; first += slab) {
    const int64_t count = std::min(slab, channels - first);
    find_peaks(columns_of(x, first, count), a, context);
    find_peaks(columns_of(weights[0], first, count), b, context);
    for (const ConstView& w : weights.subspan(1)) {
      find_peaks(columns_of(w, first, count), other, context);
      for (int64_t k = 0; k < count; ++k) b[k] = reducers::higher_peak(b[k], other[k]);
    }
    for (int64_t k = 0; k < count; ++k) a[k] = reducers::scale_of(a[k], b[k], alpha);
    copy(ConstView(a, {count}), columns_of(out, first, count), context);
  }
}

}  // namespace axfold
