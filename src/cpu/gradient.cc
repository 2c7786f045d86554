// The kernel takes lines along which each operand is dense or constant. A long innermost axis is
// such a line as it lies. With a short one, a whole block becomes one *flat* line. If that axis
// lies within a slice, the kernel repeats the operands itself; else they are spread out in scratch
// first.
#include "cpu/gradient.h"

#include <algorithm>
#include <atomic>
#include <new>
#include <utility>

#include "cpu/dispatch.h"
#include "cpu/staging.h"
#include "cpu/tasks.h"
#include "plan/partition.h"
#include "plan/shared_axes.h"
#include "plan/tuning.h"
#include "tensor/layout.h"

namespace axfold::cpu {
namespace {

constexpr int kX = 0;
constexpr int kOut = kOperands;
constexpr int kArrays = kOperands + 1;

using MapAxis = SharedAxis<kArrays>;

struct Array {
  std::byte* data = nullptr;  // written only for kOut
  Encoding encoding{};
};

// Where an operand's last full block came from, while its copy is still in scratch.
using Staged = std::array<const std::byte*, kOperands>;

alignas(kCacheLine) constexpr std::byte kZeros[kCacheLine] = {};

class Map {
 public:
  Map(DerivativeKernel kernel, DType working, const reducers::DerivativeOptions& options,
      const std::array<const ConstView*, kArrays>& views, const MapHints& hints)
      : kernel_(kernel),
        working_(working),
        options_(options),
        axes_(shared_axes(views)),
        hints_(hints) {
    for (int k = 0; k < kArrays; ++k) {
      if (views[k] == nullptr) continue;
      arrays_[k] = {const_cast<std::byte*>(bytes_of(views[k]->data)), encoding_of(*views[k])};
    }
    const DType dtype = arrays_[kOut].encoding.dtype;
    stored_ = working == DType::kFloat32 ? dtype : working;
    cut_blocks();
  }

  int64_t blocks() const { return blocks_.count(); }
  int64_t block_bytes() const { return blocks_.volume() * size_of(stored_); }
  int64_t worker_bytes() const {
    return kCacheLine + kArrays * buffer_bytes_ +
           round_up(blocks_.volume() * kStagingBytes, kCacheLine);
  }

  // Before a worker's first block.
  static void start(std::byte* scratch) { new (scratch) Staged{}; }
  // Returns the marks.
  int64_t run_block(int64_t index, std::byte* scratch) const;

 private:
  DType read_as(int array) const { return array == kX || array == kOut ? stored_ : working_; }
  int64_t least_line() const {
    return kMostShortRowVectors * kernels().vector_bytes / size_of(working_);
  }
  // Whether a line's worth of other rows follows those of the box.
  bool goes_on(const Box& box) const {
    return box.size() == 2 && box[0].start + box[0].extent + least_line() <= axes_[0].extent;
  }
  void cut_blocks();
  int64_t run_box(const Box& box, std::byte* scratch) const;
  bool lies_ready(int array, const AxisList& axes, bool flat, bool varies) const;

