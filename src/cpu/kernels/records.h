// The kernels that fold members into the records of a table. V may be a single lane, for columns
// that are too few or too far apart to fill a vector; the bits are the same.
#pragma once

#include "cpu/kernels/groups.h"

namespace axfold::cpu::AXFOLD_TARGET {

AXFOLD_INLINE States record_of(const Table& table, int64_t offset) {
  return {table.data + offset, table.pitch, table.cell};
}

// Calls fold(a state, where its elements lie in a row) along a record. The last vector may overlap
// the one before, whose states are put back first.
template <class R, class V>
AXFOLD_INLINE void along_record(const States& record, int64_t width, const auto& fold) {
  const int64_t last = V::kLanes == 1 ? 0 : width - V::kLanes;
  const typename R::State earlier = load_state<R>(record, last);
  int64_t cell = 0;
#pragma GCC unroll 1
  do {
    typename R::State state = earlier;
    if (cell < last) state = load_state<R>(record, cell);
    const int64_t at = lesser(cell, last);
    fold(state, at * kElementBytes<V>);
    store_state(state, record, at);
    cell += V::kLanes;
  } while (cell < last + V::kLanes);
}

// The time of one lane goes by its instructions, so it takes a line of members at a time.
template <class R, class V, bool kUnrolls>
void scatter(const Members& given, const Scattering& given_scattering, const Table& given_table) {
  const Members members = given;  // copies, which stores to the states cannot alias
  const Scattering to = given_scattering;
  const Table table = given_table;
  const int64_t lead = members.lead * members.stride;
  const std::byte* row = members.in;
  const auto take = [&](int64_t i) AXFOLD_LAMBDA {
    const auto fold = [&](typename R::State& state, int64_t offset) AXFOLD_LAMBDA {
      if (V::kLanes > 1) fetch_into_l1(row, lead + offset);
      const Steps<V> step{row + offset, 0, members.first_index + i, 1, members.to_weight};
      R::fold(state, FixedGroup<V, 1>{step});
    };
    along_record<R, V>(record_of(table, to.records[i]), members.width, fold);
    row += members.stride;
  };
  for (int64_t first = 0; first < to.count; first += 8) {
    fetch_into_l1(to.later_labels, first * to.label_stride);
    if (V::kLanes == 1) fetch_into_l1(row, lead);
    if (to.fetches_records) {
#pragma GCC unroll 8
      for (int k = 0; k < 8; ++k) fetch_into_l1(table.data, to.records[first + kMostLead + k]);
    }
    const int64_t end = lesser(first + 8, to.count);
    if (kUnrolls && end == first + 8) {
#pragma GCC unroll 8
      for (int k = 0; k < 8; ++k) take(first + k);
    } else {
#pragma GCC unroll 1
      for (int64_t i = first; i < end; ++i) take(i);
    }
  }
}

// For one lane, whose state stays in registers through a run.
template <class R, class V, bool kHot>
void fold_lone_runs(const Members& members, const Runs& given_runs, const Table& given_table,
                    Lookahead& /*ahead*/) {
  const Runs runs = given_runs;
  const Table table = given_table;
  const int64_t lead = members.lead * members.stride;
  Steps<V> steps{members.in, members.stride, members.first_index, 1, members.to_weight};
  int64_t taken = 0;
  for (int64_t run = 0; run < runs.count; taken = runs.ends[run++]) {
    const States record = record_of(table, runs.records[run]);
    typename R::State state = load_state<R>(record, 0);
    int64_t left = runs.ends[run] - taken;
#pragma GCC unroll 1
    for (; kHot && left >= order::kGroup; left -= order::kGroup, steps.advance(order::kGroup)) {
      fetch_into_l1(steps.first, lead);
      R::fold(state, FullGroup<V>{steps});
    }
#pragma GCC unroll 1
    for (; left > 0; left -= order::kGroup) {
      const auto size = static_cast<int>(lesser(left, order::kGroup));
      fetch_into_l1(steps.first, lead);
      R::fold(state, ShortGroup<V>{steps, size});
      steps.advance(size);
    }
    store_state(state, record, 0);
  }
}

// A vector from each of some rows that lie anywhere.
template <class V, bool kFull>
struct ListedGroup {
  static constexpr bool kIsFull = kFull;
  static constexpr int64_t index_stride = 1;
  const std::byte* in;
  const int64_t* offsets;
  int64_t first_index;
  int size;

