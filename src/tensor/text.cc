#include "tensor/text.h"

namespace axfold {

std::string_view name_of(DType dtype) {
  switch (dtype) {
#define AXFOLD_ROW(member, Type, kind, name) \
  case DType::member:                        \
    return name;
    AXFOLD_DTYPES(AXFOLD_ROW)
#undef AXFOLD_ROW
  }
  return "unknown";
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
