// How a fold's kernels find its mask and weights.
#pragma once

#include "cuda/kernels.h"
#include "plan/companions.h"

namespace axfold::cuda {

// A slice has `count` elements, and its groups lie along the axis `along`.
CompanionJob companion_job(const Companions& companions, int64_t count, const Axis& along);

}  // namespace axfold::cuda
