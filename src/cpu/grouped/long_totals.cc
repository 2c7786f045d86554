#include "cpu/grouped/long_totals.h"

#include <cstring>

#include "reducers/long_total.h"

namespace axfold::cpu::grouped {
namespace {

using reducers::LongTotal;

LongTotal* totals_of(const States& states) {
  return reinterpret_cast<LongTotal*>(states.data) + states.cell;
}

// An element has a weight only if there is a mask, and then `to_weight` is not 0.
template <class T, bool kSkipsNan>
struct Adding {
  static void add_row(LongTotal* totals, const std::byte* row, int64_t width, int64_t to_weight) {
    for (int64_t cell = 0; cell < width; ++cell, row += sizeof(T)) {
      T value;
      T weight = 1;
      std::memcpy(&value, row, sizeof value);
      if (to_weight != 0) std::memcpy(&weight, row + to_weight, sizeof weight);
      if (weight == 0 || (kSkipsNan && __builtin_isnan(static_cast<double>(value)))) continue;
      totals[cell].add(value);
      ++totals[cell].count;
    }
  }

  static void fold(const Panel& panel, const States& states, Lookahead& /*ahead*/) {
    for (int64_t cell = 0; panel.fresh && cell < panel.width; ++cell)
      totals_of(states)[cell].clear();
    for (int64_t step = 0; step < panel.steps.extent; ++step) {
      add_row(totals_of(states), panel.in + step * panel.steps.from, panel.width, panel.to_weight);
    }
  }

  static void scatter(const Members& members, const Scattering& to, const Table& table) {
    for (int64_t i = 0; i < to.count; ++i) {
      add_row(totals_of({table.data + to.records[i], 0, 0}), members.in + i * members.stride,
              members.width, members.to_weight);
    }
  }

  static void describe(ReducerKernels& kernels) {
    kernels.fold = fold;
    kernels.in_vectors.scatter = scatter;
  }
};

void merge(const States& into, const States& other, int64_t cells, int64_t /*shift*/) {
  for (int64_t cell = 0; cell < cells; ++cell) totals_of(into)[cell].merge(totals_of(other)[cell]);
}

}  // namespace

ReducerKernels long_totals(DType reads, bool skips_nan, bool is_masked) {
  ReducerKernels kernels{};
  if (reads == DType::kFloat64) {
    (skips_nan ? Adding<double, true>::describe : Adding<double, false>::describe)(kernels);
  } else {
    (reads == DType::kInt64 ? Adding<int64_t, false>::describe
                            : Adding<uint64_t, false>::describe)(kernels);
  }
  kernels.merge = merge;
  kernels.vector_cells = 1;
  kernels.fields = 1;
  kernels.field_bytes[0] = sizeof(LongTotal);
  kernels.results = 1;
  kernels.result_dtype = DType::kFloat64;
  kernels.order_free = true;
  kernels.weighed = is_masked;
  return kernels;
}

}  // namespace axfold::cpu::grouped
