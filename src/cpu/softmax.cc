// A block is some whole slices. Each array is taken where it lies if the kernel can, and is else
// staged: rows one after another, and columns side by side.
#include "cpu/softmax.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <limits>
#include <utility>

#include "cpu/blending.h"
#include "cpu/dispatch.h"
#include "cpu/tasks.h"
#include "plan/order.h"
#include "plan/partition.h"
#include "plan/shared_axes.h"
#include "tensor/layout.h"

namespace axfold::cpu {
namespace {

using tuning::thresholds;

enum Array : uint8_t { kDy, kOut, kWhere, kX, kArrays };
using Views = std::array<const ConstView*, kArrays>;
using Shared = PerAxis<SharedAxis<kArrays>>;

// A long slice is converted or blended this many elements at a time.
constexpr int64_t kPiece = 4096;

class Driver {
 public:
  Driver(const Softmax& job, const Views& views, const Shared& within, bool in_rows, int threads)
      : form_(job.form),
        views_(views),
        kept_(shared_axes(views, ~job.reduced)),
        within_(within),
        length_(volume_of(axes_in(within, kX))),
        working_{job.out.dtype == DType::kFloat64 ? DType::kFloat64 : DType::kFloat32},
        bytes_(size_of(working_.dtype)),
        in_rows_(in_rows),
        least_slices_(in_rows ? 1 : kernels().vector_bytes / bytes_) {
    const SoftmaxKernels found = kernels().softmax(form_, working_.dtype);
    kernel_ = in_rows ? found.rows : found.columns;
    const int64_t elements = element_count(job.x.shape);
    // An exponential takes as long as reading several elements.
    workers_ = tuning::workers_for(4 * elements * bytes_, threads);
    fetches_ = tuning::reach_for(2 * elements * bytes_) != Reach::kAtHand;
    cut_blocks(elements / length_);
    workers_ = tuning::workers_within_budget(workers_, worker_bytes(), elements);
  }

  void run(const Context& context) const {
    const Scratch scratch(context, workers_ * worker_bytes());
    for_each_block(context, workers_, blocks_.count(), 4 * blocks_.volume() * length_ * bytes_,
                   [&](int worker, int64_t index) {
                     run_block(blocks_.box(index), scratch.data() + worker * worker_bytes());
                   });
  }

 private:
  // Some of a block's part of each array, in the order of a staged block.
  struct Part {
    std::array<std::byte*, kArrays> data{};  // written only for kOut
    std::array<AxisList, kArrays> axes;
  };

  bool is_masked() const { return views_[kWhere] != nullptr; }
  bool rounds_first() const {
    return size_of(views_[kOut]->dtype) == 2 && views_[kX]->dtype != views_[kOut]->dtype;
  }

  // For a block that is one line of the innermost kept axis.
  bool lies_ready(Array array) const {
    if (is_masked() || within_.size() > 1 || encoding_of(*views_[array]) != working_) return false;
    if (array == kX && rounds_first()) return false;
    const int64_t step = within_[0].strides[array];
    if (in_rows_) return step == bytes_;
    // A column is gone through three times, so it must stay in L1.
    const bool stays = step % tuning::kL1AliasingBytes == 0 ? length_ <= tuning::kMostAliasedSteps
                                                            : length_ <= tuning::kMostColumnSteps;
    return stays && kept_.back().strides[array] == bytes_ && kept_.back().extent >= least_slices_;
  }

  void cut_blocks(int64_t slices) {
    const int64_t budget = thresholds.softmax_block_bytes / bytes_;
    const bool has_lines = kept_.size() == 1 || 4 * kept_.back().extent * length_ >= budget;
    bool all_ready = true;
    for (const Array array : {kDy, kOut, kX}) {
      if (views_[array] == nullptr) continue;
      is_ready_[array] = has_lines && lies_ready(array);
      all_ready &= is_ready_[array];
    }
    int64_t wanted = std::max(budget * (all_ready ? 4 : 1) / length_, least_slices_);
    if (!in_rows_ && length_ <= tuning::kMostColumnSteps) {
      wanted = std::max(wanted, thresholds.column_run_bytes / 4 / bytes_);
    }
    wanted = std::min(wanted, round_up(ceil_div(slices, workers_), least_slices_));
    for (const auto& axis : kept_) blocks_.add_axis(axis.extent);
    if (std::ranges::count(is_ready_, true) > 0) {
      blocks_.lengthen(kept_.size() - 1, wanted, least_slices_);
    } else {
      blocks_.grow_outward(wanted, least_slices_);
    }
    const int64_t staged =
        all_ready ? (in_rows_ ? 0 : least_slices_) : std::max(blocks_.volume(), least_slices_);
    buffer_bytes_ =
        staged == 0 ? 0 : round_up(staged * length_ * bytes_, kCacheLine) + 3 * kCacheLine;
  }

