// Gathers the kernels of quantiles and top-k, from select/.
#include "cpu/kernels/entries.h"
#include "cpu/kernels/select/best.h"
#include "cpu/kernels/select/coding.h"
#include "cpu/kernels/select/counting.h"
#include "cpu/kernels/select/floats.h"
#include "cpu/kernels/select/interpolation.h"
#include "cpu/kernels/select/networks.h"
#include "cpu/kernels/select/partition.h"

namespace axfold::cpu::AXFOLD_TARGET {
namespace {

template <class Key>
constexpr RackKernels<Key> kRackKernels = {
    .fill = fill_racks<Key>,
    .count_present = count_present<Key>,
    .sort = sort_racks<Key>,
    .place_ranks = place_ranks<Key>,
    .take_step = take_step<Key>,
    .take_by_count = take_by_count<Key>,
    .insert_best = insert_best<Key>,
    .decode = decode<Key>,
};

template <class Key>
constexpr RowKernels<Key> kRowKernels = {
    .fill = fill_row<Key>,
    .select = select_ranks<Key>,
    .sift = sift<Key>,
    .collect = collect<Key>,
    .lowest_of_strands = lowest_of_strands<Key>,
    .find_ranks = find_ranks<Key>,
    .sift_floats = sift_floats<Key>,
    .screen_floats = screen_floats<Key>,
};

}  // namespace

constinit const SelectKernels kSelectKernels = {
    kRackKernels<int8_t>, kRackKernels<int16_t>, kRackKernels<int32_t>, kRackKernels<int64_t>,
    kRowKernels<int32_t>, kRowKernels<int64_t>,  interpolate,           average};

}  // namespace axfold::cpu::AXFOLD_TARGET
