// The kernels that give an output for each input: gradients, arithmetic and equalization scales.
#include "cuda/kernels/elements.cuh"
#include "reducers/arithmetic.h"
#include "reducers/scale.h"

namespace axfold::cuda {
namespace {

template <class T>
using Operands = Values<T, kOperands, kRun>;

template <class T>
struct At {
  const Operands<T>& values;
  int k;

  AXFOLD_INLINE Lane<T> x() const { return values[0][k]; }
  AXFOLD_INLINE Lane<T> y() const { return values[1][k]; }
  AXFOLD_INLINE Lane<T> dy() const { return values[2][k]; }
  AXFOLD_INLINE Lane<T> first() const { return values[3][k]; }
  AXFOLD_INLINE Lane<T> second() const { return values[4][k]; }
  AXFOLD_INLINE Lane<T> rescaled() const { return values[5][k]; }
};

__device__ __forceinline__ void with_rule(Derivative derivative, const auto& apply) {
  using namespace reducers;  // NOLINT(google-build-using-namespace): this function lists them
  switch (derivative) {
    case Derivative::kMean:
      return apply(MeanDerivative());
    case Derivative::kNormL1:
      return apply(NormL1Derivative());
    case Derivative::kNormL2:
      return apply(NormL2Derivative());
    case Derivative::kSumSquares:
      return apply(SumSquaresDerivative());
    case Derivative::kEachExtreme:
      return apply(ExtremeDerivative<false, false>());
    case Derivative::kSharedExtreme:
      return apply(ExtremeDerivative<false, true>());
    case Derivative::kEachMagnitude:
      return apply(ExtremeDerivative<true, false>());
    case Derivative::kSharedMagnitude:
      return apply(ExtremeDerivative<true, true>());
    case Derivative::kProduct:
      return apply(ProductDerivative());
    case Derivative::kLogSumExp:
      return apply(LogSumExpDerivative());
    case Derivative::kVariance:
      return apply(VarianceDerivative());
    case Derivative::kDeviation:
      return apply(DeviationDerivative());
  }
}

template <class T>
__device__ __forceinline__ void store_run(std::byte* first, int size, int64_t stride, Format format,
                                          std::array<T, kRun> values) {
  const auto store_pack = [&]<class Stored>(Stored) {
    Pack<Stored, kRun> pack;
    for (int k = 0; k < kRun; ++k) pack.item[k] = narrowed<Stored>(values[k]);
    store(first, pack);
  };
  const bool packed = format.access == Access::kPacked && size == kRun;
  if (packed && Usual<T>::find(format.dtype, store_pack)) return;
#pragma unroll 1
  for (int k = 0; k < size; ++k) {
    store_value(first + k * stride, format, values[0]);
    shift_down(values);
  }
}

struct Derivatives {
  template <class T>
  __device__ __forceinline__ static auto apply(const ElementwiseJob& job, const Operands<T>& values,
                                               int /*size*/) {
    std::array<T, kRun> dx{};
    const auto apply_rule = [&]<class Rule>(Rule) {
#pragma unroll
      for (int k = 0; k < kRun; ++k) dx[k] = Rule::of(At<T>{values, k}, job.options).value;
    };
    if constexpr (std::is_integral_v<T>) {
      apply_rule(reducers::ExtremeDerivative<false, false>());
    } else {
      with_rule(static_cast<Derivative>(job.rule), apply_rule);
    }
    return dx;
  }
};

// Passes a formula as many operands as it takes.
template <class Formula, class T, class... Taken>
__device__ __forceinline__ T call(const Operands<T>& values, int k, Taken... taken) {
  if constexpr (requires { Formula()(taken...); }) {
    return Formula()(taken...);
  } else if constexpr (sizeof...(Taken) < kOperands) {
    return call<Formula>(values, k, taken..., values[sizeof...(Taken)][k]);
  } else {
    return 0;  // it is not for this type
  }
}

template <class List>
struct Arithmetic;

template <class... Formulas>
struct Arithmetic<std::tuple<Formulas...>> {
  template <class T>
  __device__ __forceinline__ static auto apply(const ElementwiseJob& job, const Operands<T>& values,
                                               int size) {
    std::array<T, kRun> results{};
    const auto apply_formula = [&]<class Formula>(Formula) {
#pragma unroll
      for (int k = 0; k < kRun; ++k) {
        if (k < size) results[k] = call<Formula>(values, k);  // beyond it, a divisor is 0
      }
    };
    int number = 0;
    ((job.rule == number++ ? apply_formula(Formulas()) : void()), ...);
    return results;
  }
};

// A thread takes a short run along the innermost axis.
template <class Rules, class T>
__global__ void __launch_bounds__(kBlock, 2)
    elementwise(const __grid_constant__ ElementwiseJob job) {
  const int64_t run = int64_t{blockIdx.x} * kBlock + threadIdx.x;
  if (run >= job.runs.volume) return;
  const auto place = job.walk.at(job.runs, run);
  const int64_t left = job.inner_extent - place.innermost * kRun;
  const int size = left < kRun ? static_cast<int>(left) : kRun;

  Operands<T> values{};
#pragma unroll
  for (int i = 0; i < kOperands; ++i) {
    if (job.in[i] == nullptr) continue;
    const std::array<Run, 1> runs = {{{job.in[i] + place.offset[i], size}}};
    values[i] = load_runs<T, kRun>(runs, job.inner_strides[i], job.formats[i])[0];
  }

  store_run(job.out + place.offset[kOperands], size, job.inner_strides[kOperands],
            job.formats[kOperands], Rules::apply(job, values, size));
}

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

Kernel<ElementwiseJob> gradient_kernel(DType working) {
  if (working == DType::kFloat32) return elementwise<Derivatives, float>;
  return working == DType::kFloat64 ? elementwise<Derivatives, double>
                                    : elementwise<Derivatives, int64_t>;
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
