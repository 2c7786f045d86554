// Copies the rows at some places along an axis, on one thread.
#pragma once

#include <cstddef>
#include <cstdint>

#include "plan/axis.h"

namespace axfold::cpu::grouped {

// Row i goes from from + places[i] * along.from to to + i * along.to. A row has the axes `columns`,
// and elements of 1, 2, 4 or 8 `bytes`. The rows at `later` more places may be fetched.
void take_rows(const std::byte* from, std::byte* to, const int64_t* places, Axis along,
               AxisList columns, int64_t bytes, int64_t later = 0);

}  // namespace axfold::cpu::grouped
