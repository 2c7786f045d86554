#include "cpu/scan_block.h"

#include <algorithm>
#include <cstring>

#include "cpu/staging.h"
#include "plan/order.h"
#include "tensor/buffer.h"
#include "tensor/layout.h"

namespace axfold::cpu {
namespace {

using order::kLegSteps;

// The last band of columns is staged if it is narrower than a vector.
int64_t most_staged(const ScanPlan& plan, int64_t width) {
  if (plan.in_rows) return plan.staged ? plan.bands.volume() * plan.block_steps() : 0;
  return (plan.staged ? width : kCacheLine / 4) * std::min(plan.along.extent, kLegSteps);
}

}  // namespace

int64_t ScanBlock::scratch_bytes(const ScanPlan& plan, int64_t width) {
  return round_up(most_staged(plan, width), kCacheLine) * (2 * 8 + kStagingBytes);
}

ScanBlock::ScanBlock(const Scan& job, const ScanPlan& plan, const ScanKernels& kernels, bool mends,
                     const Box& band, int64_t index, std::byte* scratch)
    : job_(job),
      plan_(plan),
      kernels_(kernels),
      mends_(mends),
      band_(band),
      bytes_(size_of(job.way_in.to.dtype)),
      first_step_(index * plan.block_steps()),
      steps_(std::min(plan.block_steps(), plan.along.extent - first_step_)),
      legs_(ceil_div(steps_, kLegSteps)) {
  for (const Span& span : band) cells_ *= span.extent;
  is_staged_ = plan.staged || (!plan.in_rows && cells_ < kernels.vector_cells);
  if (!is_staged_) {
    const auto& line = plan.kept.back();
    panel_cells_ = {cells_, line.strides[kScanX], line.strides[kScanOut]};
    panel_steps_ = {steps_, plan.along.from, plan.along.to};
  } else if (plan.in_rows) {
    panel_cells_ = {cells_, steps_ * bytes_, steps_ * bytes_};
    panel_steps_ = {steps_, bytes_, bytes_};
  } else {
    const int64_t width = round_up(legs_ * cells_, kernels.vector_cells);
    panel_cells_ = {width, bytes_, bytes_};
    panel_steps_ = {std::min(steps_, kLegSteps), width * bytes_, width * bytes_};
  }
  staged_elements_ = is_staged_ ? panel_cells_.extent * panel_steps_.extent : 0;
  staged_ = scratch;
  spare_ = staged_ + round_up(staged_elements_ * 8, kCacheLine);
  scratch_ = spare_ + round_up(staged_elements_ * 8, kCacheLine);
}

// Between the block's part of an array and a buffer.
void ScanBlock::move(Way way, ScanArray array, std::byte* buffer,
                     const Conversion& conversion) const {
  const int64_t stride = array == kScanX ? plan_.along.from : plan_.along.to;
  AxisList cells = axes_in(plan_.kept, array);
  std::byte* const data =
      const_cast<std::byte*>(bytes_of(array == kScanX ? job_.x.data : job_.out.data)) +
      crop(cells, band_).from + first_step_ * stride;
  make_dense(cells, &Axis::to, panel_cells_.to);
  const int64_t leg_steps = plan_.in_rows ? steps_ : kLegSteps;
  const auto move_legs = [&](int64_t first, int64_t legs, int64_t steps) {
    if (legs == 0 || steps == 0) return;
    AxisList axes{{steps, stride, panel_steps_.to}};
    append_merged(axes, {legs, leg_steps * stride, cells_ * bytes_});
    for (const Axis& axis : cells) append_merged(axes, axis);
    std::byte* from = data + first * leg_steps * stride;
    std::byte* to = buffer + first * cells_ * bytes_;
    if (way == Way::kOut) {
      std::swap(from, to);
      for (Axis& axis : axes) std::swap(axis.from, axis.to);
    }
    MoveAhead idle;
    stage_block(from, to, axes, conversion, scratch_, idle);
  };
  move_legs(0, steps_ / leg_steps, leg_steps);
  move_legs(steps_ / leg_steps, 1, steps_ % leg_steps);
}

void ScanBlock::load() const {
  if (!is_staged_) return;
  if (staged_elements_ > cells_ * steps_) std::memset(staged_, 0, staged_elements_ * bytes_);
  Conversion conversion = job_.way_in;
  if (mends_) conversion.scale = 1 / reducers::kRescueScale;
  move(Way::kIn, kScanX, staged_, conversion);
  if (job_.rounds_first) round_in_place();
}

void ScanBlock::round_in_place() const {
  const Encoding wide = job_.way_in.to;
  const Encoding narrow{job_.out.dtype};
  AxisList down{{staged_elements_, bytes_, size_of(narrow.dtype)}};
  AxisList up{{staged_elements_, size_of(narrow.dtype), bytes_}};
  MoveAhead idle;
  stage_block(staged_, spare_, down, {wide, narrow}, scratch_, idle);
  stage_block(spare_, staged_, up, {narrow, wide}, scratch_, idle);
}

void ScanBlock::run_kernel(std::byte* out, const States& totals, const States& carries) const {
  const std::byte* in = staged_;
  if (!is_staged_) {
    AxisList cells = axes_in(plan_.kept, kScanX);
    in = bytes_of(job_.x.data) + crop(cells, band_).from + first_step_ * plan_.along.from;
  }
  const ScanPanel panel{in, out, panel_cells_, panel_steps_, totals, carries, job_.skips_nan};
  if (!plan_.in_rows) return kernels_.columns(panel);
  Lookahead ahead;
  const bool is_cached = is_staged_ || (plan_.round_blocks > 0 && out != nullptr);
  if (!is_cached && plan_.reach != Reach::kAtHand) {
    const int64_t following = plan_.blocks() > 1 ? steps_ * bytes_ : cells_ * panel_cells_.from;
    ahead.aim({plan_.reach, following}, in, {panel_cells_, panel_steps_}, bytes_, bytes_, 0);
  }
  kernels_.rows(panel, ahead);
}

void ScanBlock::total(const States& totals) const { run_kernel(nullptr, totals, totals); }

void ScanBlock::scan(const States& totals, const States& carries) const {
  if (!is_staged_) {
    AxisList cells = axes_in(plan_.kept, kScanOut);
    std::byte* const out =
        bytes_of(job_.out.data) + crop(cells, band_).from + first_step_ * plan_.along.to;
    return run_kernel(out, totals, carries);
  }
  run_kernel(staged_, totals, carries);
  if (mends_) mend();
  move(Way::kOut, kScanOut, staged_, job_.way_out);
}

void ScanBlock::mend() const {
  std::memset(spare_, 0, staged_elements_ * bytes_);
  move(Way::kIn, kScanOut, spare_, {job_.way_out.to, job_.way_out.from});
  auto* const scaled = reinterpret_cast<double*>(staged_);
  const auto* const earlier = reinterpret_cast<const double*>(spare_);
  for (int64_t i = 0; i < staged_elements_; ++i) {
    scaled[i] = __builtin_isfinite(earlier[i]) ? earlier[i] : scaled[i] * reducers::kRescueScale;
  }
}

}  // namespace axfold::cpu
