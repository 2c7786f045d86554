// The list of reducers that add or multiply floats.
#include "cuda/kernels/fold.cuh"
#include "reducers/for_gradients.h"

namespace axfold::cuda {
namespace {

template <class T>
FoldKernels find(Formula formula) {
  using namespace reducers;  // NOLINT(google-build-using-namespace): this function lists them
  using enum Reduction;
  using V = Lane<T>;
  Search<T> search(formula);
  search.template offer_wide<Sum<V>, Mean<V>>({kSum, kMean});
  search.template offer_wide<NormL1<V>>({kNormL1});
  search.template offer_wide<SumSquares<V>, NormL2<V>, MeanSquare<V>, RescaledNorm<V>>(
      {kSumSquares, kNormL2, Helper::kMeanSquare, Helper::kRescaledNorm});
  search.template offer<MeanMagnitude<V>>({Helper::kMeanMagnitude});
  search.template offer_wide<NanSum<V>, NanMean<V>>({kNanSum, kNanMean});
  search.template offer<Variance<V, Nan::kWins>, Deviation<V, Nan::kWins>, Centre<V>,
                        RescaledDeviation<V>>(
      {kVar, kStd, Helper::kCentre, Helper::kRescaledDeviation});
  search.template offer<Variance<V, Nan::kSkipped>, Deviation<V, Nan::kSkipped>>(
      {kNanVar, kNanStd});
  search.template offer<Both<Mean<V>, Variance<V, Nan::kWins>>>({Helper::kMoments});
  search.template offer<LogSumExp<V>, SoftmaxPeak<V>>({kLogSumExp, Helper::kSoftmaxPeak});
  search.template offer<Product<V>>({kProd});
  search.template offer<ProductParts<V>>({Helper::kProductParts});
  return search.found();
}

}  // namespace

FoldKernels arithmetic_kernels(Formula formula, DType working) {
  return working == DType::kFloat32 ? find<float>(formula) : find<double>(formula);
}

}  // namespace axfold::cuda
