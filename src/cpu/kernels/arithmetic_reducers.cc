// The list of reducers that add or multiply, and of the dtypes that each reads unconverted.
#include "cpu/kernels/fold.h"
#include "reducers/for_gradients.h"
#include "reducers/integer_variance.h"

namespace axfold::cpu::AXFOLD_TARGET {
namespace {

using namespace reducers;  // NOLINT(google-build-using-namespace): this file lists them

template <class T>
void add_float(Catalog& catalog) {
  using V = WideningLanes<T>;
  catalog.add<Sum<V>, V>(Reduction::kSum);
  catalog.add<Mean<V>, V>(Reduction::kMean);
  catalog.add<Product<V>, V>(Reduction::kProd);
  catalog.add<NormL1<V>, V>(Reduction::kNormL1);
  catalog.add<NormL2<V>, V>(Reduction::kNormL2);
  catalog.add<SumSquares<V>, V>(Reduction::kSumSquares);
  catalog.add<LogSumExp<V>, V>(Reduction::kLogSumExp);
  catalog.add<Variance<V, Nan::kWins>, V>(Reduction::kVar);
  catalog.add<Deviation<V, Nan::kWins>, V>(Reduction::kStd);
  catalog.add<NanSum<V>, V>(Reduction::kNanSum);
  catalog.add<NanMean<V>, V>(Reduction::kNanMean);
  catalog.add<Variance<V, Nan::kSkipped>, V>(Reduction::kNanVar);
  catalog.add<Deviation<V, Nan::kSkipped>, V>(Reduction::kNanStd);
  catalog.add<Both<Mean<V>, Variance<V, Nan::kWins>>, V>(Helper::kMoments);
  if constexpr (std::is_floating_point_v<T>) {
    catalog.add<MeanMagnitude<V>, V>(Helper::kMeanMagnitude);
    catalog.add<MeanSquare<V>, V>(Helper::kMeanSquare);
    catalog.add<ProductParts<V>, V>(Helper::kProductParts);
    catalog.add<SoftmaxPeak<V>, V>(Helper::kSoftmaxPeak);
    catalog.add<RescaledNorm<V>, V>(Helper::kRescaledNorm);
    catalog.add<RescaledDeviation<V>, V>(Helper::kRescaledDeviation);
    catalog.add<Centre<V>, V>(Helper::kCentre);
  }
}

template <class T>
void add_integer(Catalog& catalog) {
  using V = WideningLanes<T>;
  catalog.add<IntegerSum<V>, V>(Reduction::kSum);
  if constexpr (sizeof(T) < 4) {
    catalog.add<IntegerVariance<V>, V>(Reduction::kVar);
    catalog.add<IntegerDeviation<V>, V>(Reduction::kStd);
    catalog.add<IntegerMoments<V>, V>(Helper::kMoments);
  }
  if constexpr (sizeof(T) < 8) {
    catalog.add<IntegerMean<V>, V>(Reduction::kMean);
  } else {
    catalog.add<IntegerProduct<V>, V>(Reduction::kProd);
    catalog.add<IntegerNormL1<V>, V>(Reduction::kNormL1);
    catalog.add<IntegerSumSquares<V>, V>(Reduction::kSumSquares);
  }
}

void add_all(Catalog& catalog) {
  add_float<Float16>(catalog);
  add_float<BFloat16>(catalog);
  add_float<float>(catalog);
  add_float<double>(catalog);
  add_integer<bool>(catalog);
  add_integer<int8_t>(catalog);
  add_integer<int16_t>(catalog);
  add_integer<int32_t>(catalog);
  add_integer<int64_t>(catalog);
  add_integer<uint8_t>(catalog);
  add_integer<uint16_t>(catalog);
  add_integer<uint32_t>(catalog);
}

}  // namespace

const ReducerKernels* find_arithmetic_reducer(Formula formula, DType dtype) {
  return catalog_filled_by<add_all>().find(formula, dtype);
}

}  // namespace axfold::cpu::AXFOLD_TARGET
