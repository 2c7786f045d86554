// What the library reads from the table in axfold/dtype.h, beyond what users do.
#pragma once

#include <array>

#include "axfold/dtype.h"

namespace axfold {

#define AXFOLD_ROW(member, Type, kind, name) DType::member,
inline constexpr std::array kDTypes = {AXFOLD_DTYPES(AXFOLD_ROW)};
#undef AXFOLD_ROW

constexpr bool is_known(DType dtype) { return size_of(dtype) > 0; }
constexpr bool is_signed_integer(DType dtype) {
  return detail::kind_of(dtype) == detail::Kind::kSigned;
}
constexpr bool is_unsigned_integer(DType dtype) {
  return detail::kind_of(dtype) == detail::Kind::kUnsigned;
}
constexpr bool is_integer(DType dtype) {
  return is_signed_integer(dtype) || is_unsigned_integer(dtype);
}

constexpr DType integer_dtype(bool is_signed, int64_t bytes) {
  return detail::integer_dtype(is_signed ? detail::Kind::kSigned : detail::Kind::kUnsigned, bytes);
}

// Calls visit(a zero of the dtype's C++ type).
[[gnu::always_inline]] inline void with_type(DType dtype, const auto& visit) {
  switch (dtype) {
#define AXFOLD_ROW(member, Type, kind, name) \
  case DType::member:                        \
    return visit(Type());
    AXFOLD_DTYPES(AXFOLD_ROW)  // NOLINT(bugprone-branch-clone): the types differ
#undef AXFOLD_ROW
  }
}

}  // namespace axfold
