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

template <class Rule>
inline constexpr bool kMarks = requires {
  requires Rule::kMarks;
};

// The vectors of a line from `place` to `stop`, of which the first goes to `target`. Returns the
// place after them. kIsPlain says that x and out have the kernel's own type.
template <class Rule, class V, bool kIsPlain>
AXFOLD_INLINE int64_t differentiate_stretch(const Sheet& sheet, const auto& facts,
                                            const reducers::DerivativeOptions& options,
                                            const std::byte* x, std::byte* target, int64_t place,
                                            int64_t stop, bool bypasses, V& marks) {
  using T = typename V::Element;
  const DType dtype = kIsPlain ? dtype_of<T>() : sheet.dtype;
  const int64_t bytes = dtype == dtype_of<T>() ? sizeof(T) : 2;
  const int64_t x_bytes = sheet.operands[0].varies ? bytes : 0;
  const std::byte* source = x + place * x_bytes;
  do {
    fetch_into_l1(source, kRunLeadBytes);
    if (!bypasses) fetch_into_l1(target, kRunLeadBytes);
    if (sheet.next_x_bytes != 0) fetch_into_l2(source, sheet.next_x_bytes);
    const V element = with_stored_type<T>(
        dtype, [&]<class S>(S) AXFOLD_LAMBDA { return to<T>(Lanes<S, V::kLanes>::load(source)); });
    const At<V, std::remove_cvref_t<decltype(facts)>> at{element, facts, place};
    if constexpr (kMarks<Rule>) marks = select(Rule::marks(at), marks + 1, marks);
    const V dx = Rule::of(at, options);
    with_stored_type<T>(dtype, [&]<class S>(S) AXFOLD_LAMBDA {
      bypasses ? to<S>(dx).stream(target) : to<S>(dx).store(target);
    });
    source += V::kLanes * x_bytes;
    target += V::kLanes * bytes;
    place += V::kLanes;
  } while (place <= stop);
  return place;
}

// A line goes in up to three stretches: one vector brings the output into alignment, and one more
// ends it. Both overlap the stretch between. They must not touch what is streamed, so then only
// their new bytes are written.
template <class Rule, class V, class Facts>
int64_t differentiate_lines(const Sheet& given, const reducers::DerivativeOptions& given_options) {
  using T = typename V::Element;
  const reducers::DerivativeOptions options = given_options;
  const Sheet sheet = given;
  const int shift = sheet.dtype == dtype_of<T>() ? __builtin_ctz(sizeof(T)) : 1;
  const int64_t last = sheet.width - V::kLanes;

  [[maybe_unused]] V all_marks = 0;  // exact, as a sheet is small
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
      const int64_t first = done > last ? last : done;
      alignas(kVectorBytes) std::byte edge[kVectorBytes];
      std::byte* const target = is_edge && streams ? edge : out + (first << shift);
      const int64_t stop = is_edge ? first : last;
      const bool bypasses = streams && !is_edge;
      V marks = 0;
      int64_t end;
      if (!std::is_same_v<T, float> || sheet.dtype == dtype_of<T>()) {
        end = differentiate_stretch<Rule, V, true>(sheet, facts, options, x, target, first, stop,
                                                   bypasses, marks);
      } else {
        end = differentiate_stretch<Rule, V, false>(sheet, facts, options, x, target, first, stop,
                                                    bypasses, marks);
      }
      if (done < head) end = head;
      if (is_edge && streams) {
        std::memcpy(out + (done << shift), edge + ((done - first) << shift), (end - done) << shift);
      }
      if constexpr (kMarks<Rule>) {
        const V lane(FromParts(), hn::Iota(V::kTag, 0));
        all_marks =
            all_marks + zero_where((lane < T(done - first)) | (lane > T(end - first - 1)), marks);
      }
      done = end;
    }
  }
  if constexpr (kMarks<Rule>) return hn::GetLane(hn::SumOfLanes(V::kTag, all_marks.part[0]));
  return 0;
}

template <class Rule, class T>
int64_t differentiate(const Sheet& sheet, const reducers::DerivativeOptions& options) {
  using V = Lanes<T, kVectorBytes / sizeof(T)>;
  if (sheet.slice_places == 0)
    return differentiate_lines<Rule, V, FactsOfOneSlice<V>>(sheet, options);
  if (sheet.slice_places == 1)
    return differentiate_lines<Rule, V, FactsOfEachElement<V>>(sheet, options);
  return differentiate_lines<Rule, V, FactsOfShortRows<V>>(sheet, options);
}

}  // namespace axfold::cpu::AXFOLD_TARGET
