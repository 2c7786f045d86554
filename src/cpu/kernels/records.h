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

// What is fetched once for each line is fetched outside the loop over members, as the time of one
// lane goes by its instructions.
template <class R, class V>
void scatter(const Members& given, const Scattering& given_scattering, const Table& given_table) {
  const Members members = given;  // copies, which stores to the states cannot alias
  const Scattering to = given_scattering;
  const Table table = given_table;
  const int64_t lead = members.lead * members.stride;
  const std::byte* row = members.in;
  for (int64_t i = 0; i < to.count;) {
    fetch_into_l1(to.later_labels, i * to.label_stride);
    if (V::kLanes == 1) fetch_into_l1(row, lead);
    if (to.fetches_records) {
#pragma GCC unroll 8
      for (int k = 0; k < 8; ++k) fetch_into_l1(table.data, to.records[i + kMostLead + k]);
    }
    const int64_t end = lesser(i + 8, to.count);
    do {
      const auto fold = [&](typename R::State& state, int64_t offset) AXFOLD_LAMBDA {
        if (V::kLanes > 1) fetch_into_l1(row, lead + offset);
        const Steps<V> step{row + offset, 0, members.first_index + i, 1, members.to_weight};
        R::fold(state, FixedGroup<V, 1>{step});
      };
      along_record<R, V>(record_of(table, to.records[i]), members.width, fold);
      row += members.stride;
    } while (++i < end);
  }
}

// For one lane, whose state stays in registers through a run. There are no places.
template <class R, class V, bool kHot>
void fold_lone_runs(const Members& members, const Runs& given_runs, const Table& given_table, Lookahead& /*ahead*/) {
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

// Of more than two lines.
AXFOLD_INLINE void fetch_short_row(const std::byte* row, int64_t bytes) {
  for (int line = 0; line < 3; ++line) fetch_into_l1(row, line * kLine);
#pragma GCC unroll 1
  for (int64_t at = 3 * kLine; at < bytes; at += kLine) fetch_into_l1(row, at);
  fetch_into_l1(row, bytes - 1);
}

// A vector from each of some rows that lie anywhere.
template <class V, bool kFull>
struct ListedGroup {
  static constexpr bool kIsFull = kFull;
  static constexpr int64_t index_stride = 1;
  const std::byte* const* rows;
  int64_t offset;
  int64_t first_index;
  int size;

  AXFOLD_INLINE auto operator[](int k) const {
    return Loaded<typename V::Element, V::kLanes>(rows[k] + offset);
  }
};

// It goes along a group's rows side by side, and fetches the same bytes of those that come later.
// Rows of a few lines are fetched one after another: on Zen 5, random ones come 12% sooner so.
template <class R, class V>
void fold_listed_runs(const Members& given, const Runs& given_runs, const Table& given_table,
                      Lookahead& lookahead) {
  using Rows = const std::byte* [order::kGroup];
  const Members members = given;
  const Runs runs = given_runs;
  const Table table = given_table;
  Fetcher ahead(lookahead);
  const auto find = [&](Rows& rows, int64_t first) AXFOLD_LAMBDA {
#pragma GCC unroll 8
    for (int k = 0; k < order::kGroup; ++k) {
      const int64_t place = members.places != nullptr ? members.places[first + k] : first + k;
      rows[k] = reinterpret_cast<const std::byte*>(reinterpret_cast<uintptr_t>(members.in) +
                                                   place * members.stride);
    }
  };
  const int64_t row_bytes = members.width * kElementBytes<V>;
  const bool fetches_by_row = row_bytes > 2 * kLine && row_bytes <= 8 * kLine;
  int64_t member = 0;
  for (int64_t run = 0; run < runs.count; ++run) {
    const States record = record_of(table, runs.records[run]);
    for (const int64_t end = runs.ends[run]; member < end;) {
      const auto size = static_cast<int>(lesser(end - member, order::kGroup));
      Rows rows;
      Rows later;
      find(rows, member);
      find(later, member + members.lead);
      const auto fetch_each = [&](int64_t offset) AXFOLD_LAMBDA {
#pragma GCC unroll 8
        for (int k = 0; k < order::kGroup; ++k) fetch_into_l1(later[k], offset);
      };
      ahead.fetch(size * row_bytes);
      if (fetches_by_row) {
#pragma GCC unroll 1
        for (int k = 0; k < size; ++k) fetch_short_row(later[k], row_bytes);
      } else {
        fetch_each(row_bytes - 1);
      }
      const int64_t index = members.first_index + member;
      const auto fold = [&](typename R::State& state, int64_t offset) AXFOLD_LAMBDA {
        if (!fetches_by_row) fetch_each(offset);
        if (size == order::kGroup) {
          R::fold(state, ListedGroup<V, true>{rows, offset, index, order::kGroup});
        } else {
          R::fold(state, ListedGroup<V, false>{rows, offset, index, size});
        }
      };
      along_record<R, V>(record, members.width, fold);
      member += size;
    }
  }
}

}  // namespace axfold::cpu::AXFOLD_TARGET
