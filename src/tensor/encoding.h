// How elements are stored, and what turns one way into another.
#pragma once

#include "axfold/dtype.h"

namespace axfold {

struct Encoding {
  DType dtype;
  bool swapped = false;
  friend bool operator==(const Encoding&, const Encoding&) = default;
};

Encoding encoding_of(const auto& view) {
  return {view.dtype, view.byte_swapped && size_of(view.dtype) > 1};
}

struct Conversion {
  Encoding from;
  Encoding to;
  double scale = 1;  // for a float64 destination only

  bool is_plain() const { return from == to && scale == 1; }
};

}  // namespace axfold
