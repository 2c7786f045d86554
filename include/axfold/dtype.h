// Element types.
#pragma once

#include <cstdint>
#include <string_view>
#include <type_traits>

namespace axfold {

enum class DType : uint8_t {
  kBool,
  kInt8,
  kInt16,
  kInt32,
  kInt64,
  kUint8,
  kUint16,
  kUint32,
  kUint64,
  kFloat16,
  kBFloat16,
  kFloat32,
  kFloat64,
};

// Storage for the 16-bit floats. axfold does the arithmetic; these only give the bits a type.
struct Float16 {
  uint16_t bits;
};
struct BFloat16 {
  uint16_t bits;
};

namespace detail {

enum class Kind : uint8_t { kBool, kSigned, kUnsigned, kFloat };

// The table of dtypes: each one's member, C++ type, kind and name.
#define AXFOLD_DTYPES(ROW)                     \
  ROW(kBool, bool, kBool, "bool")              \
  ROW(kInt8, int8_t, kSigned, "int8")          \
  ROW(kInt16, int16_t, kSigned, "int16")       \
  ROW(kInt32, int32_t, kSigned, "int32")       \
  ROW(kInt64, int64_t, kSigned, "int64")       \
  ROW(kUint8, uint8_t, kUnsigned, "uint8")     \
  ROW(kUint16, uint16_t, kUnsigned, "uint16")  \
  ROW(kUint32, uint32_t, kUnsigned, "uint32")  \
  ROW(kUint64, uint64_t, kUnsigned, "uint64")  \
  ROW(kFloat16, Float16, kFloat, "float16")    \
  ROW(kBFloat16, BFloat16, kFloat, "bfloat16") \
  ROW(kFloat32, float, kFloat, "float32")      \
  ROW(kFloat64, double, kFloat, "float64")

constexpr Kind kind_of(DType dtype) {
  switch (dtype) {
#define AXFOLD_ROW(member, Type, kind, name) \
  case DType::member:                        \
    return Kind::kind;
    AXFOLD_DTYPES(AXFOLD_ROW)  // NOLINT(bugprone-branch-clone)
#undef AXFOLD_ROW
  }
  return Kind::kBool;
}

// The integer type of a kind and size, which must exist.
constexpr DType integer_dtype(Kind wanted, int64_t bytes) {
#define AXFOLD_ROW(member, Type, kind, name) \
  if (wanted == Kind::kind && bytes == sizeof(Type)) return DType::member;
  AXFOLD_DTYPES(AXFOLD_ROW)
#undef AXFOLD_ROW
  return DType::kBool;
}

}  // namespace detail

// 0 for a number that is no member of DType.
constexpr int64_t size_of(DType dtype) {
  switch (dtype) {
#define AXFOLD_ROW(member, Type, kind, name) \
  case DType::member:                        \
    return sizeof(Type);
    AXFOLD_DTYPES(AXFOLD_ROW)  // NOLINT(bugprone-branch-clone)
#undef AXFOLD_ROW
  }
  return 0;
}

constexpr bool is_float(DType dtype) { return detail::kind_of(dtype) == detail::Kind::kFloat; }

// NumPy's name for the type, such as "float32".
std::string_view name_of(DType dtype);

template <class T>
constexpr DType dtype_of() {
#define AXFOLD_ROW(member, Type, kind, name) \
  if constexpr (std::is_same_v<T, Type>)     \
    return DType::member;                    \
  else
  AXFOLD_DTYPES(AXFOLD_ROW)
#undef AXFOLD_ROW
  {  // char, long long and the other spellings of an integer
    static_assert(std::is_integral_v<T> && sizeof(T) <= 8, "axfold has no dtype for this type");
    using detail::Kind;
    return detail::integer_dtype(std::is_signed_v<T> ? Kind::kSigned : Kind::kUnsigned, sizeof(T));
  }
}

}  // namespace axfold
