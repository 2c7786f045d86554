// What the files of one target share.
//
// The build compiles this folder once per target, with that target's instruction set enabled and
// AXFOLD_TARGET naming its namespace. Nothing outside that namespace may be emitted from here: the
// linker would be free to pick an AVX-512 copy of an inline function for all callers.
#pragma once

#include <hwy/highway.h>

#include <string_view>

#include "cpu/fold_kernels.h"
#include "cpu/map_kernels.h"

namespace axfold::cpu::AXFOLD_TARGET {

namespace hn = hwy::HWY_NAMESPACE;

inline constexpr int64_t kLine = 64;
inline constexpr int kVectorBytes = HWY_MAX_BYTES < 64 ? HWY_MAX_BYTES : 64;
static_assert(kVectorBytes == AXFOLD_VECTOR_BYTES && HWY_STATIC_TARGET != HWY_SCALAR,
              "the compiler's flags do not give Highway the intended target");

// Defined in family.h.
template <class Family>
struct FamilyKernels {
  static bool find_reducer(std::string_view name, DType dtype, ReducerKernels& kernels);
  static DerivativeKernel find_derivative(std::string_view name, DType dtype);
};

}  // namespace axfold::cpu::AXFOLD_TARGET
