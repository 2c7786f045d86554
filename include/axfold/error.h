// What axfold throws. Every message names the operation, the bad value and what would be valid.
// Running out of memory is std::bad_alloc.
#pragma once

#include <stdexcept>

namespace axfold {

class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// A shape, permutation or option that the operation cannot take.
class ValueError : public Error {
 public:
  using Error::Error;
};

// An axis outside the array's rank.
class AxisError : public ValueError {
 public:
  using ValueError::ValueError;
};

// An element type that the operation cannot take or produce.
class DTypeError : public Error {
 public:
  using Error::Error;
};

// A GPU that is missing, or a CUDA call that failed.
class DeviceError : public Error {
 public:
  using Error::Error;
};

}  // namespace axfold
