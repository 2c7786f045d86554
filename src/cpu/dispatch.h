// Which target's kernels this machine runs.
#pragma once

#include <span>
#include <string_view>

#include "cpu/kernels.h"

namespace axfold::cpu {

struct Target {
  std::string_view name;
  const Kernels* kernels;
  int x86_level;  // of its -march in cmake/Kernels.cmake
};

// Those that were compiled and that this processor has, best first.
std::span<const Target> usable_targets();

const Target& active_target();
inline const Kernels& kernels() { return *active_target().kernels; }

// Throws if no family lists it for this dtype, which is a fault of the table.
ReducerKernels reducer_named(std::string_view name, DType reads);

// For tests, which compare targets in one process. No call may be under way.
void activate_target(const Target& target);

}  // namespace axfold::cpu
