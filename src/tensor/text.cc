#include "tensor/text.h"

#include <array>

namespace axfold {

std::string_view name_of(DType dtype) {
  static constexpr std::array<std::string_view, 13> kNames = {
      "bool",   "int8",   "int16",   "int32",    "int64",   "uint8",  "uint16",
      "uint32", "uint64", "float16", "bfloat16", "float32", "float64"};
  const auto index = static_cast<size_t>(dtype);
  return index < kNames.size() ? kNames[index] : "unknown";
}

std::ostream& operator<<(std::ostream& stream, DType dtype) { return stream << name_of(dtype); }

std::ostream& operator<<(std::ostream& stream, const Dims& dims) {
  stream << '(';
  for (int i = 0; i < dims.size(); ++i) stream << (i > 0 ? ", " : "") << dims[i];
  return stream << (dims.size() == 1 ? ",)" : ")");
}

void detail::throw_too_many_axes() {
  fail("too many axes; a shape or a list of axes holds at most ", kMaxRank);
}

}  // namespace axfold
