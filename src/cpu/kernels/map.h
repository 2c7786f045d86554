// The elementwise kernel of the backward pass.
#pragma once

#include "cpu/kernels/conversions.h"
#include "cpu/kernels/fetcher.h"

namespace axfold::cpu::AXFOLD_TARGET {

// What a derivative reads. Facts::load(i) gives operand i, unless that is x.
template <class V, class Facts>
struct At {
  V element;
  const Facts& facts;
  int64_t place;

  AXFOLD_INLINE V x() const { return element; }
  AXFOLD_INLINE V y() const { return facts.load(1, place); }
  AXFOLD_INLINE V dy() const { return facts.load(2, place); }
  AXFOLD_INLINE V first() const { return facts.load(3, place); }
  AXFOLD_INLINE V second() const { return facts.load(4, place); }
  AXFOLD_INLINE V third() const { return facts.load(5, place); }
  AXFOLD_INLINE V fourth() const { return facts.load(6, place); }
};

// For a line within one slice. Whatever a derivative makes of these alone, such as dy / n, the
// compiler works out once.
template <class V>
struct FactsOfOneSlice {
  using T = typename V::Element;
  T values[kOperands];

  AXFOLD_INLINE FactsOfOneSlice(const Sheet& sheet, int64_t line) {
#pragma GCC unroll 6
    for (int i = 1; i < kOperands; ++i) {
      const Operand& operand = sheet.operands[i];
      std::memcpy(&values[i], operand.data + line * operand.line_stride, sizeof(T));
    }
  }
  AXFOLD_INLINE V load(int i, int64_t /*place*/) const { return values[i]; }
};

// For a line across slices. An operand is dense along it, or else reads zeros, again and again.
template <class V>
struct FactsOfEachElement {
  const std::byte* data[kOperands];
  int64_t place_mask[kOperands];

  AXFOLD_INLINE FactsOfEachElement(const Sheet& sheet, int64_t line) {
#pragma GCC unroll 6
    for (int i = 1; i < kOperands; ++i) {
      const Operand& operand = sheet.operands[i];
      data[i] = operand.data + line * operand.line_stride;
      place_mask[i] = operand.varies ? -1 : 0;
    }
  }
  AXFOLD_INLINE V load(int i, int64_t place) const {
    return V::load(data[i] + (place & place_mask[i]) * int64_t{sizeof(typename V::Element)});
  }
};

// For a line of many short slices, end to end. An operand has one value for each, and a table
// lookup gives every lane that of its own slice.
template <class V>
struct FactsOfShortRows : FactsOfEachElement<V> {
  using Index = reducers::Signed<sizeof(typename V::Element)>;
  int64_t length;
  int64_t reciprocal;                                    // of the length, times 2^32
  Index slices[(kMostShortRowVectors + 1) * V::kLanes];  // of each place, from a slice's first

