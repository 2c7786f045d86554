// The kernels that fold members into the records of a table. V may be a single lane, for columns
// that are too few or too far apart to fill a vector; the bits are the same.
#pragma once

#include "cpu/kernels/groups.h"

namespace axfold::cpu::AXFOLD_TARGET {

AXFOLD_INLINE States record_of(const Table& table, int64_t slot) {
  return {table.data + slot * table.record_bytes, table.pitch, table.cell};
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

template <class R, class V>
void scatter(const Members& given, const int64_t* slots, int64_t count, const Table& given_table) {
  const Members members = given;  // copies, which stores to the states cannot alias
  const Table table = given_table;
  const int64_t lead = members.lead * members.stride;
  const std::byte* row = members.in;
#pragma GCC unroll 1
  for (int64_t i = 0; i < count; ++i, row += members.stride) {
    fetch_into_l1(table.data, slots[i + kMostLead] * table.record_bytes);
    along_record<R, V>(record_of(table, slots[i]), members.width,
                       [&](typename R::State& state, int64_t offset) AXFOLD_LAMBDA {
                         fetch_into_l1(row, lead + offset);
                         R::fold(state, FixedGroup<V, 1>{{row + offset, 0, members.first_index + i,
                                                          1, members.to_weight}});
                       });
  }
}

// For one lane, whose state stays in registers through a run. There are no places.
template <class R, class V, bool kHot>
void fold_lone_runs(const Members& members, const Runs& given_runs, const Table& given_table) {
  const Runs runs = given_runs;
  const Table table = given_table;
  const int64_t lead = members.lead * members.stride;
  Steps<V> steps{members.in, members.stride, members.first_index, 1, members.to_weight};
  int64_t taken = 0;
  for (int64_t run = 0; run < runs.count; taken = runs.ends[run++]) {
    const States record = record_of(table, runs.slots[run]);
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
  const std::byte* const* rows;
  int64_t offset;
  int64_t first_index;
  int size;

  AXFOLD_INLINE auto operator[](int k) const {
    return Loaded<typename V::Element, V::kLanes>(rows[k] + offset);
  }
};

// It goes along a group's rows side by side, and fetches the same bytes of those that come later.
template <class R, class V>
void fold_listed_runs(const Members& given, const Runs& given_runs, const Table& given_table) {
  const Members members = given;
  const Runs runs = given_runs;
  const Table table = given_table;
  const auto row = [&](int64_t member) AXFOLD_LAMBDA {
    const int64_t place = members.places != nullptr ? members.places[member] : member;
    return reinterpret_cast<const std::byte*>(reinterpret_cast<uintptr_t>(members.in) +
                                              place * members.stride);
  };
  int64_t member = 0;
  for (int64_t run = 0; run < runs.count; ++run) {
    const States record = record_of(table, runs.slots[run]);
    for (const int64_t end = runs.ends[run]; member < end;) {
      const auto size = static_cast<int>(lesser(end - member, order::kGroup));
      const std::byte* rows[order::kGroup];
      const std::byte* later[order::kGroup];
#pragma GCC unroll 8
      for (int k = 0; k < order::kGroup; ++k) {
        rows[k] = row(member + k);
        later[k] = row(member + members.lead + k);
      }
      const auto fetch = [&](int64_t offset, int count) AXFOLD_LAMBDA {
        for (int k = 0; k < count; ++k) fetch_into_l1(later[k], offset);
      };
      const int64_t index = members.first_index + member;
      along_record<R, V>(
          record, members.width, [&](typename R::State& state, int64_t offset) AXFOLD_LAMBDA {
            if (size == order::kGroup) {
              fetch(offset, order::kGroup);
              R::fold(state, ListedGroup<V, true>{rows, offset, index, order::kGroup});
            } else {
              fetch(offset, size);
              R::fold(state, ListedGroup<V, false>{rows, offset, index, size});
            }
          });
      fetch(members.width * kElementBytes<V> - 1, size);
      member += size;
    }
  }
}

}  // namespace axfold::cpu::AXFOLD_TARGET
