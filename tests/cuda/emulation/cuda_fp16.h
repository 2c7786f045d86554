// Stands in for CUDA's header, with the compiler's own float16.
#pragma once

#include <bit>
#include <cstdint>

// NOLINTBEGIN(bugprone-reserved-identifier): the names are CUDA's
inline _Float16 __ushort_as_half(uint16_t bits) { return std::bit_cast<_Float16>(bits); }
inline uint16_t __half_as_ushort(_Float16 half) { return std::bit_cast<uint16_t>(half); }
inline float __half2float(_Float16 half) { return static_cast<float>(half); }
inline _Float16 __float2half_rn(float value) { return static_cast<_Float16>(value); }
// NOLINTEND(bugprone-reserved-identifier)
