// The whole back end, in a build without CUDA.
#include "axfold/error.h"
#include "cuda/backend.h"
#include "cuda/device.h"

namespace axfold::cuda {
namespace {

[[noreturn]] void refuse() {
  throw DeviceError(
      "a GPU was asked for, but axfold was built without CUDA; expected a build made with "
      "-DAXFOLD_CUDA=ON");
}

}  // namespace

bool is_built() { return false; }
int device_count() { return 0; }

void check_exists(int) { refuse(); }
int device_of(Stream) { refuse(); }
DeviceScope::DeviceScope(int) { refuse(); }
DeviceScope::~DeviceScope() { static_cast<void>(has_switched_); }

Memory allocate(int64_t, Stream) { refuse(); }
Memory allocate(int64_t, const Context&) { refuse(); }
void zero(void*, int64_t, Stream) { refuse(); }
void transfer(void*, const void*, int64_t, Stream) { refuse(); }
void synchronize(Stream) { refuse(); }
void order(Stream, Stream) { refuse(); }
void check_reachable(std::string_view, std::string_view, const void*, Stream) { refuse(); }

std::shared_ptr<const Task> plan_fold(std::string_view, DType, const Slices&, const Conversion&,
                                      double, const Companions*) {
  refuse();
}
void sum_exactly(const ConstView&, const ConstView*, AxisSet, bool, const reducers::ExactRounding&,
                 const View&, const Context&) {
  refuse();
}
std::shared_ptr<const Task> plan_copy(const AxisList&, const Conversion&) { refuse(); }
void differentiate(std::string_view, DType, const reducers::DerivativeOptions&, const Operands&,
                   const View&, const Context&) {
  refuse();
}
void apply_formula(int, DType, const Operands&, const View&, const Context&) { refuse(); }
Memory constant(uint64_t, const Context&) { refuse(); }
void scale_peaks(double*, int64_t, int64_t, double, const Context&) { refuse(); }
void look_for_cudnn_in(const std::vector<std::string>&) {}
int64_t cudnn_version() { return 0; }
bool copy_with_cudnn(const ConstView&, const View&, const Context&) { refuse(); }

}  // namespace axfold::cuda
