// Finds out whether a move is many small units of one pattern, which a register can look up.
#pragma once

#include <optional>

#include "cpu/move_kernels.h"

namespace axfold::cpu {

// The axes are sorted by destination. If there is a permutation, those that it covers are taken.
// A unit must span at least `least_axes` of them.
std::optional<Permutation> take_permutation(AxisList& axes, int64_t bytes, int least_axes,
                                            int64_t register_bytes);

}  // namespace axfold::cpu
