// Cumulative sums down columns, where lanes never meet, and along rows, where they do.
#include "cpu/kernels/entries.h"
#include "cpu/kernels/fold.h"
#include "reducers/running_total.h"

namespace axfold::cpu::AXFOLD_TARGET {
namespace {

using reducers::RunningTotal;

template <bool kSkipsNan, class V>
AXFOLD_INLINE auto load_element(const std::byte* at) {
  const Loaded<typename V::Element, V::kLanes> element(at);
  if constexpr (kSkipsNan) {
    return zero_where(is_nan(element), V(element));
  } else {
    return element;
  }
}

// A group of steps goes along all of the cells, so that few rows are read at once. The last vector
// may overlap the one before, so its totals are taken before that has changed them.
template <class T, bool kSkipsNan, bool kWrites>
void scan_columns_of(const ScanPanel& given) {
  using V = Lanes<T, kVectorBytes / sizeof(T)>;
  using R = RunningTotal<V>;
  const ScanPanel panel = given;
  const int64_t last = panel.cells.extent - V::kLanes;
  for (int64_t step = 0; step < panel.steps.extent; step += order::kGroup) {
    const int size = static_cast<int>(lesser(panel.steps.extent - step, order::kGroup));
    const auto leg_at = [&](int64_t cell) AXFOLD_LAMBDA {
      return step == 0 ? R::start() : load_state<R>(panel.totals, cell);
    };
    const auto last_leg = leg_at(last);
    for (int64_t wanted = 0; wanted < panel.cells.extent; wanted += V::kLanes) {
      const int64_t cell = lesser(wanted, last);
      const std::byte* const in = panel.in + step * panel.steps.from + cell * kElementBytes<V>;
      const int64_t out = step * panel.steps.to + cell * kElementBytes<V>;
      const auto carry = kWrites ? load_state<R>(panel.carries, cell) : R::start();
      auto leg = wanted < last ? leg_at(cell) : last_leg;
      const auto element = [&](int k) AXFOLD_LAMBDA {
        return load_element<kSkipsNan, V>(in + k * panel.steps.from);
      };
      R::take(leg, size, element, [&](int k, auto within_leg) AXFOLD_LAMBDA {
        if constexpr (kWrites) {
          std::byte* const target = panel.out + out + k * panel.steps.to;
          fetch_into_l1(target, 4 * kLine);
          R::output(carry, within_leg).store(target);
        }
      });
      store_state(leg, panel.totals, cell);
    }
  }
}

// ---- Rows

// The second half of each run of kRun lanes adds the last lane of the first half.
template <int kRun, class S, int... kLane>
AXFOLD_INLINE S add_first_halves(S sums, S zero, std::integer_sequence<int, kLane...> /*lanes*/) {
  using Register = std::remove_cvref_t<decltype(sums.part[0])>;
  return sums +
         S(FromParts(), Register{__builtin_shufflevector(
                            sums.part[0].raw, zero.part[0].raw,
                            (kLane % kRun < kRun / 2 ? S::kLanes + kLane
                                                     : kLane / kRun * kRun + kRun / 2 - 1)...)});
}

template <class S, int... kLane>
AXFOLD_INLINE S spread_last(S sums, std::integer_sequence<int, kLane...> /*lanes*/) {
  using Register = std::remove_cvref_t<decltype(sums.part[0])>;
  return S(FromParts(), Register{__builtin_shufflevector(sums.part[0].raw, sums.part[0].raw,
                                                         (kLane * 0 + S::kLanes - 1)...)});
}

// One row's totals, each in all lanes.
template <class T, bool kSkipsNan, bool kWrites>
struct RowScan {
  static constexpr int kLanes = kVectorBytes / 8;
  static constexpr int kRegisters = order::kGroup / kLanes;
  static constexpr int64_t kGroupBytes = order::kGroup * sizeof(T);
  static constexpr std::make_integer_sequence<int, kLanes> kEachLane{};
  using V = Lanes<T, kLanes>;
  using R = RunningTotal<V>;
  using S = typename R::S;

  S carry;
  S leg = R::zero();

