// The elementwise kernel of the backward pass.
#pragma once

#include "cpu/kernels/conversions.h"

namespace axfold::cpu::AXFOLD_TARGET {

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
  AXFOLD_INLINE V third() const { return load(5); }
  AXFOLD_INLINE V fourth() const { return load(6); }
};

template <class Rule, class T>
void differentiate(const Sheet& sheet, const reducers::DerivativeOptions& given_options) {
  using V = Lanes<T, kVectorBytes / sizeof(T)>;
  const reducers::DerivativeOptions options = given_options;
  const int64_t last = sheet.width * int64_t{sizeof(T)} - kVectorBytes;
  alignas(kVectorBytes) std::byte constants[kOperands][kVectorBytes] = {};

  for (int64_t index = 0; index < sheet.lines; ++index) {
    Line<V> line{};
#pragma GCC unroll 7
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

}  // namespace axfold::cpu::AXFOLD_TARGET
