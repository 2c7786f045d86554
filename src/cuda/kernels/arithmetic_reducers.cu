// The list of reducers that add or multiply floats.
#include "cuda/kernels/fold.cuh"
#include "reducers/logsumexp.h"
#include "reducers/product.h"
#include "reducers/variance.h"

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
  search.template offer_wide<SumSquares<V>, NormL2<V>>({kSumSquares, kNormL2});
  search.template offer_wide<NanSum<V>, NanMean<V>>({kNanSum, kNanMean});
  search.template offer<Variance<V, Nan::kWins>, Deviation<V, Nan::kWins>, Centre<V>>(
      {kVar, kStd, Helper::kCentre});
  search.template offer<Variance<V, Nan::kSkipped>, Deviation<V, Nan::kSkipped>>(
      {kNanVar, kNanStd});
  search.template offer<Both<Mean<V>, Variance<V, Nan::kWins>>>({Helper::kMoments});
  search.template offer<LogSumExp<V>>({kLogSumExp});
  search.template offer<Product<V>>({kProd});
  search.template offer<ProductBesideZero<V>>({Helper::kProductBesideZero});
  return search.found();
}

}  // namespace

FoldKernels arithmetic_kernels(Formula formula, DType working) {
  return working == DType::kFloat32 ? find<float>(formula) : find<double>(formula);
}

}  // namespace axfold::cuda
