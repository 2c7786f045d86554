// Gathers the kernels of quantiles and top-k, from select/.
#include "cpu/kernels/entries.h"
#include "cpu/kernels/select/best.h"
#include "cpu/kernels/select/coding.h"
#include "cpu/kernels/select/counting.h"
#include "cpu/kernels/select/floats.h"
#include "cpu/kernels/select/networks.h"
#include "cpu/kernels/select/partition.h"

namespace axfold::cpu::AXFOLD_TARGET {
namespace {

// From the nearer end, so that the result lies between the two. A midpoint is rounded once. Where
// the difference overflows, or an end is infinite, the weighted sum gives the limit. A fraction
// that is NaN marks a slice with no result.
void interpolate(double* lower, const double* upper, const double* fractions, int64_t count) {
  using V = Keys<double>;
  for (int64_t at = 0; at < count; at += V::kLanes) {
    const V a = load(lower + at);
    const V b = load(upper + at);
    const V fraction = load(fractions + at);
    const V rest = V(1) - fraction;
    V result = select(fraction < 0.5, a + (b - a) * fraction, b - (b - a) * rest);
    result = select(fraction == 0.5, (a + b) * 0.5, result);
    result = select(is_finite(result), result, a * rest + b * fraction);
    store(select((fraction == 0) | ((a == b) & (fraction > 0)), a, result), lower + at);
  }
}

template <class Key>
constexpr PanelKernels<Key> kPanelKernels = {
    .fill = fill_panels<Key>,
    .count_present = count_present<Key>,
    .sort = sort_panels<Key>,
    .place_ranks = place_ranks<Key>,
    .take_step = take_step<Key>,
    .insert_best = insert_best<Key>,
    .decode = decode<Key>,
};

template <class Key>
constexpr RowKernels<Key> kRowKernels = {
    .fill = fill_row<Key>,
    .select = select_ranks<Key>,
    .sift = sift<Key>,
    .collect = collect<Key>,
    .lowest_of_groups = lowest_of_groups<Key>,
    .find_ranks = find_ranks<Key>,
    .sift_floats = sift_floats<Key>,
    .screen_floats = screen_floats<Key>,
};

}  // namespace

constinit const SelectKernels kSelectKernels = {kPanelKernels<int8_t>,
                                                kPanelKernels<int16_t>,
                                                kPanelKernels<int32_t>,
                                                kPanelKernels<int64_t>,
                                                kRowKernels<int32_t>,
                                                kRowKernels<int64_t>,
                                                interpolate};

}  // namespace axfold::cpu::AXFOLD_TARGET
