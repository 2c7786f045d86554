#include "cpu/short_fold.h"

#include <algorithm>
#include <atomic>
#include <bit>
#include <cstring>

#include "cpu/dispatch.h"
#include "cpu/float_mode.h"
#include "cpu/prefetcher.h"
#include "cpu/rescue.h"
#include "cpu/staging.h"
#include "cpu/tasks.h"
#include "plan/tuning.h"

namespace axfold::cpu {

// One worker's work on one box of the outputs. A *line* of them lies along the innermost kept axis.
class ShortFold::Task {
 public:
  Task(const ShortFold& fold, int64_t index, const std::byte* x, const Results& results,
       std::byte* scratch)
      : fold_(fold),
        reducer_(fold.reducer),
        plan_(fold.plan),
        results_(results),
        scratch_(scratch),
        bytes_(size_of(fold.in_.to.dtype)),
        result_bytes_(size_of(reducer_.result_dtype)),
        outer_(plan_.kept),
        corner_(crop(outer_, plan_.tasks.box(index))),
        x_(x + plan_.origin.from + corner_.from) {
    if (plan_.reach != Reach::kAtHand) look_ahead();
    line_ = take_innermost(outer_);
  }

  // Returns whether any result is doubtful or void.
  bool fold() {
    if (line_.extent >= reducer_.vector_cells) {
      if (plan_.feed == Feed::kFusedChannels) return fold_rows_in_place(reducer_.fold_channels);
      if (plan_.feed == Feed::kFusedRows) return fold_rows_in_place(reducer_.fold_turned);
    }
    if (plan_.feed == Feed::kOverrun ||
        (plan_.feed == Feed::kInPlace && reducer_.fold_whole != nullptr &&
         line_.extent >= reducer_.vector_cells)) {
      return fold_lines_at_once();
    }
    bool doubtful = false;
    for_each_strip([&](const std::byte* in, int64_t cell, int64_t outputs, bool is_followed) {
      doubtful |= fold_strip(feed(in, outputs, is_followed), outputs, results_at(cell));
    });
    return doubtful;
  }

  void rescue(Escapes escapes) {
    for_each_strip(
        [&](const std::byte* in, int64_t cell, int64_t outputs, bool /*is_followed*/) {
          const auto redo = [&](int exponent, int64_t /*cell*/) {
            const Conversion scaled{fold_.in_.from, fold_.in_.to, std::ldexp(1.0, exponent)};
            fold_strip(stage(in, outputs, scaled), outputs, spare());
            return Redone{spare(), 0, outputs};
          };
          cpu::rescue(reducer_, results_at(cell), outputs, escapes, redo, [](auto... /*taken*/) {});
        },
        false);
  }

 private:
  bool is_moved() const {
    return plan_.feed == Feed::kDeinterleaved || plan_.feed == Feed::kTransposed;
  }
  int64_t granule() const { return std::max(reducer_.vector_cells, register_cells_); }
  // The kernel that turns a strip fetches as well as the one that folds it, so memory stays busy.
  int64_t reported_bytes() const { return bytes_ + (is_moved() ? stored_bytes_ : 0); }

  void look_ahead() {
    const Axis line = outer_.back();
    const bool is_long = line.extent * line.from >= tuning::kLeastStreamRowBytes;
    if (plan_.steps.from > line.from && is_long) {  // each step is a stream
      const bool needs_help =
          plan_.reach == Reach::kFar || plan_.steps.extent > tuning::kMostStepsAtOnce;
      fetches_rows_ = needs_help && !prefetcher().follows_runs;
      return;
    }
    AxisList axes = outer_;
    axes.push_back(plan_.steps);
    int64_t together = is_moved() || plan_.feed == Feed::kFusedRows
                           ? granule()
                           : std::min(plan_.strip, line.extent);
    if (plan_.feed == Feed::kFusedChannels) together = 0;
    const int64_t disorder =
        std::min(together * plan_.steps.extent * stored_bytes_, tuning::kMostNearDisorderBytes);
    ahead_.source.aim({plan_.reach, outer_[0].extent * outer_[0].from}, x_, axes, stored_bytes_,
                      reported_bytes() * std::max(reducer_.vector_cells, line.extent) / line.extent,
                      disorder);
  }