  int buffers() const { return views_[kDy] != nullptr ? 3 : 2; }
  int64_t worker_bytes() const {
    if (buffer_bytes_ == 0) return 0;
    return buffers() * buffer_bytes_ + kPiece * (kStagingBytes + 2 + kFlagBytes) + kCacheLine;
  }

  Part part_at(const Box& box) const {
    Part part;
    for (int array = 0; array < kArrays; ++array) {
      if (views_[array] == nullptr) continue;
      AxisList kept = axes_in(kept_, array);
      const AxisList within = axes_in(within_, array);
      part.data[array] =
          const_cast<std::byte*>(bytes_of(views_[array]->data)) + crop(kept, box).from;
      part.axes[array] = in_rows_ ? kept : within;
      for (const Axis& axis : in_rows_ ? within : kept) part.axes[array].push_back(axis);
    }
    return part;
  }

  // Calls visit(the array's piece, its axes, the mask's piece, its offset in a staged block).
  void for_each_piece(const Part& part, Array array, uint64_t stand_in, const auto& visit) const {
    Partition pieces;
    for (const Axis& axis : part.axes[array]) pieces.add_axis(axis.extent);
    const bool moves_only =
        !is_masked() && encoding_of(*views_[array]) == working_ && !rounds_first();
    pieces.grow_outward(moves_only ? INT64_MAX : kPiece);
    Box box = pieces.box(0);
    do {
      AxisList axes = part.axes[array];
      AxisList flag_axes = part.axes[kWhere];
      make_dense(axes, &Axis::to, bytes_);
      const Offsets at = crop(axes, box);
      const Blending mask{is_masked() ? part.data[kWhere] + crop(flag_axes, box).from : nullptr,
                          flag_axes, is_masked() ? encoding_of(*views_[kWhere]) : working_, false,
                          stand_in};
      visit(part.data[array] + at.from, axes, mask, at.to);
    } while (pieces.advance(box));
  }

  uint64_t minus_infinity() const {
    return bytes_ == 4 ? std::bit_cast<uint32_t>(-std::numeric_limits<float>::infinity())
                       : std::bit_cast<uint64_t>(-std::numeric_limits<double>::infinity());
  }

  void stage_in(const Part& part, Array array, std::byte* buffer, std::byte* scratch) const {
    std::byte* const rounded = scratch + kPiece * kStagingBytes;
    for_each_piece(
        part, array, array == kX ? minus_infinity() : 0,
        [&](const std::byte* from, AxisList& axes, const Blending& mask, int64_t offset) {
          Encoding stored = encoding_of(*views_[array]);
          MoveAhead idle;
          if (array == kX && rounds_first()) {
            AxisList move = axes;
            make_dense(move, &Axis::to, 2);
            stage_block(std::exchange(from, rounded), rounded, move,
                        {stored, {views_[kOut]->dtype}}, scratch, idle);
            make_dense(axes, &Axis::from, 2);
            stored = {views_[kOut]->dtype};
          }
          if (!is_masked())
            return stage_block(from, buffer + offset, axes, {stored, working_}, scratch, idle);
          blend_block(from, buffer + offset, axes, {stored, working_}, mask, rounded + 2 * kPiece,
                      scratch, idle);
        });
  }