  AXFOLD_INLINE FactsOfShortRows(const Sheet& sheet, int64_t line)
      : FactsOfEachElement<V>(sheet, line),
        length(sheet.slice_places),
        reciprocal((int64_t{1} << 32) / length + 1) {
#pragma GCC unroll 1
    for (int64_t place = 0; place < length + V::kLanes; ++place)
      slices[place] = place * reciprocal >> 32;
  }
  AXFOLD_INLINE V load(int i, int64_t place) const {
    const int64_t slice = place * reciprocal >> 32;
    const auto picks = Lanes<Index, V::kLanes>::load(
        reinterpret_cast<const std::byte*>(slices + (place - slice * length)));
    fetch_into_l1(this->data[i], slice * sizeof(Index) + kRunLeadBytes);
    const V values = FactsOfEachElement<V>::load(i, slice);
    return V(FromParts(),
             hn::TableLookupLanes(values.part[0], hn::IndicesFromVec(V::kTag, picks.part[0])));
  }
};

// Calls use(an element of the type) for a sheet's x and out, which a float32 kernel may narrow.
template <class T>
AXFOLD_INLINE auto with_stored_type([[maybe_unused]] DType dtype, const auto& use) {
  if constexpr (std::is_same_v<T, float>) {
    if (dtype == DType::kFloat16) [[unlikely]]
      return use(Float16());
    if (dtype == DType::kBFloat16) [[unlikely]]
      return use(BFloat16());
  }
  return use(T());
}

// A line goes in up to three stretches: one vector brings the output into alignment, and one more
// ends it. Both overlap the stretch between. They must not touch what is streamed, so then only
// their new bytes are written.
template <class Rule, class V, class Facts>
void differentiate_lines(const Sheet& given, const reducers::DerivativeOptions& given_options) {
  using T = typename V::Element;
  const reducers::DerivativeOptions options = given_options;
  const Sheet sheet = given;
  const int shift = sheet.dtype == dtype_of<T>() ? __builtin_ctz(sizeof(T)) : 1;
  const int64_t x_mask = sheet.operands[0].varies ? -1 : 0;
  const int64_t last = sheet.width - V::kLanes;

  for (int64_t line = 0; line < sheet.lines; ++line) {
    const Facts facts(sheet, line);
    const std::byte* const x = sheet.operands[0].data + line * sheet.operands[0].line_stride;
    std::byte* const out = sheet.out + line * sheet.out_line_stride;
    const auto gap =
        static_cast<int64_t>(-reinterpret_cast<uintptr_t>(out) & ((V::kLanes << shift) - 1));
    const bool aligns = (gap & ((1 << shift) - 1)) == 0 && last >= 4 * V::kLanes;
    const int64_t head = aligns ? gap >> shift : 0;
    const bool streams = aligns && sheet.streams;
    if (streams) fetch_into_l1(out, sheet.width << shift);

    for (int64_t done = 0; done < sheet.width;) {
      const bool is_edge = done < head || done > last;
      int64_t place = done > last ? last : done;
      const int64_t stop = is_edge ? place : last;
      alignas(kVectorBytes) std::byte edge[kVectorBytes];
      std::byte* target = is_edge && streams ? edge : out + (place << shift);
      const bool bypasses = streams && !is_edge;
      do {
        const std::byte* const source = x + ((place << shift) & x_mask);
        fetch_into_l1(source, kRunLeadBytes);
        fetch_into_l2(source, sheet.next_x_bytes);
        const V element = with_stored_type<T>(sheet.dtype, [&]<class S>(S) AXFOLD_LAMBDA {
          return to<T>(Lanes<S, V::kLanes>::load(source));
        });
        const V dx = Rule::of(At<V, Facts>{element, facts, place}, options);
        with_stored_type<T>(sheet.dtype, [&]<class S>(S) AXFOLD_LAMBDA {
          const auto stored = to<S>(dx);
          if (bypasses) return stored.stream(target);
          fetch_into_l1(target, kRunLeadBytes);
          stored.store(target);
        });
        target += V::kLanes << shift;
        place += V::kLanes;
      } while (place <= stop);
      const int64_t end = done < head ? head : place;
      if (is_edge && streams) {
        std::memcpy(out + (done << shift), edge + ((done - stop) << shift), (end - done) << shift);
      }
      done = end;
    }
  }
}

template <class Rule, class T>
void differentiate(const Sheet& sheet, const reducers::DerivativeOptions& options) {
  using V = Lanes<T, kVectorBytes / sizeof(T)>;
  if (sheet.slice_places == 0)
    return differentiate_lines<Rule, V, FactsOfOneSlice<V>>(sheet, options);
  if (sheet.slice_places == 1)
    return differentiate_lines<Rule, V, FactsOfEachElement<V>>(sheet, options);
  differentiate_lines<Rule, V, FactsOfShortRows<V>>(sheet, options);
}

}  // namespace axfold::cpu::AXFOLD_TARGET