  // Calls visit(its input, its first cell, its outputs, whether a tile may read past it). The last
  // of a line is moved back, if it may and if that fills a register.
  void for_each_strip(const auto& visit, bool may_overlap = true) {
    const int64_t least = may_overlap ? std::min(line_.extent, granule()) : 0;
    int64_t done = 0;
    for_each_position(outer_, [&](Offsets at) {
      for (int64_t next = 0; next < line_.extent; next += plan_.strip) {
        const int64_t end = std::min(next + plan_.strip, line_.extent);
        const int64_t first = std::min(next, end - least);
        ahead_.source.keep_pace(done * plan_.steps.extent * reported_bytes());
        visit(x_ + at.from + first * line_.from, corner_.to + at.to + first, end - first,
              (line_.extent - end) * line_.from >= 16);
        done += end - next;
      }
    });
  }

  Panel panel_of(const std::byte* in, int64_t step_bytes, int64_t outputs) const {
    Axis steps{plan_.steps.extent, step_bytes, plan_.steps.to};
    Offsets origin{0, plan_.first_index};
    if (steps.to < 0) reverse(steps, origin);
    return {in + origin.from, kUnitAxis, steps, std::max(outputs, reducer_.vector_cells), 0,
            origin.to,        true};
  }

  Panel feed(const std::byte* in, int64_t outputs, bool is_followed) {
    if (plan_.feed == Feed::kInPlace && outputs >= reducer_.vector_cells) {
      return panel_of(in, plan_.steps.from, outputs);
    }
    const bool has_tiles = plan_.feed == Feed::kTransposed &&
                           (is_followed || plan_.steps.extent * stored_bytes_ >= 16);
    if (outputs < granule() || (plan_.feed != Feed::kDeinterleaved && !has_tiles)) {
      return stage(in, outputs, fold_.in_);
    }
    const bool converts = !fold_.in_.is_plain();
    const int64_t pitch = converts ? outputs : plan_.strip;
    std::byte* const turned = converts ? scratch_ + fold_.areas_.unconverted : scratch_;
    (has_tiles ? moves_.turn : moves_.deinterleave)(
        in, turned, {outputs, line_.from, stored_bytes_},
        {plan_.steps.extent, stored_bytes_, pitch * stored_bytes_}, ahead_);
    if (converts) {
      AxisList all{{plan_.steps.extent * outputs, stored_bytes_, bytes_}};
      MoveAhead idle;
      stage_block(turned, scratch_, all, fold_.in_, scratch_ + fold_.areas_.staging, idle);
    }
    return panel_of(scratch_, pitch * bytes_, outputs);
  }

  // Cells that only fill the vector hold zeros, which are never void and stay in range.
  Panel stage(const std::byte* in, int64_t outputs, const Conversion& conversion) const {
    const int64_t width = std::max(outputs, reducer_.vector_cells);
    if (outputs < width) std::memset(scratch_, 0, plan_.steps.extent * width * bytes_);
    AxisList axes{{plan_.steps.extent, plan_.steps.from, width * bytes_},
                  {outputs, line_.from, bytes_}};
    MoveAhead idle;
    stage_block(in, scratch_, axes, conversion, scratch_ + fold_.areas_.staging, idle);
    return panel_of(scratch_, width * bytes_, outputs);
  }

  bool fold_lines_at_once() {
    Panel panel = panel_of(x_, plan_.steps.from, line_.extent);
    const std::byte* const first = panel.in;
    AxisList outer = outer_;
    const Axis lines = take_innermost(outer);
    // A vector that overruns must read and write only the lines that follow, so the last are
    // staged.
    const int64_t direct = std::max<int64_t>(lines.extent - (panel.width - 1) / line_.extent, 0);
    panel.lines = {direct, lines.from, lines.to};
    panel.fetches_rows = fetches_rows_;
    bool doubtful = false;
    for_each_position(outer, [&](Offsets at) {
      panel.in = first + at.from;
      doubtful |= reducer_.fold_whole(panel, fold_.counts_, results_at(corner_.to + at.to)[0],
                                      ahead_.source);
      for (int64_t i = direct; i < lines.extent; ++i) {
        doubtful |= fold_strip(stage(x_ + at.from + i * lines.from, line_.extent, fold_.in_),
                               line_.extent, results_at(corner_.to + at.to + i * lines.to));
      }
    });
    return doubtful;
  }

