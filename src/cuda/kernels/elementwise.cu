// The kernels of the operators' arithmetic, and of equalization scales.
#include "cuda/kernels/elementwise.cuh"
#include "reducers/arithmetic.h"
#include "reducers/scale.h"
#include "tensor/dtypes.h"

namespace axfold::cuda {
namespace {

// Passes a formula as many operands as it takes.
template <class Formula, class T, class... Taken>
__device__ __forceinline__ T call(const OperandValues<T>& values, Taken... taken) {
  if constexpr (requires { Formula()(taken...); }) {
    return Formula()(taken...);
  } else if constexpr (sizeof...(Taken) < kOperands) {
    return call<Formula>(values, taken..., values[sizeof...(Taken)]);
  } else {
    return 0;  // it is not for this type
  }
}

template <class List>
struct Arithmetic;

template <class... Formulas>
struct Arithmetic<std::tuple<Formulas...>> {
  static constexpr int kStreamed = kStreamedOfFormula;

  template <class T, class Visit>
  __device__ __forceinline__ static void with_rule(const ElementwiseJob& job, const Visit& visit) {
    choose<Formulas...>(job.rule, [&]<class Formula>(Formula) {
      visit([](const OperandValues<T>& values) { return call<Formula>(values); });
    });
  }
};

__global__ void put_constant(const ConstantJob job) {
  if (threadIdx.x == 0) *job.out = job.bits;
}

__global__ void __launch_bounds__(kBlock) scale(const __grid_constant__ ScaleJob job) {
  const int64_t channel = int64_t{blockIdx.x} * kBlock + threadIdx.x;
  if (channel >= job.channels) return;
  double* const peaks = job.peaks + channel;
  double b = 0;
  for (int64_t w = 1; w <= job.weights; ++w) b = reducers::higher_peak(b, peaks[w * job.channels]);
  peaks[0] = reducers::scale_of(peaks[0], b, job.alpha);
}

}  // namespace

bool is_usual(DType dtype, DType working) {
  bool found = false;
  with_type(working, [&]<class T>(T /*zero*/) { found = Usual<T>::has(dtype); });
  return found;
}

Kernel<ElementwiseJob> formula_kernel(DType working) {
  using Rules = Arithmetic<arithmetic::Formulas>;
  if (working == DType::kFloat32) return elementwise<Rules, float>;
  if (working == DType::kFloat64) return elementwise<Rules, double>;
  return working == DType::kInt32 ? elementwise<Rules, int32_t> : elementwise<Rules, int64_t>;
}

Kernel<ConstantJob> constant_kernel() { return put_constant; }

Kernel<ScaleJob> scale_kernel() { return scale; }

}  // namespace axfold::cuda
