#include "api/number.h"

#include <bit>
#include <cmath>
#include <limits>

#include "cpu/staging.h"
#include "tensor/layout.h"
#include "tensor/text.h"

namespace axfold {
namespace {

uint64_t converted(const void* value, DType from, DType to) {
  uint64_t bits = 0;
  std::byte scratch[cpu::kStagingBytes];
  AxisList one;
  cpu::MoveAhead idle;
  cpu::stage_block(bytes_of(value), bytes_of(&bits), one, {{from}, {to}}, scratch, idle);
  return bits;
}

std::string text_of(const Number& number) {
  return std::visit([](auto value) { return text(value); }, number);
}

}  // namespace

uint64_t bits_of(const Number& number, DType dtype) {
  return std::visit([&]<class T>(T value) { return converted(&value, dtype_of<T>(), dtype); },
                    number);
}

Number rounded_to(DType dtype, const Number& number) {
  if (!is_float(dtype)) return number;
  const uint64_t bits = bits_of(number, dtype);
  return std::bit_cast<double>(converted(&bits, dtype, DType::kFloat64));
}

Number end_of_range(DType dtype, bool is_highest) {
  Number end = (is_highest ? 1 : -1) * std::numeric_limits<double>::infinity();
  with_type(dtype, [&]<class T>(T /*zero*/) {
    if constexpr (std::is_integral_v<T>) {
      end = is_highest ? Number(uint64_t{std::numeric_limits<T>::max()})
                       : Number(int64_t{std::numeric_limits<T>::min()});
    }
  });
  return end;
}

void check_whole(std::string_view operation, std::string_view name, const Number& given,
                 DType result) {
  if (is_float(result)) return;
  // A long double holds every integer of 64 bits, on both of the processors that axfold builds for.
  const auto wide = [](const Number& number) {
    return std::visit([](auto value) { return static_cast<long double>(value); }, number);
  };
  const Number lowest = end_of_range(result, false);
  const Number highest = end_of_range(result, true);
  const long double value = wide(given);
  if (!(value >= wide(lowest) && value <= wide(highest) && value == std::trunc(value))) {
    fail(operation, ": ", name, " is ", text_of(given), "; expected an integer from ",
         text_of(lowest), " to ", text_of(highest), ", as the result has dtype ", result);
  }
}

void check_fits(std::string_view operation, std::string_view name, const Number& given,
                DType result) {
  check_whole(operation, name, given, result);
  const auto is_infinite = [](const Number& number) {
    return std::visit([](auto value) { return std::isinf(static_cast<double>(value)); }, number);
  };
  if (!is_infinite(given) && is_infinite(rounded_to(result, given))) {
    fail(operation, ": ", name, " is ", text_of(given), "; expected a number within the range of ",
         result, ", the result's dtype");
  }
}

}  // namespace axfold
