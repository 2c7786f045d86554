#include <hwy/cache_control.h>

#include "cpu/kernels/entries.h"
#include "family_names.h"

namespace axfold::cpu::AXFOLD_TARGET {
namespace {

template <class... Families>
struct Search {
  static bool reducer(std::string_view name, DType dtype, ReducerKernels& found) {
    return (FamilyKernels<Families>::find_reducer(name, dtype, found) || ...);
  }
  static DerivativeKernel derivative(std::string_view name, DType dtype) {
    DerivativeKernel found = nullptr;
    ((found = found != nullptr ? found : FamilyKernels<Families>::find_derivative(name, dtype)),
     ...);
    return found;
  }
};

}  // namespace

extern const Kernels kKernels;
constinit const Kernels kKernels = {
    .vector_bytes = kVectorBytes,
    .reducer = reducers::WithFamilies<Search>::reducer,
    .derivative = reducers::WithFamilies<Search>::derivative,
    .exact_sum = find_exact_sum,
    .round_exactly = round_exactly,
    .scans = find_scans,
    .softmax = find_softmax,
    .select = &kSelectKernels,
    .find_slots = find_slots,
    .blend = blend,
    .converter = find_converter,
    .scale = scale,
    .moves = find_moves,
    .transpose_triples = transpose_triples,
    .permute = permute,
    .copy_elements = copy_elements,
    .stream_elements = stream_elements,
    .stream_tiles = stream_tiles,
    .flush_streams = [] { hwy::FlushStream(); },
};

}  // namespace axfold::cpu::AXFOLD_TARGET
