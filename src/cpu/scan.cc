// A float64 total may overflow, and come back into range later. If the processor's flag says that
// one did, the scan runs again on scaled input, and *mends* the outputs that are not finite.
#include "cpu/scan.h"

#include <algorithm>
#include <atomic>
#include <bit>
#include <cstring>
#include <utility>

#include "cpu/dispatch.h"
#include "cpu/rescue.h"
#include "cpu/scan_block.h"
#include "cpu/tasks.h"
#include "reducers/lane.h"
#include "reducers/running_total.h"
#include "tensor/layout.h"

namespace axfold::cpu {
namespace {

using reducers::kRescueScale;
using reducers::Lane;

// Calls visit(a lane, where it is stored) for each field of a cell's totals.
void for_each_field(auto& state, const States& states, int64_t cell, const auto& visit) {
  std::byte* field = states.data + (states.cell + cell) * 8;
  state.visit([&](auto& lane) { visit(lane, std::exchange(field, field + states.pitch)); });
}

// Adds each leg's total to the running carry. Unless `carries` is null, it gets that from before.
template <class T>
void chain(const States& running, const States& totals, const States* carries, int64_t legs,
           int64_t cells) {
  using R = reducers::RunningTotal<Lane<T>>;
  const auto load = [](const States& states, int64_t cell) {
    auto state = R::start();
    for_each_field(state, states, cell,
                   [](auto& lane, auto* at) { std::memcpy(&lane.value, at, 8); });
    return state;
  };
  const auto store = [](auto state, const States& states, int64_t cell) {
    for_each_field(state, states, cell,
                   [](auto& lane, auto* at) { std::memcpy(at, &lane.value, 8); });
  };
  for (int64_t cell = 0; cell < cells; ++cell) {
    auto carry = load(running, cell);
    for (int64_t leg = 0; leg < legs; ++leg) {
      if (carries != nullptr) store(carry, *carries, leg * cells + cell);
      R::add(carry, load(totals, leg * cells + cell));
    }
    store(carry, running, cell);
  }
}

class Scanner {
 public:
  Scanner(const Scan& job, bool mends, const Context& context)
      : job_(job),
        mends_(mends),
        reads_(job.way_in.to.dtype),
        kernels_(kernels().scans(reads_)),
        plan_(plan(context)),
        width_(round_up(plan_.bands.volume() * plan_.block_legs, kernels_.vector_cells)),
        pitch_(round_up(width_ * 8, kCacheLine) + kCacheLine),
        worker_bytes_(3 * states_bytes() + ScanBlock::scratch_bytes(plan_, width_)),
        context_(context) {
    plan_.workers = tuning::workers_within_budget(
        plan_.workers, worker_bytes_ + plan_.round_blocks / plan_.workers * 2 * states_bytes(),
        element_count(job.x.shape));
    plan_.round_blocks =
        std::min(plan_.round_blocks, tuning::kMostPartialBytes / 2 / states_bytes());
  }

  // Returns whether a total overflowed.
  bool run() {
    const int64_t shared_bytes = 2 * plan_.round_blocks * states_bytes();
    const Scratch scratch(context_, plan_.workers * worker_bytes_ + shared_bytes);
    scratch_ = scratch.data();
    // Cells that only fill a vector must stay in range.
    for (int i = 0; i < plan_.workers; ++i) std::memset(own(i, 0).data, 0, 3 * states_bytes());
    std::memset(of_round(0, 0).data, 0, shared_bytes);
    if (plan_.round_blocks == 0) {
      const int64_t bytes = plan_.bands.volume() * plan_.along.extent * size_of(reads_);
      for_each_block(context_, plan_.workers, plan_.bands.count(), bytes,
                     [&](int worker, int64_t band) {
                       watching([&] { scan_alone(plan_.bands.box(band), worker); });
                     });
    } else {
      for (int64_t band = 0; band < plan_.bands.count(); ++band) {
        watching([&] { scan_together(plan_.bands.box(band)); });
      }
    }
    return has_overflowed_;
  }

 private:
  enum Area : uint8_t { kTotals, kCarries, kRunning, kBlock };

  ScanPlan plan(const Context& context) const {
    ConstView carries = job_.x;
    carries.shape[job_.axis] = 1;
    carries.byte_strides = dense_strides(carries.shape, DType::kUint8);
    const ConstView out = job_.out;
    const Axis along{job_.x.shape[job_.axis], job_.x.byte_strides[job_.axis],
                     out.byte_strides[job_.axis]};
    const bool converts =
        mends_ || job_.rounds_first || !job_.way_in.is_plain() || !job_.way_out.is_plain();
    return plan_scan(shared_axes<kScanArrays>({&carries, &out, &job_.x}, ~AxisSet().set(job_.axis)),
                     along,
                     {size_of(reads_), kernels_.vector_cells, kernels_.rows != nullptr, converts},
                     threads_of(context));
  }

  int64_t states_bytes() const { return 2 * pitch_; }
  States own(int worker, int area) const {
    return {scratch_ + worker * worker_bytes_ + area * states_bytes(), pitch_, 0};
  }
  States of_round(int64_t block, int area) const {
    return {scratch_ + plan_.workers * worker_bytes_ + (2 * block + area) * states_bytes(), pitch_,
            0};
  }
  ScanBlock block_at(const Box& band, int64_t index, int worker) const {
    return {job_, plan_, kernels_, mends_, band, index, own(worker, kBlock).data};
  }

