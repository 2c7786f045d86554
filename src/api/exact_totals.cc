#include "api/exact_totals.h"

#include <bit>
#include <vector>

#include "api/checks.h"
#include "api/prepared_reduction.h"
#include "api/slabs.h"
#include "cpu/dispatch.h"
#include "cpu/long_sum.h"
#include "cpu/tasks.h"

namespace axfold {
namespace {

using reducers::LongTotal;

// Those of reducers::ExactTotal.
enum Field : uint8_t { kHigh, kLow, kLost, kSpecial, kCount, kFields };

const Row& row_of(const Recipe& recipe) { return row_of(reduction_named(recipe.reducer)); }

}  // namespace

bool skips_nan(const Recipe& recipe) { return row_of(recipe).without_nan.has_value(); }

reducers::ExactRounding rounding_for(const Recipe& recipe, const Selection& selection) {
  reducers::ExactRounding rounding{.is_mean = row_of(recipe).typing == Typing::kMean,
                                   .to_odd = recipe.result != DType::kFloat64,
                                   .has_initial = selection.initial.has_value(),
                                   .initial = {-0.0, -0.0}};
  const auto split = [&]<class T>(T value) {
    if constexpr (std::is_integral_v<T>) {
      const T low = value & 0xffffffff;
      rounding.initial[1] = static_cast<double>(low);
      value -= low;
    }
    rounding.initial[0] = static_cast<double>(value);
  };
  if (selection.initial) std::visit(split, *selection.initial);
  return rounding;
}

ExactTotals::ExactTotals(const Recipe& recipe, const ConstView& x, AxisSet reduced,
                         const Selection& selection, const Context& context)
    : recipe_(recipe),
      x_(x),
      reduced_(reduced),
      selection_(selection),
      context_(context),
      slices_(slice_length(x.shape, ~reduced)),
      pitch_(round_up(slices_ * 8, kCacheLine) | kCacheLine),
      memory_((kFields + 1) * pitch_) {
  for (int i = 0; i < kFields; ++i) {
    std::memset(memory_.data() + i * pitch_ + slices_ * 8, 0, pitch_ - slices_ * 8);
  }
  cpu::ReducerKernels reducer;
  cpu::kernels().exact_sum(recipe.reads, skips_nan(recipe), selection.is_masked(), reducer);
  const Dims cells = dense_strides(shape_after(x.shape, reduced, false), DType::kUint8);
  Slices slices = find_slices(x.shape, x.byte_strides, reduced, cells, false);
  std::optional<Companions> companions;
  if (selection.is_masked()) {
    companions = companions_of(selection, recipe, x, reduced);
    number_places(slices, false);
  }
  const Encoding result{DType::kFloat64};
  cpu::Fold(reducer, slices, way_in(encoding_of(x), recipe.reads), {result, result}, 0,
            cpu::threads_of(context), companions ? &*companions : nullptr)
      .run_to_states(bytes_of(x.data), {memory_.data(), pitch_, 0}, context);
}

double ExactTotals::field(int index, int64_t slice) const {
  return reinterpret_cast<const double*>(memory_.data() + index * pitch_)[slice];
}

LongTotal ExactTotals::long_total(int64_t slice, const Context& context) const {
  Box box;
  for (const int64_t extent : x_.shape) box.push_back({0, extent});
  for (int i = x_.rank() - 1; i >= 0; --i) {
    if (reduced_[i]) continue;
    box[i] = {slice % x_.shape[i], 1};
    slice /= x_.shape[i];
  }
  const auto part = [&](const std::optional<ConstView>& mask) {
    return mask ? std::optional(part_of(*mask, box)) : std::nullopt;
  };
  const std::optional<ConstView> where = part(selection_.where);
  const std::optional<ConstView> hidden = part(selection_.hidden);
  return cpu::long_sum(part_of(x_, box), where ? &*where : nullptr, hidden ? &*hidden : nullptr,
                       recipe_.stand_in == StandIn::kNan, context);
}

LongTotal ExactTotals::total(int64_t slice) const {
  const bool is_special = field(kSpecial, slice) != 0;
  const bool is_whole = field(kLost, slice) == 0 && __builtin_isfinite(field(kHigh, slice));
  if (!is_special && !is_whole) return long_total(slice, context_);
  LongTotal total;
  total.clear();
  total.count = static_cast<int64_t>(field(kCount, slice));
  total.add(field(is_special ? kSpecial : kHigh, slice));
  if (!is_special && field(kLow, slice) != 0) total.add(field(kLow, slice));
  return total;
}

ConstView ExactTotals::rounded() const {
  auto* const results = reinterpret_cast<double*>(memory_.data() + kFields * pitch_);
  ConstView view(results, shape_after(x_.shape, reduced_, true));
  const reducers::ExactRounding rounding = rounding_for(recipe_, selection_);
  if (!cpu::kernels().round_exactly({memory_.data(), pitch_, 0}, slices_, rounding, results)) {
    return view;
  }
  std::vector<int64_t> unsettled;
  for (int64_t slice = 0; slice < slices_; ++slice) {
    if (std::bit_cast<uint64_t>(results[slice]) == reducers::kUnsettledBits)
      unsettled.push_back(slice);
  }
  // Threads share the slices if there are enough, and else each slice.
  const int64_t count = std::ssize(unsettled);
  const int workers = tuning::workers_for(count * (slice_length(x_.shape, reduced_) + 64) * 8,
                                          cpu::threads_of(context_));
  const bool shares_slices = count >= tuning::kTasksPerWorker * workers;
  const Context each = shares_slices ? Context{.executor = &cpu::calling_thread()} : context_;
  cpu::for_each_task(context_, shares_slices ? workers : 1, count, [&](int /*worker*/, int64_t i) {
    results[unsettled[i]] = long_total(unsettled[i], each).rounded(rounding);
  });
  return view;
}

}  // namespace axfold
