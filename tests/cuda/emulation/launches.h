// Lets a test see how work would be launched, without the time that running it takes.
#pragma once

#include <vector>

#include "emulation.h"

namespace emulation {

// Kernels whose turn comes during `wait` are listed, and not run.
std::vector<cudaLaunchConfig_t> skip_launches(const Work& wait);

}  // namespace emulation