  // The network of RunningTotal: first within each register, and then between them.
  AXFOLD_INLINE void take_group(const std::byte* in, std::byte* out) {
    const auto within = [&](int i) AXFOLD_LAMBDA {
      S sums = R::term(load_element<kSkipsNan, V>(in + i * kLanes * kElementBytes<V>));
      sums = add_first_halves<2>(sums, R::zero(), kEachLane);
      if constexpr (kLanes >= 4) sums = add_first_halves<4>(sums, R::zero(), kEachLane);
      if constexpr (kLanes == 8) sums = add_first_halves<8>(sums, R::zero(), kEachLane);
      return sums;
    };
    const auto put = [&](int i, S prefix) AXFOLD_LAMBDA {
      if constexpr (kWrites) R::output(carry, leg + prefix).store(out + i * kLanes * sizeof(T));
      return spread_last(prefix, kEachLane);
    };
    S total = put(0, within(0));
    if constexpr (kRegisters >= 2) total = put(1, total + within(1));
    if constexpr (kRegisters == 4) {
      const S third = within(2);
      const S fourth = spread_last(third, kEachLane) + within(3);
      put(2, total + third);
      total = put(3, total + fourth);
    }
    leg = leg + total;
  }

  // Fewer than a group, padded with what changes no total.
  AXFOLD_INLINE void take_rest(const std::byte* in, std::byte* out, int64_t count) {
    T padded[order::kGroup];
    for (T& element : padded) element = static_cast<T>(-0.0);
    std::memcpy(padded, in, count * sizeof(T));
    take_group(reinterpret_cast<std::byte*>(padded), reinterpret_cast<std::byte*>(padded));
    if constexpr (kWrites) std::memcpy(out, padded, count * sizeof(T));
  }
};

template <class T, bool kSkipsNan, bool kWrites>
void scan_rows_of(const ScanPanel& given, Lookahead& lookahead) {
  using Scan = RowScan<T, kSkipsNan, kWrites>;
  using Sum = typename Scan::S::Element;
  const ScanPanel panel = given;
  Fetcher ahead(lookahead);
  const auto at = [](const States& states, int64_t cell)
                      AXFOLD_LAMBDA { return states.data + (states.cell + cell) * sizeof(Sum); };
  for (int64_t row = 0; row < panel.cells.extent; ++row) {
    const std::byte* in = panel.in + row * panel.cells.from;
    std::byte* out = kWrites ? panel.out + row * panel.cells.to : nullptr;
    Sum carry = 0;
    if constexpr (kWrites) std::memcpy(&carry, at(panel.carries, row), sizeof carry);
    Scan scan{carry};
    for (int64_t left = panel.steps.extent, cell = row; left > 0; cell += panel.cells.extent) {
      int64_t count = lesser(left, order::kLegSteps);
      left -= count;
      ahead.fetch(count * sizeof(T));
#pragma GCC unroll 2
      for (; count >= order::kGroup; count -= order::kGroup) {
        if constexpr (kWrites) fetch_into_l1(out, kRunLeadBytes);
        scan.take_group(in, out);
        in += Scan::kGroupBytes;
        if constexpr (kWrites) out += Scan::kGroupBytes;
      }
      if (count > 0) scan.take_rest(in, out, count);
      const Sum total = hn::GetLane(scan.leg.part[0]);
      std::memcpy(at(panel.totals, cell), &total, sizeof total);
      scan = {scan.carry + scan.leg};
    }
  }
}

// Calls use(whether NaN is skipped, whether there is an output), as constants.
template <class T>
AXFOLD_INLINE void with_variant(const ScanPanel& panel, const auto& use) {
  const auto with_output = [&](auto skips_nan) AXFOLD_LAMBDA {
    panel.out != nullptr ? use(skips_nan, std::true_type()) : use(skips_nan, std::false_type());
  };
  if constexpr (reducers::kIsFloat<T>) {
    if (panel.skips_nan) return with_output(std::true_type());
  }
  with_output(std::false_type());
}

template <class T>
void scan_columns(const ScanPanel& panel) {
  with_variant<T>(panel, [&](auto skips_nan, auto writes) AXFOLD_LAMBDA {
    scan_columns_of<T, skips_nan.value, writes.value>(panel);
  });
}

template <class T>
void scan_rows(const ScanPanel& panel, Lookahead& ahead) {
  with_variant<T>(panel, [&](auto skips_nan, auto writes) AXFOLD_LAMBDA {
    scan_rows_of<T, skips_nan.value, writes.value>(panel, ahead);
  });
}

}  // namespace

ScanKernels find_scans(DType reads) {
  if (reads == DType::kFloat32) return {scan_columns<float>, scan_rows<float>, kVectorBytes / 4};
  if (reads == DType::kFloat64) return {scan_columns<double>, nullptr, kVectorBytes / 8};
  return {scan_columns<uint64_t>, scan_rows<uint64_t>, kVectorBytes / 8};
}

}  // namespace axfold::cpu::AXFOLD_TARGET