  // An element that was left out gets its value here, as a NaN in its slice would have reached it.
  void stage_out(const Part& part, const std::byte* buffer, std::byte* spare,
                 std::byte* scratch) const {
    for_each_piece(
        part, kOut, form_ == SoftmaxForm::kLog ? minus_infinity() : 0,
        [&](std::byte* to, AxisList& axes, const Blending& mask, int64_t offset) {
          for (Axis& axis : axes) std::swap(axis.from, axis.to);
          const std::byte* from = buffer + offset;
          MoveAhead idle;
          if (is_masked()) {
            blend_block(std::exchange(from, spare), spare, axes, {working_, working_}, mask,
                        scratch + kPiece * (kStagingBytes + 2), scratch, idle);
          }
          stage_block(from, to, axes, {working_, encoding_of(*views_[kOut])}, scratch, idle);
        });
  }

  void fetch_next(Box box, Lookahead& input, Lookahead& output) const {
    if (!fetches_ || !blocks_.advance(box)) return;
    const Part next = part_at(box);
    input.aim_at_next(next.data[kX], next.axes[kX], size_of(views_[kX]->dtype));
    output.aim_at_next(next.data[kOut], next.axes[kOut], size_of(views_[kOut]->dtype));
  }

  void run_block(const Box& box, std::byte* scratch) const {
    const Part part = part_at(box);
    const int64_t slices = volume_of(part.axes[kX]) / length_;
    const bool is_narrow = slices < least_slices_;
    std::byte* const staging = scratch + buffers() * buffer_bytes_;
    const auto place = [&](Array array, int buffer) -> std::pair<std::byte*, int64_t> {
      if (is_ready_[array] && !is_narrow) {
        return {part.data[array], (in_rows_ ? kept_.back() : within_[0]).strides[array]};
      }
      std::byte* const data = scratch + buffer * buffer_bytes_;
      if (array != kOut) stage_in(part, array, data, staging);
      if (array != kOut && is_narrow) widen(data, slices);
      return {data, (in_rows_ ? length_ : std::max(slices, least_slices_)) * bytes_};
    };
    const auto [x, x_stride] = place(kX, 0);
    const auto [out, out_stride] = place(kOut, 1);
    const auto [dy, dy_stride] = views_[kDy] != nullptr ? place(kDy, 2) : std::pair(x, x_stride);
    Lookahead input;
    Lookahead output;
    fetch_next(box, input, output);
    kernel_({x, dy, out, x_stride, dy_stride, out_stride, std::max(slices, least_slices_), length_},
            input, output);
    if (is_narrow) narrow(out, slices);
    if (out != part.data[kOut]) stage_out(part, out, scratch, staging);
  }

  // These two pad a few packed columns to a vector, and pack them again.
  void widen(std::byte* data, int64_t slices) const {
    for (int64_t step = length_ - 1; step >= 0; --step) {
      std::byte* const row = data + step * least_slices_ * bytes_;
      std::memmove(row, data + step * slices * bytes_, slices * bytes_);
      std::memset(row + slices * bytes_, 0, (least_slices_ - slices) * bytes_);
    }
  }
  void narrow(std::byte* data, int64_t slices) const {
    for (int64_t step = 1; step < length_; ++step) {
      std::memmove(data + step * slices * bytes_, data + step * least_slices_ * bytes_,
                   slices * bytes_);
    }
  }

  SoftmaxForm form_;
  const Views& views_;
  Shared kept_;
  const Shared& within_;  // a slice's axes
  int64_t length_;
  Encoding working_;
  int64_t bytes_;
  bool in_rows_;
  int64_t least_slices_;  // that the kernel takes
  SoftmaxKernel kernel_;
  std::array<bool, kArrays> is_ready_{};
  Partition blocks_;
  int64_t buffer_bytes_ = 0;
  int workers_;
  bool fetches_;
};

}  // namespace

bool softmax_in_cache(const Softmax& job, const Context& context) {
  const ConstView out = job.out;
  const Views views = {job.dy, &out, job.where, &job.x};
  const Shared within = shared_axes(views, job.reduced);
  const int64_t length = volume_of(axes_in(within, kX));
  const bool in_rows = length >= order::kLeastSoftmaxRow &&
                       std::abs(within.back().strides[kX]) < order::kDenseStrideBytes;
  if (length > (in_rows ? order::kLongestSoftmaxRow : order::kLongestSoftmaxColumn)) return false;
  Driver(job, views, within, in_rows, threads_of(context)).run(context);
  return true;
}

}  // namespace axfold::cpu