  void watching(const auto& work) {
    const RangeWatch watch(job_.x.dtype == DType::kFloat64 && job_.out.dtype == DType::kFloat64);
    work();
    if ((watch.escapes() & FE_OVERFLOW) != 0) has_overflowed_ = true;
  }

  void add_legs(const States& running, const States& totals, const States* carries,
                const ScanBlock& block) const {
    const auto add = reads_ == DType::kFloat32
                         ? chain<float>
                         : (reads_ == DType::kFloat64 ? chain<double> : chain<uint64_t>);
    add(running, totals, carries, block.legs(), block.cells());
  }

  void scan_alone(const Box& band, int worker) const {
    const States totals = own(worker, kTotals);
    const States carries = own(worker, kCarries);
    const States running = own(worker, kRunning);
    start(band, running);
    for (int64_t index = 0, blocks = plan_.blocks(); index < blocks; ++index) {
      const ScanBlock block = block_at(band, index, worker);
      block.load();
      if (!plan_.in_rows && block.legs() > 1) {
        block.total(totals);
        add_legs(running, totals, &carries, block);
        block.scan(totals, carries);
      } else {
        block.scan(totals, running);
        if (index + 1 < blocks || job_.after != nullptr) add_legs(running, totals, nullptr, block);
      }
    }
    finish(band, running);
  }

  void scan_together(const Box& band) {
    const States running = own(0, kRunning);
    start(band, running);
    for (int64_t first = 0; first < plan_.blocks(); first += plan_.round_blocks) {
      const int64_t count = std::min(plan_.round_blocks, plan_.blocks() - first);
      const auto for_each = [&](const auto& work) {
        for_each_task(context_, plan_.workers, count, [&](int worker, int64_t i) {
          const ScanBlock block = block_at(band, first + i, worker);
          block.load();
          watching([&] { work(block, i); });
        });
      };
      for_each([&](const ScanBlock& block, int64_t i) { block.total(of_round(i, kTotals)); });
      for (int64_t i = 0; i < count; ++i) {
        const States carries = of_round(i, kCarries);
        add_legs(running, of_round(i, kTotals), &carries, block_at(band, first + i, 0));
      }
      for_each([&](const ScanBlock& block, int64_t i) {
        block.scan(of_round(i, kTotals), of_round(i, kCarries));
      });
    }
    finish(band, running);
  }

  // Calls visit(a slice's number, the two fields of its running carry).
  void for_each_slice(const Box& band, const States& running, const auto& visit) const {
    AxisList axes = axes_in(plan_.kept, kScanCarries);
    const int64_t first = crop(axes, band).from;
    auto* sums = reinterpret_cast<uint64_t*>(running.data);
    auto* excesses = reinterpret_cast<uint64_t*>(running.data + running.pitch);
    for_each_position(axes, [&](Offsets at) { visit(first + at.from, *sums++, *excesses++); });
  }

  void start(const Box& band, const States& running) const {
    if (job_.before == nullptr) {
      const int64_t cells = plan_.bands.volume();
      std::fill_n(reinterpret_cast<double*>(running.data), cells, is_float(reads_) ? -0.0 : 0.0);
      std::memset(running.data + running.pitch, 0, cells * 8);
      return;
    }
    for_each_slice(band, running, [&](int64_t slice, uint64_t& sum, uint64_t& excess) {
      const Carry& carry = job_.before[slice];
      const auto field = [&](int i) {
        if ((carry.is_scaled != 0) == mends_) return carry.fields[i];
        const double factor = mends_ ? 1 / kRescueScale : __builtin_nan("");
        return std::bit_cast<uint64_t>(std::bit_cast<double>(carry.fields[i]) * factor);
      };
      sum = field(0);
      excess = field(1);
    });
  }

  void finish(const Box& band, const States& running) const {
    if (job_.after == nullptr) return;
    const auto is_finite = [](uint64_t bits) {
      return __builtin_isfinite(std::bit_cast<double>(bits));
    };
    for_each_slice(band, running, [&](int64_t slice, uint64_t sum, uint64_t excess) {
      Carry& carry = job_.after[slice];
      if (!mends_ || !is_finite(carry.fields[0])) carry = {{sum, excess}, mends_ && is_finite(sum)};
    });
  }

  const Scan& job_;
  bool mends_;
  DType reads_;
  ScanKernels kernels_;
  ScanPlan plan_;
  int64_t width_;  // the most cells in a block's totals
  int64_t pitch_;
  int64_t worker_bytes_;
  const Context& context_;
  std::byte* scratch_ = nullptr;
  std::atomic<bool> has_overflowed_ = false;
};

}  // namespace

void scan(const Scan& job, const Context& context) {
  const int64_t slices =
      job.before != nullptr ? element_count(job.x.shape) / job.x.shape[job.axis] : 0;
  const bool starts_scaled = std::any_of(job.before, job.before + slices,
                                         [](const Carry& carry) { return carry.is_scaled; });
  if (Scanner(job, false, context).run() || starts_scaled) Scanner(job, true, context).run();
}

}  // namespace axfold::cpu
