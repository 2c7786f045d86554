// Refuses a compiler that may reorder arithmetic, or assume that there is no NaN. Compensated
// totals and the rules for special values would be optimized away. See cmake/StrictMath.cmake.
//
// Scalar code calls __builtin_isnan and its kin, not std::isnan. In a build that does not inline,
// the linker may take that from a file of the user's, where fast math has made it a constant.
#pragma once

#if defined(__FAST_MATH__) || __FINITE_MATH_ONLY__ || __FLT_EVAL_METHOD__ == 2 || \
    (defined(__GCC_IEC_559) && __GCC_IEC_559 == 0)
#error "axfold needs IEEE 754 arithmetic: compile it without -ffast-math, -Ofast or their parts"
#endif

// Clang has no macro for the other parts, but rejects this pragma under any of them.
#if defined(__clang__) && defined(__x86_64__)
#pragma float_control(except, on, push)  // axfold needs IEEE 754 arithmetic: add -fno-fast-math
#pragma float_control(pop)
#endif
