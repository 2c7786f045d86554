// An AxisError with the numbers that NumPy's carries, for the Python binding.
#pragma once

#include <cstdint>
#include <string>

#include "axfold/error.h"

namespace axfold {

struct AxisOutOfRange : AxisError {
  AxisOutOfRange(const std::string& message, int64_t axis, int rank)
      : AxisError(message), axis(axis), rank(rank) {}

  int64_t axis;
  int rank;
};

}  // namespace axfold
