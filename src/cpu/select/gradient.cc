// Each result owes its gradient to two values, and the elements that equal a value share what it is
// owed. So a slice is read twice: to count them, and to pay them.
#include "cpu/select/gradient.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

#include "cpu/staging.h"
#include "plan/select_tuning.h"

namespace axfold::cpu {
namespace {

struct Debt {
  double value;
  double amount;
};

// Those of one slice, in order of their values. If its results are NaN, it has one, to its NaNs.
struct Debts {
  Debt* first;
  int64_t count;

  void gather(const GradedResult* results, int64_t levels, bool skips_nan) {
    count = 0;
    if (levels > 0 && std::isnan(results->between.fraction)) {
      first[0] = {results->between.fraction, 0};
      for (int64_t i = 0; i < levels; ++i) first[0].amount += results[i].dy;
      count = skips_nan ? 0 : 1;
      return;
    }
    Debt* end = first;
    for (const auto& [between, dy] : std::span(results, levels)) {
      *end++ = {between.lower, dy * (1 - between.fraction)};
      if (between.fraction > 0) *end++ = {between.upper, dy * between.fraction};
    }
    // Ordering by the amount's bits too makes each total the same every time.
    std::sort(first, end, [](const Debt& a, const Debt& b) {
      return a.value != b.value
                 ? a.value < b.value
                 : std::bit_cast<uint64_t>(a.amount) < std::bit_cast<uint64_t>(b.amount);
    });
    for (const Debt& debt : std::span(first, end)) {
      if (count > 0 && first[count - 1].value == debt.value) {
        first[count - 1].amount += debt.amount;
      } else {
        first[count++] = debt;
      }
    }
  }

  // Calls visit(a place, which debt its element has a share of).
  void for_each_creditor(const Lines& source, int64_t line, int64_t length,
                         const auto& visit) const {
    if (count == 0) return;
    const std::byte* const elements = source.elements + line * source.stride;
    const double low = first[0].value;
    const double high = first[count - 1].value;
    for (int64_t i = 0; i < length; ++i) {
      double value;
      std::memcpy(&value, elements + i * 8, 8);
      if ((value < low) | (value > high)) [[likely]]
        continue;
      if (source.flags != nullptr && source.flags[line * source.flag_stride + i] == 0) continue;
      const Debt* debt = first;
      for (int64_t left = count; left > 1; left -= left / 2) {
        debt += debt[left / 2].value <= value ? left / 2 : 0;
      }
      if (std::isnan(low) ? std::isnan(value) : debt->value == value) visit(i, debt - first);
    }
  }
};

}  // namespace

void spread_quantile_gradient(const SelectViews& views, AxisSet reduced, int64_t levels,
                              bool skips_nan, const Context& context) {
  SliceReader reader(views, reduced, DType::kFloat64);
  SelectShape shape = reader.shape(threads_of(context));
  const SelectPlan plan = plan_reading(shape, tuning::select_thresholds.most_quantiles / levels);
  reader.cut(plan);
  const int64_t pitch = 2 * levels;
  const int64_t staged = reader.widest_band() * reader.longest_block();
  struct Worker {
    ReadBuffers buffers;
    Debts* debts;
    Debt* room;
    int64_t* creditors;
    double* dx;
    std::byte* scratch;
  };
  shape.element_bytes = size_of(views[kX]->dtype);
  Crew<Worker> crew(
      plan, reader.bands(), shape.budget_bytes() / 2, context, [&](Arena& arena, int /*worker*/) {
        const int64_t slices = reader.widest_band();
        return Worker{
            reader.make_buffers(arena),       arena.take<Debts>(slices),
            arena.take<Debt>(slices * pitch), arena.take<int64_t>(slices * pitch),
            arena.take<double>(staged),       arena.take<std::byte>(staged * kStagingBytes)};
      });

  const auto write = [&](const Worker& worker, const Window& band, const Window& block) {
    AxisList axes;
    for (const Window* window : {&band, &block}) {
      for (const auto& axis : window->axes)
        append_merged(axes, {axis.extent, 0, axis.strides[kOut]});
    }
    make_dense(axes, &Axis::from, 8);
    MoveAhead idle;
    stage_block(reinterpret_cast<const std::byte*>(worker.dx),
                reader.data(kOut) + band.origin[kOut] + block.origin[kOut], axes,
                {{DType::kFloat64}, encoding_of(*views[kOut])}, worker.scratch, idle);
  };

  crew.for_each_band(8 * reader.widest_band() * reader.length(), [&](const Team& team,
                                                                     int64_t index) {
    const Window band = reader.band(index);
    const Worker& leader = crew[team.first];
    band.for_each([&](int64_t slice, const SelectOffsets& at) {
      leader.debts[slice].first = leader.room + slice * pitch;
      leader.debts[slice].gather(
          reinterpret_cast<const GradedResult*>(reader.data(kSecond) + at[kSecond]), levels,
          skips_nan);
    });
    for (int i = 0; i < team.size; ++i)
      std::fill_n(crew[team.first + i].creditors, band.count * pitch, 0);

    team.for_each_block(reader.blocks(), 8 * staged, [&](int member, int64_t number) {
      const Worker& worker = crew[member];
      const Window block = reader.block(number);
      const Lines source = reader.rows(band, block, worker.buffers);
      for (int64_t slice = 0; slice < band.count; ++slice) {
        leader.debts[slice].for_each_creditor(
            source, slice, block.count,
            [&](int64_t /*place*/, int64_t debt) { ++worker.creditors[slice * pitch + debt]; });
      }
    });
    for (int64_t slice = 0; slice < band.count; ++slice) {
      for (int64_t debt = slice * pitch; debt < slice * pitch + leader.debts[slice].count; ++debt) {
        int64_t creditors = 0;
        for (int i = 0; i < team.size; ++i) creditors += crew[team.first + i].creditors[debt];
        leader.room[debt].amount /= std::max<int64_t>(creditors, 1);
      }
    }
    team.for_each_block(reader.blocks(), 8 * staged, [&](int member, int64_t number) {
      const Worker& worker = crew[member];
      const Window block = reader.block(number);
      const Lines source = reader.rows(band, block, worker.buffers);
      std::fill_n(worker.dx, band.count * block.count, 0);
      for (int64_t slice = 0; slice < band.count; ++slice) {
        const Debts& debts = leader.debts[slice];
        debts.for_each_creditor(source, slice, block.count, [&](int64_t place, int64_t debt) {
          worker.dx[slice * block.count + place] = debts.first[debt].amount;
        });
      }
      write(worker, band, block);
    });
  });
}

}  // namespace axfold::cpu
