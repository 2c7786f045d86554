// Exact totals of groups: a reducer whose one field is a reducers::LongTotal.
#pragma once

#include "cpu/fold_kernels.h"

namespace axfold::cpu::grouped {

// It reads a dtype of 8 bytes, and has only what the drivers here call, so no finish().
ReducerKernels long_totals(DType reads, bool skips_nan, bool is_masked);

}  // namespace axfold::cpu::grouped
