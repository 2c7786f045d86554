// A number that an option gives, as an element of some dtype.
#pragma once

#include <string_view>

#include "axfold/reduce.h"

namespace axfold {

uint64_t bits_of(const Number& number, DType dtype);
Number rounded_to(DType dtype, const Number& number);  // if that is a float
Number end_of_range(DType dtype, bool is_highest);

// An integer result must hold it exactly.
void check_whole(std::string_view operation, std::string_view name, const Number& given,
                 DType result);
// That, and it must not overflow a float.
void check_fits(std::string_view operation, std::string_view name, const Number& given,
                DType result);

}  // namespace axfold
