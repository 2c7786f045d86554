// The text of error messages.
#pragma once

#include <ostream>
#include <sstream>
#include <string>

#include "axfold/dims.h"
#include "axfold/dtype.h"
#include "axfold/error.h"

namespace axfold {

std::ostream& operator<<(std::ostream& stream, DType dtype);
std::ostream& operator<<(std::ostream& stream, const Dims& dims);  // as Python prints a tuple

std::string text(const auto&... pieces) {
  std::ostringstream stream;
  (stream << ... << pieces);
  return stream.str();
}

// Out of line, so that a check costs its caller one branch.
template <class Exception = ValueError>
[[noreturn, gnu::noinline, gnu::cold]] void fail(const auto&... pieces) {
  throw Exception(text(pieces...));
}

}  // namespace axfold
