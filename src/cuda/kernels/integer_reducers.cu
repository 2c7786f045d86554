// The list of reducers of integers.
#include "cuda/kernels/extremes.cuh"
#include "reducers/integer_variance.h"

namespace axfold::cuda {
namespace {

template <class T>
FoldKernels find(Formula formula) {
  using namespace reducers;  // NOLINT(google-build-using-namespace): this function lists them
  using V = Lane<T>;
  Search<T> search(formula);
  offer_extremes(search);
  if constexpr (std::is_signed_v<T>) {
    search.template offer<IntegerSum<V>, IntegerMean<V>>({Reduction::kSum, Reduction::kMean});
  }
  if constexpr (std::is_same_v<T, int32_t>) {
    search.template offer<IntegerVariance<V>, IntegerDeviation<V>, IntegerMoments<V>>(
        {Reduction::kVar, Reduction::kStd, Helper::kMoments});
  }
  if constexpr (std::is_same_v<T, int64_t>) {
    search.template offer<IntegerProduct<V>>({Reduction::kProd});
    search.template offer<IntegerNormL1<V>>({Reduction::kNormL1});
    search.template offer<IntegerSumSquares<V>>({Reduction::kSumSquares});
  }
  return search.found();
}

}  // namespace

FoldKernels integer_kernels(Formula formula, DType working) {
  if (working == DType::kInt32) return find<int32_t>(formula);
  return working == DType::kInt64 ? find<int64_t>(formula) : find<uint64_t>(formula);
}

}  // namespace axfold::cuda
