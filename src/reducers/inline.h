// How arithmetic is marked, so that it compiles for either device and melts into its kernel.
#pragma once

#ifdef __CUDACC__
#define AXFOLD_INLINE __device__ __forceinline__
#define AXFOLD_OUTLINE __device__ __noinline__
#define AXFOLD_CONSTANT static constexpr __device__
#else
#define AXFOLD_INLINE [[gnu::always_inline]] inline
#define AXFOLD_OUTLINE [[gnu::noinline]]
#define AXFOLD_CONSTANT inline constexpr
#endif
#define AXFOLD_LAMBDA __attribute__((always_inline))
