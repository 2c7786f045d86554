# Options that keep arithmetic as it is written. They follow a parent project's own on the command
# line, so they undo -ffast-math, -Ofast and their parts. src/reducers/strict_math.h checks the outcome.

# A fused multiply-add would make the bits depend on the target. It is forbidden twice because
# Clang's -fno-fast-math turns `fast` into `on`, and warns. SHELL keeps CMake from dropping repeats.
set(AXFOLD_STRICT_MATH
  "SHELL:-ffp-contract=off -fno-fast-math -ffp-contract=off -fno-math-errno")
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  list(APPEND AXFOLD_STRICT_MATH -fno-allow-store-data-races)
endif()

# Each of these overrides its part of --use_fast_math.
set(AXFOLD_STRICT_NVCC_MATH
  --fmad=false --ftz=false --prec-div=true --prec-sqrt=true -Xcompiler=-fno-fast-math)

# A link with any of the opposites adds code that sets flush-to-zero in whoever loads the result.
set(AXFOLD_STRICT_LINK "SHELL:-O3 -fno-fast-math -fno-unsafe-math-optimizations")