  DerivativeKernel kernel_;
  DType working_;
  DType stored_;  // of x and dx, as the kernel has them
  reducers::DerivativeOptions options_;
  std::array<Array, kArrays> arrays_;
  PerAxis<MapAxis> axes_;
  Partition blocks_;
  int64_t buffer_bytes_ = 0;
  MapHints hints_;
};

void Map::cut_blocks() {
  const int64_t bytes = size_of(working_);
  const int64_t line = kCacheLine / size_of(stored_);
  const int64_t x_bytes = size_of(arrays_[kOut].encoding.dtype);
  for (const MapAxis& axis : axes_) {
    blocks_.add_axis(axis.extent, std::abs(axis.strides[kX]) == x_bytes ? line : 1);
  }
  const bool flat = axes_.back().extent < least_line();
  bool in_place = true;
  for (int k = 0; k < kArrays; ++k) {
    if (arrays_[k].data == nullptr) continue;
    const AxisList axes = axes_in(axes_, k);
    in_place &=
        k == kX || k == kOut ? lies_ready(k, axes, flat, true) : !flat || axes.back().from == 0;
  }
  blocks_.grow_outward(
      (in_place ? tuning::thresholds.direct_map_bytes : tuning::thresholds.staged_map_bytes) /
          bytes,
      line);
  buffer_bytes_ = round_up(blocks_.volume() * bytes, kCacheLine) + kCacheLine;
}

bool Map::lies_ready(int array, const AxisList& axes, bool flat, bool varies) const {
  if (arrays_[array].encoding != Encoding{read_as(array)}) return false;
  const int64_t stride = varies ? size_of(read_as(array)) : 0;
  if (!flat) return axes.back().from == stride;
  return volume_of(axes) >= least_line() && is_dense(axes, &Axis::from, stride);
}

// The kernel reads past the facts of short rows, so those of the last few must be staged.
int64_t Map::run_block(int64_t index, std::byte* scratch) const {
  Box box = blocks_.box(index);
  int64_t marks = 0;
  if (box.size() == 2 && box[1].extent < least_line() && !goes_on(box) &&
      box[0].extent > 4 * least_line()) {
    box[0].extent -= least_line();
    marks = run_box(box, scratch);
    box[0] = {box[0].start + box[0].extent, least_line()};
  }
  return marks + run_box(box, scratch);
}

int64_t Map::run_box(const Box& box, std::byte* scratch) const {
  const int rank = box.size();
  const bool flat = box.back().extent < least_line();
  Staged& staged = *std::launder(reinterpret_cast<Staged*>(scratch));
  std::byte* const buffers = scratch + kCacheLine;
  std::byte* const staging = buffers + kArrays * buffer_bytes_;

  // For each array, from: as the kernel will find it.
  std::array<AxisList, kArrays> axes;
  std::array<std::byte*, kArrays> corners{};
  bool crosses_slices = false;
  bool has_short_rows = flat && box.back().extent > 1;
  for (int k = 0; k < kArrays; ++k) {
    if (arrays_[k].data == nullptr) continue;
    for (const MapAxis& axis : axes_) axes[k].push_back({axis.extent, axis.strides[k], 0});
    corners[k] = arrays_[k].data + crop(axes[k], box).from;
    const bool varies = flat ? !is_dense(axes[k], &Axis::from, 0) : axes[k].back().from != 0;
    if (k == kX || k == kOut) continue;
    crosses_slices |= varies;
    has_short_rows &= axes[k].back().from == 0;
  }
  has_short_rows &= crosses_slices;
  const auto varies = [&](int k) { return k == kX || k == kOut || crosses_slices; };
  const int64_t volume = volume_of(axes[kOut]);

  AxisList scatter;
  std::byte* out = nullptr;
  MoveAhead idle;
  for (int k = 0; k < kArrays; ++k) {
    if (corners[k] == nullptr) continue;
    const bool is_repeated = has_short_rows && k != kX && k != kOut;
    if (is_repeated) axes[k].back().extent = 1;
    if ((!is_repeated || goes_on(box)) && lies_ready(k, axes[k], flat, varies(k))) continue;
    // A value that repeats is staged once, unless it repeats along a line that the kernel reads.
    AxisList move;
    int64_t stride = size_of(read_as(k));
    for (int i = rank - 1; i >= 0; --i) {
      Axis& axis = axes[k][i];
      if (axis.from == 0 && !(varies(k) && (flat || i == rank - 1))) continue;
      move.push_back({axis.extent, std::exchange(axis.from, stride), stride});
      stride *= axis.extent;
    }
    std::byte* const source = std::exchange(corners[k], buffers + k * buffer_bytes_);
    if (k == kOut) {
      for (const Axis& axis : move) scatter.push_back({axis.extent, axis.to, axis.from});
      out = source;
    } else if (const bool is_full = volume == blocks_.volume(); !is_full || staged[k] != source) {
      stage_block(source, corners[k], move, {arrays_[k].encoding, {read_as(k)}}, staging, idle);
      staged[k] = is_full ? source : nullptr;
    }
  }

  Sheet sheet{};
  sheet.slice_places = has_short_rows ? box.back().extent : int{crosses_slices};
  sheet.width =
      flat ? std::max(volume, kernels().vector_bytes / size_of(working_)) : box.back().extent;
  sheet.lines = flat || rank < 2 ? 1 : box[rank - 2].extent;
  sheet.dtype = stored_;
  sheet.next_x_bytes = hints_.next_x_bytes;
  sheet.streams = hints_.streams && out == nullptr &&
                  sheet.width * size_of(stored_) >= tuning::thresholds.streamed_row_bytes;
  const auto line_stride = [&](int k) { return sheet.lines > 1 ? axes[k][rank - 2].from : 0; };

  Partition sheets;
  for (int i = 0; i < rank; ++i)
    sheets.add_axis(box[i].extent, flat || i >= rank - 2 ? box[i].extent : 1);
  int64_t marks = 0;
  Box at = sheets.box(0);
  do {
    const auto start = [&](int k) { return corners[k] + crop(axes[k], at).from; };
    for (int k = 0; k < kOperands; ++k) {
      sheet.operands[k] = corners[k] == nullptr ? Operand{kZeros, 0, false}
                                                : Operand{start(k), line_stride(k), varies(k)};
    }
    sheet.out = start(kOut);
    sheet.out_line_stride = line_stride(kOut);
    marks += kernel_(sheet, options_);
  } while (sheets.advance(at));

  if (out != nullptr)
    stage_block(corners[kOut], out, scatter, {{stored_}, arrays_[kOut].encoding}, staging, idle);
  return marks;
}

}  // namespace

int64_t differentiate(DerivativeKernel kernel, DType working,
                      const reducers::DerivativeOptions& options,
                      const std::array<const ConstView*, kOperands>& operands, const View& dx,
                      const MapHints& hints, const Context& context) {
  const ConstView out = dx;
  std::array<const ConstView*, kArrays> views{};
  std::ranges::copy(operands, views.begin());
  views[kOut] = &out;
  const int64_t elements = element_count(dx.shape);
  const Map map(kernel, working, options, views, hints);
  const int workers = tuning::workers_within_budget(
      tuning::workers_for(2 * elements * size_of(working), threads_of(context)), map.worker_bytes(),
      elements);
  const Scratch scratch(context, workers * map.worker_bytes());
  for (int i = 0; i < workers; ++i) Map::start(scratch.data() + i * map.worker_bytes());
  std::atomic<int64_t> marks = 0;
  for_each_block(context, workers, map.blocks(), map.block_bytes(), [&](int worker, int64_t block) {
    const int64_t found = map.run_block(block, scratch.data() + worker * map.worker_bytes());
    if (found > 0) marks.fetch_add(found, std::memory_order_relaxed);
  });
  kernels().flush_streams();
  return marks;
}

}  // namespace axfold::cpu