  AXFOLD_INLINE auto operator[](int k) const {
    return Loaded<typename V::Element, V::kLanes>(in + offsets[k]);
  }
};

inline constexpr int kShortRowLines = 8;

// Rows of up to kLines lines, which may lie across one more. One copy serves every reducer, and as
// fetch_due() does, it leaves their registers alone.
template <int kLines = 0>
[[gnu::noinline]] static void fetch_whole_rows(const std::byte* in, const int64_t* offsets,
                                               int64_t rows, int64_t bytes) {
  if constexpr (kLines < kShortRowLines) {
    if (bytes - 1 > kLines * kLine) return fetch_whole_rows<kLines + 1>(in, offsets, rows, bytes);
  }
#pragma GCC unroll 1
  for (int64_t i = 0; i < rows; ++i) {
    for (int line = 0; line < kLines; ++line) fetch_into_l1(in + line * kLine, offsets[i]);
    fetch_into_l1(in + bytes - 1, offsets[i]);
  }
  asm volatile("");  // or the compiler would drop a call that only fetches
}

// A pass goes along some rows side by side, and fetches the same bytes of those that come later.
// Rows of a few lines are fetched whole, a few with each vector: on Zen 5, random ones come 10 to
// 20% sooner so.
template <class R, class V>
void fold_listed_runs(const Members& given, const Runs& given_runs, const Table& given_table,
                      Lookahead& lookahead) {
  const Members members = given;
  const Runs runs = given_runs;
  const Table table = given_table;
  Fetcher ahead(lookahead);
  const int64_t row_bytes = members.width * kElementBytes<V>;
  const bool is_short = row_bytes <= kShortRowLines * kLine;
  // A long row may end a line beyond its last vector's start.
  const int64_t at_once = is_short ? row_bytes : 1;
  const int64_t pass = row_bytes <= 2 * kLine ? 2 * order::kGroup : order::kGroup;
  const int64_t vectors = (members.width + V::kLanes - 1) / V::kLanes;
  const int64_t share = (pass + vectors - 1) / vectors;  // of the rows, for each vector to fetch
  int64_t first = 0;
  for (int64_t run = 0; run < runs.count; ++run) {
    const States record = record_of(table, runs.records[run]);
    while (first < runs.ends[run]) {
      const int64_t end = lesser(first + pass, runs.ends[run]);
      const int64_t* const later = members.offsets + first + members.lead;
      ahead.fetch((end - first) * row_bytes);
      int64_t fetched = 0;
      const auto fold = [&](typename R::State& state, int64_t offset) AXFOLD_LAMBDA {
        const std::byte* const in = members.in + offset;
        const int64_t count = lesser(share, end - first - fetched);
        if (count > 0)
          fetch_whole_rows(members.in + row_bytes - at_once, later + fetched, count, at_once);
        fetched += count;
        if (!is_short) {
#pragma GCC unroll 8
          for (int k = 0; k < order::kGroup; ++k) fetch_into_l1(in, later[k]);
        }
        int64_t member = first;
        const auto group = [&]<bool kFull>(int64_t size) AXFOLD_LAMBDA {
          return ListedGroup<V, kFull>{in, members.offsets + member, members.first_index + member,
                                       static_cast<int>(size)};
        };
#pragma GCC unroll 1
        for (; member <= end - order::kGroup; member += order::kGroup) {
          R::fold(state, group.template operator()<true>(order::kGroup));
        }
        if (member < end) R::fold(state, group.template operator()<false>(end - member));
      };
      along_record<R, V>(record, members.width, fold);
      first = end;
    }
  }
}

}  // namespace axfold::cpu::AXFOLD_TARGET
