#include "numbers.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "tensor/layout.h"

namespace axfold::test {
namespace {

struct Format {
  int fraction_bits;
  int bias;

  uint64_t infinity() const { return uint64_t(2 * bias + 1) << fraction_bits; }
};

Format format_of(DType dtype) {
  if (size_of(dtype) == 2) return dtype == kFloat16 ? Format{10, 15} : Format{7, 127};
  return dtype == kFloat32 ? Format{23, 127} : Format{52, 1023};
}

int exponent_of(Format format, double value) {
  return std::clamp(std::ilogb(value), 1 - format.bias, format.bias);
}

double decode_half(Format format, uint64_t bits) {
  const uint64_t magnitude = bits & 0x7fff;
  const int field = std::max(static_cast<int>(magnitude >> format.fraction_bits), 1);
  const uint64_t significand = magnitude - (uint64_t(field - 1) << format.fraction_bits);
  double value = std::ldexp(significand, field - format.bias - format.fraction_bits);
  if (magnitude >= format.infinity()) value = magnitude == format.infinity() ? HUGE_VAL : NAN;
  return bits == magnitude ? value : -value;
}

uint64_t encode_half(Format format, double value) {
  if (std::isnan(value)) return 0x7fff;
  const int exponent = exponent_of(format, value);
  const double steps = std::rint(std::ldexp(std::abs(value), format.fraction_bits - exponent));
  const double below = (exponent + format.bias - 1) << format.fraction_bits;
  const auto magnitude = static_cast<uint64_t>(std::min<double>(below + steps, format.infinity()));
  return magnitude | (std::signbit(value) ? 0x8000 : 0);
}

uint64_t all_ones(DType dtype) { return ~uint64_t{0} >> (64 - 8 * size_of(dtype)); }

}  // namespace

Real decode(DType dtype, uint64_t bits) {
  if (dtype == kFloat64) return std::bit_cast<double>(bits);
  if (dtype == kFloat32) return std::bit_cast<float>(static_cast<uint32_t>(bits));
  if (is_float(dtype)) return decode_half(format_of(dtype), bits);
  if (!is_signed_integer(dtype)) return bits & all_ones(dtype);
  const int64_t spare = 64 - 8 * size_of(dtype);
  return static_cast<int64_t>(bits << spare) >> spare;
}

uint64_t encode(DType dtype, Real value) {
  if (dtype == kFloat64) return std::bit_cast<uint64_t>(static_cast<double>(value));
  if (dtype == kFloat32) return std::bit_cast<uint32_t>(static_cast<float>(value));
  if (is_float(dtype)) return encode_half(format_of(dtype), static_cast<double>(value));
  if (dtype == kBool) return value != 0;
  const auto magnitude = static_cast<uint64_t>(std::abs(value));
  return (value < 0 ? -magnitude : magnitude) & all_ones(dtype);
}

Real highest(DType dtype) {
  if (is_float(dtype)) return decode(dtype, format_of(dtype).infinity() - 1);
  return dtype == kBool ? 1 : all_ones(dtype) >> (is_signed_integer(dtype) ? 1 : 0);
}

Real lowest(DType dtype) {
  if (is_float(dtype)) return -highest(dtype);
  return is_signed_integer(dtype) ? -highest(dtype) - 1 : 0;
}

Real ulp(DType dtype, Real at) {
  const Format format = format_of(dtype);
  return std::ldexp(Real{1}, std::max(std::ilogb(at), 1 - format.bias) - format.fraction_bits);
}

}  // namespace axfold::test
