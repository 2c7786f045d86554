// Conversions of dense runs. Every pair of dtypes is reached through int64, float32 or float64,
// which keeps the number of kernels linear in that of dtypes.
#include "cpu/kernels/conversions.h"
#include "cpu/kernels/entries.h"

namespace axfold::cpu::AXFOLD_TARGET {
namespace {

template <class To, class From>
AXFOLD_INLINE To converted(Stored<From> value) {
  if constexpr (std::is_same_v<From, bool> || std::is_same_v<To, bool>) {
    return static_cast<To>(value != 0);
  } else if constexpr (std::is_floating_point_v<From> && std::is_integral_v<To>) {
    if (value >= 0x1p64) return reducers::kHighest<To>;
    if (value >= 0x1p63) return static_cast<To>(static_cast<uint64_t>(value));  // for a uint64
    if (value >= -0x1p63) return static_cast<To>(value);
    return value < 0 ? reducers::kLowest<To> : 0;
  } else {
    return static_cast<To>(value);
  }
}

// The compiler vectorizes this for every pair that the target has instructions for.
template <class To, class From>
void convert(const std::byte* __restrict from, std::byte* __restrict to, int64_t count) {
  for (int64_t i = 0; i < count; ++i) {
    Stored<From> value;
    std::memcpy(&value, from + i * int64_t{sizeof value}, sizeof value);
    const To result = converted<To, From>(value);
    std::memcpy(to + i * int64_t{sizeof result}, &result, sizeof result);
  }
}

template <class To, class From>
void convert_half(const std::byte* from, std::byte* out, int64_t count) {
  constexpr int kLanes = kVectorBytes / 4;
  using V = Lanes<From, kLanes>;
  for (; count >= kLanes; count -= kLanes) {
    to<To>(V::load(from)).store(out);
    from += kLanes * sizeof(From);
    out += kLanes * sizeof(To);
  }
  if (count == 0) return;
  std::byte rest[kLanes * sizeof(double)] = {};
  std::memcpy(rest, from, count * sizeof(From));
  to<To>(V::load(rest)).store(rest);
  std::memcpy(out, rest, count * sizeof(To));
}

template <class From>
ConvertKernel to_hub(DType to) {
  if (to == DType::kInt64 || (to == DType::kUint64 && std::is_integral_v<From>)) {
    return convert<int64_t, From>;
  }
  if (to == DType::kFloat32) return convert<float, From>;  // which must not round twice
  return to == DType::kFloat64 ? convert<double, From> : nullptr;
}

template <class Half>
ConvertKernel from_half(DType to) {
  if (to == DType::kFloat32) return convert_half<float, Half>;
  return to == DType::kFloat64 ? convert_half<double, Half> : nullptr;
}

ConvertKernel from_int64(DType to) {
  switch (to) {
    case DType::kBool:
      return convert<bool, int64_t>;
    case DType::kInt8:
    case DType::kUint8:
      return convert<uint8_t, int64_t>;
    case DType::kInt16:
    case DType::kUint16:
      return convert<uint16_t, int64_t>;
    case DType::kInt32:
    case DType::kUint32:
      return convert<uint32_t, int64_t>;
    default:
      return to_hub<int64_t>(to);
  }
}

ConvertKernel from_float64(DType to) {
  switch (to) {
    case DType::kBool:
      return convert<bool, double>;
    case DType::kFloat16:
      return convert_half<Float16, double>;
    case DType::kBFloat16:
      return convert_half<BFloat16, double>;
    default:
      return to_hub<double>(to);
  }
}

}  // namespace

ConvertKernel find_converter(DType from, DType to) {
  switch (from) {
    case DType::kBool:
      return to_hub<bool>(to);
    case DType::kInt8:
      return to_hub<int8_t>(to);
    case DType::kInt16:
      return to_hub<int16_t>(to);
    case DType::kInt32:
      return to_hub<int32_t>(to);
    case DType::kInt64:
      return from_int64(to);
    case DType::kUint8:
      return to_hub<uint8_t>(to);
    case DType::kUint16:
      return to_hub<uint16_t>(to);
    case DType::kUint32:
      return to_hub<uint32_t>(to);
    case DType::kUint64:
      return to_hub<uint64_t>(to);
    case DType::kFloat16:
      return from_half<Float16>(to);
    case DType::kBFloat16:
      return from_half<BFloat16>(to);
    case DType::kFloat32:
      if (to == DType::kFloat16) return convert_half<Float16, float>;
      return to == DType::kBFloat16 ? convert_half<BFloat16, float> : to_hub<float>(to);
    case DType::kFloat64:
      return from_float64(to);
  }
  return nullptr;
}

void scale(double* values, int64_t count, double factor) {
  for (int64_t i = 0; i < count; ++i) values[i] *= factor;
}

}  // namespace axfold::cpu::AXFOLD_TARGET