  bool fold_rows_in_place(WholeKernel kernel) {
    bool doubtful = false;
    for_each_position(outer_, [&](Offsets at) {
      Panel panel = panel_of(x_ + at.from, bytes_, line_.extent);
      panel.row_stride = line_.from;
      doubtful |= kernel(panel, fold_.counts_, results_at(corner_.to + at.to)[0], ahead_.source);
    });
    return doubtful;
  }

  bool fold_strip(const Panel& panel, int64_t outputs, const Results& results) {
    const Results values = outputs < panel.width ? spare() : results;
    bool doubtful;
    if (reducer_.fold_whole != nullptr) {
      doubtful = reducer_.fold_whole(panel, fold_.counts_, values[0], ahead_.source);
    } else {
      const States states{scratch_ + fold_.areas_.states, fold_.areas_.pitch, 0};
      reducer_.fold(panel, states, ahead_.source);
      doubtful = reducer_.finish(states, panel.width, fold_.counts_, values.data());
    }
    for (int i = 0; values[0] != results[0] && i < reducer_.results; ++i) {
      std::memcpy(results[i], values[i], outputs * result_bytes_);
    }
    return doubtful;
  }

  Results spare() const {
    return {scratch_ + fold_.areas_.spare, scratch_ + fold_.areas_.spare + fold_.areas_.pitch};
  }

  Results results_at(int64_t cell) const {
    if (results_[0] == nullptr) return spare();
    Results moved = results_;
    for (int i = 0; i < reducer_.results; ++i) moved[i] += plan_.origin.to + cell * result_bytes_;
    return moved;
  }

  const ShortFold& fold_;
  const ReducerKernels& reducer_;
  const ShortPlan& plan_;
  const Results& results_;
  std::byte* scratch_;
  int64_t bytes_;
  int64_t result_bytes_;
  int64_t stored_bytes_ = size_of(fold_.in_.from.dtype);
  const MoveKernels& moves_ = *kernels().moves(stored_bytes_);
  int64_t register_cells_ = kernels().vector_bytes >> std::countr_zero<uint64_t>(stored_bytes_);
  AxisList outer_;
  Offsets corner_;
  const std::byte* x_;
  Axis line_;
  MoveAhead ahead_;
  bool fetches_rows_ = false;
};

ShortFold::ShortFold(const ReducerKernels& reducer, const ShortPlan& plan, const Conversion& in,
                     double correction)
    : reducer(reducer),
      plan(plan),
      in_(in),
      counts_{static_cast<double>(plan.steps.extent), correction} {
  const int64_t elements = plan.strip * plan.steps.extent;
  areas_.pitch = plan.strip * 8 + kCacheLine;
  const auto strip_bytes = [&](Encoding encoding) {  // a tile writes 16 bytes of each row
    const int64_t row_bytes = std::max<int64_t>(plan.steps.extent * size_of(encoding.dtype), 16);
    return round_up(plan.strip * row_bytes, kCacheLine);
  };
  areas_.unconverted = strip_bytes(in.to);
  areas_.states = areas_.unconverted + (in.is_plain() ? 0 : strip_bytes(in.from));
  areas_.spare = areas_.states + reducer.fields * areas_.pitch;
  areas_.staging = areas_.spare + 2 * areas_.pitch;
  areas_.end = round_up(areas_.staging + elements * kStagingBytes, kCacheLine);
  this->plan.workers = tuning::workers_within_budget(plan.workers, areas_.end,
                                                     volume_of(plan.kept) * plan.steps.extent);
}

bool ShortFold::run(const std::byte* x, Results results, const Context& context) const {
  const ExactComparisons exact(reducer.order_free);
  const Scratch scratch(context, scratch_bytes());
  std::atomic<bool> answered = true;
  for_each_task(context, plan.workers, plan.tasks.count(), [&](int worker, int64_t index) {
    const RangeWatch watch(reducer, in_.from.dtype);
    Task task(*this, index, x, results, scratch.data() + worker * areas_.end);
    if (!task.fold()) return;
    if (reducer.may_refuse) answered = false;
    if (const Escapes escapes = watch.escapes(); escapes != 0) task.rescue(escapes);
  });
  return answered;
}

}  // namespace axfold::cpu
