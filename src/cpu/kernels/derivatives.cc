// The elementwise kernel of the backward pass.
#include "reducers/derivatives.h"

#include "cpu/kernels/conversions.h"

namespace axfold::cpu::AXFOLD_TARGET {
namespace {

// An operand that does not vary along a line is read, again and again, from a vector of its value.
template <class V>
struct Line {
  const std::byte* data[kOperands];
  int64_t offset_mask[kOperands];
  int64_t offset;

  AXFOLD_INLINE V load(int i) const { return V::load(data[i] + (offset & offset_mask[i])); }
  AXFOLD_INLINE V x() const { return load(0); }
  AXFOLD_INLINE V y() const { return load(1); }
  AXFOLD_INLINE V dy() const { return load(2); }
  AXFOLD_INLINE V first() const { return load(3); }
  AXFOLD_INLINE V second() const { return load(4); }
  AXFOLD_INLINE V rescaled() const { return load(5); }
};

template <class Rule, class T>
void differentiate(const Sheet& sheet, const reducers::DerivativeOptions& given_options) {
  using V = Lanes<T, kVectorBytes / sizeof(T)>;
  const reducers::DerivativeOptions options = given_options;
  const int64_t last = sheet.width * int64_t{sizeof(T)} - kVectorBytes;
  alignas(kVectorBytes) std::byte constants[kOperands][kVectorBytes] = {};

  for (int64_t index = 0; index < sheet.lines; ++index) {
    Line<V> line{};
#pragma GCC unroll 6
    for (int i = 0; i < kOperands; ++i) {
      const Operand& operand = sheet.operands[i];
      line.data[i] = constants[i];
      if (operand.data == nullptr) continue;
      line.data[i] = operand.data + index * operand.line_stride;
      line.offset_mask[i] = operand.varies ? -1 : 0;
      if (!operand.varies) {
        T value;
        std::memcpy(&value, line.data[i], sizeof value);
        V(value).store(constants[i]);
        line.data[i] = constants[i];
      }
    }

    // One vector brings the output into alignment, and one more ends it; both may overlap others.
    // They must not touch a line that is streamed, so then only their new bytes are written.
    std::byte* const out = sheet.out + index * sheet.out_line_stride;
    const auto lead = static_cast<int64_t>(-reinterpret_cast<uintptr_t>(out) % kVectorBytes);
    const bool aligns = lead % sizeof(T) == 0 && last >= 4 * kVectorBytes;
    const bool streams = aligns && sheet.streams;
    const auto put_edge = [&](int64_t begin, int64_t end) AXFOLD_LAMBDA {
      std::byte edge[kVectorBytes];
      Rule::of(line, options).store(streams ? edge : out + line.offset);
      if (streams) std::memcpy(out + begin, edge + (begin - line.offset), end - begin);
    };
    if (aligns && lead != 0) {
      put_edge(0, lead);
      line.offset = lead;
    }
    for (; streams && line.offset <= last; line.offset += kVectorBytes) {
      Rule::of(line, options).stream(out + line.offset);
    }
    for (; line.offset <= last; line.offset += kVectorBytes) {
      Rule::of(line, options).store(out + line.offset);
    }
    if (line.offset < last + kVectorBytes) {
      const int64_t done = line.offset;
      line.offset = last;
      put_edge(done, last + kVectorBytes);
    }
  }
}

template <class T>
DerivativeKernel float_derivative(Derivative derivative) {
  using namespace reducers;  // NOLINT(google-build-using-namespace): this function lists them
  switch (derivative) {
    case Derivative::kMean:
      return differentiate<MeanDerivative, T>;
    case Derivative::kNormL1:
      return differentiate<NormL1Derivative, T>;
    case Derivative::kNormL2:
      return differentiate<NormL2Derivative, T>;
    case Derivative::kSumSquares:
      return differentiate<SumSquaresDerivative, T>;
    case Derivative::kEachExtreme:
      return differentiate<ExtremeDerivative<false, false>, T>;
    case Derivative::kSharedExtreme:
      return differentiate<ExtremeDerivative<false, true>, T>;
    case Derivative::kEachMagnitude:
      return differentiate<ExtremeDerivative<true, false>, T>;
    case Derivative::kSharedMagnitude:
      return differentiate<ExtremeDerivative<true, true>, T>;
    case Derivative::kProduct:
      return differentiate<ProductDerivative, T>;
    case Derivative::kLogSumExp:
      return differentiate<LogSumExpDerivative, T>;
    case Derivative::kVariance:
      return differentiate<VarianceDerivative, T>;
    case Derivative::kDeviation:
      return differentiate<DeviationDerivative, T>;
  }
  return nullptr;
}

}  // namespace

DerivativeKernel find_derivative(Derivative derivative, DType dtype) {
  if (dtype == DType::kFloat32) return float_derivative<float>(derivative);
  if (dtype == DType::kFloat64) return float_derivative<double>(derivative);
  if (dtype == DType::kInt64 && derivative == Derivative::kEachExtreme) {
    return differentiate<reducers::ExtremeDerivative<false, false>, int64_t>;
  }
  return nullptr;
}

}  // namespace axfold::cpu::AXFOLD_TARGET
