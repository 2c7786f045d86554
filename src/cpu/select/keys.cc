#include "cpu/select/keys.h"

#include "tensor/dtypes.h"

namespace axfold::cpu {
namespace {

int64_t infinity_of(DType dtype) {
  if (dtype == DType::kFloat16) return 0x7c00;
  if (dtype == DType::kBFloat16) return 0x7f80;
  return dtype == DType::kFloat32 ? 0x7f80'0000 : 0x7ff0'0000'0000'0000;
}

}  // namespace

KeyCoding ascending_keys(DType dtype) {
  const int64_t highest = INT64_MAX >> (64 - 8 * size_of(dtype));
  const bool has_sign = is_float(dtype) || is_signed_integer(dtype);
  return {.element_bytes = size_of(dtype),
          .magnitude = is_float(dtype) ? highest : 0,
          .infinity = is_float(dtype) ? infinity_of(dtype) : 0,
          .flip = has_sign ? 0 : ~highest,
          .zeros_tie = false,
          .nan = highest - 1,
          .absent = highest};
}

KeyCoding best_first_keys(DType dtype, bool largest) {
  KeyCoding coding = ascending_keys(dtype);
  coding.zeros_tie = is_float(dtype);
  if (largest) {
    coding.flip = ~coding.flip;
    coding.nan = ~coding.nan;
  }
  return coding;
}

}  // namespace axfold::cpu
