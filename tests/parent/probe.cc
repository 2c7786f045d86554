// Fails if arithmetic is reordered or fused, NaN is assumed away, or subnormals are flushed.

#include <cmath>
#include <limits>

#include "cpu/kernels/target.h"
#include "reducers/strict_math.h"

static double opaque(double value) {
  const volatile double copy = value;
  return copy;
}

int main() {
  if (!__builtin_cpu_supports("avx2") && axfold::cpu::AXFOLD_TARGET::kVectorBytes > 16) return 0;
  const double large = opaque(0x1p60);
  const double near_one = opaque(1 + 0x1p-30);
  const bool is_strict = (large + opaque(1)) - large == 0 &&
                         near_one * near_one - opaque(1 + 0x1p-29) == 0 &&
                         std::isnan(opaque(std::numeric_limits<double>::quiet_NaN())) &&
                         opaque(0x1p-1022) / opaque(2) > 0;
  return is_strict ? 0 : 1;
}
