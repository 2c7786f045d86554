// The inventory, in a build without CUDA.
#include "axfold/error.h"
#include "cuda/inventory.h"

namespace axfold::cuda {
namespace {

[[noreturn]] void refuse_inventory() { throw DeviceError("this build has no CUDA support"); }

}  // namespace

int count_gpus() { refuse_inventory(); }
std::string describe_gpu(int) { refuse_inventory(); }
void check_kernels_load(int) { refuse_inventory(); }

}  // namespace axfold::cuda
