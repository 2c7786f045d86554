// What this build has for GPUs, and whether those of this machine can run it.
#pragma once

#include <string>
#include <string_view>

namespace axfold::cuda {

// For which GPUs there is code, or why there is none. CMake writes the definition.
std::string_view describe_build();

// As device_count(), but in place of 0 it throws a DeviceError that says why.
int count_gpus();

// As in "Tesla T4, sm_75, 15 GiB".
std::string describe_gpu(int device);

// Throws unless the driver can load a kernel there. It makes a context on the device.
void check_kernels_load(int device);

}  // namespace axfold::cuda
