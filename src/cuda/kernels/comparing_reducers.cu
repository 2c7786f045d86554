// The list of reducers that compare floats.
#include "cuda/kernels/extremes.cuh"

namespace axfold::cuda {
namespace {

template <class T>
FoldKernels find(Formula formula) {
  using namespace reducers;  // NOLINT(google-build-using-namespace): this function lists them
  using V = Lane<T>;
  Search<T> search(formula);
  offer_extremes(search);
  search.template offer<FloatExtreme<V, Seek::kMin, Nan::kSkipped>>({Reduction::kNanMin});
  search.template offer<FloatExtreme<V, Seek::kMax, Nan::kSkipped>>({Reduction::kNanMax});
  search.template offer<ArgExtreme<V, Seek::kMin, Nan::kSkipped>>({Reduction::kNanArgMin});
  search.template offer<ArgExtreme<V, Seek::kMax, Nan::kSkipped>>({Reduction::kNanArgMax});
  search.template offer<TieCount<V, Seek::kMin>>({Helper::kMinTies});
  search.template offer<TieCount<V, Seek::kMax>>({Helper::kMaxTies});
  search.template offer<TieCount<V, Seek::kAbsMax>>({Helper::kAbsMaxTies});
  return search.found();
}

}  // namespace

FoldKernels comparing_kernels(Formula formula, DType working) {
  return working == DType::kFloat32 ? find<float>(formula) : find<double>(formula);
}

}  // namespace axfold::cuda
