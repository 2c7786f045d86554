#include "cpu/kernels/target.h"

#include <hwy/cache_control.h>

namespace axfold::cpu::AXFOLD_TARGET {

extern const Kernels kKernels;
constinit const Kernels kKernels = {
    .vector_bytes = kVectorBytes,
    .reducer =
        [](Formula formula, DType dtype) {
          const ReducerKernels* found = find_arithmetic_reducer(formula, dtype);
          return found != nullptr ? found : find_comparing_reducer(formula, dtype);
        },
    .derivative = find_derivative,
    .converter = find_converter,
    .scale = scale,
    .moves = find_moves,
    .copy_elements = copy_elements,
    .stream_elements = stream_elements,
    .flush_streams = [] { hwy::FlushStream(); },
};

}  // namespace axfold::cpu::AXFOLD_TARGET
