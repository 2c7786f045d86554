// The kernel takes lines along which each operand is dense or constant. A long innermost axis is
// such a line as it lies. With a short one, a whole block becomes one line, and the operands that
// repeat within it are spread out in scratch first.
#include "cpu/gradient.h"

#include <algorithm>

#include "cpu/dispatch.h"
#include "cpu/staging.h"
#include "cpu/tasks.h"
#include "plan/partition.h"
#include "plan/shared_axes.h"
#include "plan/tuning.h"
#include "tensor/layout.h"

namespace axfold::cpu {
namespace {

constexpr int kOut = kOperands;
constexpr int kArrays = kOperands + 1;

using MapAxis = SharedAxis<kArrays>;

struct Array {
  std::byte* data = nullptr;  // written only for kOut
  Encoding encoding{};
};

class Map {
 public:
  Map(DerivativeKernel kernel, DType working, const reducers::DerivativeOptions& options,
      const std::array<const ConstView*, kArrays>& views, bool streams)
      : kernel_(kernel),
        working_{working},
        options_(options),
        bytes_(size_of(working)),
        axes_(shared_axes(views)),
        streams_(streams) {
    for (int k = 0; k < kArrays; ++k) {
      if (views[k] == nullptr) continue;
      arrays_[k] = {const_cast<std::byte*>(bytes_of(views[k]->data)), encoding_of(*views[k])};
    }
    cut_blocks();
  }

  int64_t blocks() const { return blocks_.count(); }
  int64_t block_bytes() const { return buffer_bytes_; }
  int64_t worker_bytes() const {
    return kArrays * buffer_bytes_ + buffer_bytes_ / bytes_ * kStagingBytes;
  }

  void run_block(int64_t index, std::byte* scratch) const;

 private:
  void cut_blocks();
  bool lies_ready(int array, const AxisList& axes, bool flat) const;

  DerivativeKernel kernel_;
  Encoding working_;
  reducers::DerivativeOptions options_;
  int64_t bytes_;
  std::array<Array, kArrays> arrays_;
  PerAxis<MapAxis> axes_;
  Partition blocks_;
  int64_t buffer_bytes_ = 0;
  bool streams_;
};

void Map::cut_blocks() {
  const int64_t line = kCacheLine / bytes_;
  const int64_t x_bytes = size_of(arrays_[kOut].encoding.dtype);
  for (const MapAxis& axis : axes_) {
    blocks_.add_axis(axis.extent, std::abs(axis.strides[0]) == x_bytes ? line : 1);
  }
  bool in_place =
      axes_.back().extent * bytes_ >= tuning::kLeastLineVectors * kernels().vector_bytes;
  for (int k = 0; k < kArrays; ++k) {
    in_place &=
        arrays_[k].data == nullptr || lies_ready(k, {{1, axes_.back().strides[k], 0}}, false);
  }
  blocks_.grow_outward(
      (in_place ? tuning::thresholds.direct_map_bytes : tuning::thresholds.staged_map_bytes) /
          bytes_,
      line);
  buffer_bytes_ = round_up(blocks_.volume() * bytes_, kCacheLine) + kCacheLine;
}

bool Map::lies_ready(int array, const AxisList& axes, bool flat) const {
  if (arrays_[array].encoding != working_) return false;
  if (!flat) return axes.back().from == bytes_ || axes.back().from == 0;
  if (volume_of(axes) * bytes_ < kernels().vector_bytes) return false;
  return is_dense(axes, &Axis::from, bytes_) || is_dense(axes, &Axis::from, 0);
}

void Map::run_block(int64_t index, std::byte* scratch) const {
  const Box box = blocks_.box(index);
  const bool flat = box.back().extent * bytes_ < tuning::kLeastLineVectors * kernels().vector_bytes;
  std::byte* const staging = scratch + kArrays * buffer_bytes_;

  // For each array, from: as the kernel will find it; to: as it is, or would be, in scratch.
  std::array<AxisList, kArrays> axes;
  std::array<std::byte*, kArrays> corners{};
  AxisList scatter;
  std::byte* out = nullptr;
  Lookaheads idle;
  for (int k = 0; k < kArrays; ++k) {
    if (arrays_[k].data == nullptr) continue;
    for (const MapAxis& axis : axes_) axes[k].push_back({axis.extent, axis.strides[k], 0});
    corners[k] = arrays_[k].data + crop(axes[k], box).from;
    if (lies_ready(k, axes[k], flat)) continue;
    std::byte* const buffer = scratch + k * buffer_bytes_;
    make_dense(axes[k], &Axis::to, bytes_);
    if (k == kOut) {
      for (const Axis& axis : axes[k]) scatter.push_back({axis.extent, axis.to, axis.from});
      out = corners[k];
    } else {
      AxisList gather = axes[k];
      stage_block(corners[k], buffer, gather, {arrays_[k].encoding, working_}, staging, idle);
    }
    make_dense(axes[k], &Axis::from, bytes_);
    corners[k] = buffer;
  }

  const int rank = box.size();
  const int64_t volume = volume_of(axes[kOut]);
  Sheet sheet{};
  sheet.width = flat ? std::max(volume, kernels().vector_bytes / bytes_) : box.back().extent;
  sheet.lines = flat || rank < 2 ? 1 : box[rank - 2].extent;
  sheet.streams = streams_ && out == nullptr;
  const auto line_stride = [&](int k) { return sheet.lines > 1 ? axes[k][rank - 2].from : 0; };

  Partition sheets;
  for (int i = 0; i < rank; ++i)
    sheets.add_axis(box[i].extent, flat || i >= rank - 2 ? box[i].extent : 1);
  Box at = sheets.box(0);
  do {
    const auto start = [&](int k) { return corners[k] + crop(axes[k], at).from; };
    for (int k = 0; k < kOperands; ++k) {
      if (corners[k] == nullptr) continue;
      const bool varies = flat ? !is_dense(axes[k], &Axis::from, 0) : axes[k].back().from != 0;
      sheet.operands[k] = {start(k), line_stride(k), varies};
    }
    sheet.out = start(kOut);
    sheet.out_line_stride = line_stride(kOut);
    kernel_(sheet, options_);
  } while (sheets.advance(at));

  if (out != nullptr)
    stage_block(corners[kOut], out, scatter, {working_, arrays_[kOut].encoding}, staging, idle);
}

}  // namespace

void differentiate(DerivativeKernel kernel, DType working,
                   const reducers::DerivativeOptions& options,
                   const std::array<const ConstView*, kOperands>& operands, const View& dx,
                   const Context& context) {
  const ConstView out = dx;
  std::array<const ConstView*, kArrays> views{};
  std::ranges::copy(operands, views.begin());
  views[kOut] = &out;
  const int64_t elements = element_count(dx.shape);
  const Map map(kernel, working, options, views,
                elements * size_of(working) >= tuning::thresholds.streaming_bytes);
  const int workers = tuning::workers_within_budget(
      tuning::workers_for(2 * elements * size_of(working), threads_of(context)), map.worker_bytes(),
      elements);
  const Scratch scratch(context, workers * map.worker_bytes());
  for_each_block(context, workers, map.blocks(), map.block_bytes(), [&](int worker, int64_t block) {
    map.run_block(block, scratch.data() + worker * map.worker_bytes());
  });
  kernels().flush_streams();
}

}  // namespace axfold::cpu
