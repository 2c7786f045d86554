#include "cpu/select/reader.h"

#include <cstring>

#include "cpu/select/keys.h"
#include "cpu/select/scatter.h"
#include "cpu/staging.h"
#include "tensor/layout.h"

namespace axfold::cpu {
namespace {

Window whole(const SelectViews& views, AxisSet chosen) {
  Window window{shared_axes(views, chosen)};
  for (const auto& axis : window.axes) window.count *= axis.extent;
  return window;
}

Partition cut_into(const Window& window, int64_t size, int64_t granule) {
  Partition boxes;
  for (const auto& axis : window.axes) boxes.add_axis(axis.extent);
  boxes.grow_outward(size, size >= granule ? granule : 1);
  return boxes;
}

AxisList axes_of(const Window& outer, const Window& inner, SelectArray array) {
  AxisList axes;
  for (const Window* window : {&outer, &inner}) {
    for (const auto& axis : window->axes)
      append_merged(axes, {axis.extent, axis.strides[array], 0});
  }
  return axes;
}

bool is_line(const Window& window) { return window.axes.back().extent == window.count; }

// A mask of single bytes serves as it is.
Conversion to_flags(const ConstView& mask) {
  const Encoding stored = encoding_of(mask);
  return {stored, size_of(stored.dtype) == 1 ? stored : Encoding{DType::kBool}};
}

}  // namespace

Window Window::part(const Box& box) const {
  Window part;  // braces would zero all its axes
  part.origin = origin;
  for (int i = 0; i < axes.size(); ++i) {
    for (size_t array = 0; array < kSelectArrays; ++array) {
      part.origin[array] += box[i].start * axes[i].strides[array];
    }
    if (box[i].extent > 1) part.axes.push_back({box[i].extent, axes[i].strides});
    part.count *= box[i].extent;
  }
  if (part.axes.empty()) part.axes.push_back({1, axes.back().strides});
  return part;
}

SelectOffsets Window::offsets_of(int64_t place) const {
  SelectOffsets at = origin;
  for (int i = axes.size() - 1; i >= 0; --i) {
    const int64_t outer = i == 0 ? 0 : place / axes[i].extent;
    const int64_t along = place - outer * axes[i].extent;
    for (size_t array = 0; array < kSelectArrays; ++array)
      at[array] += along * axes[i].strides[array];
    place = outer;
  }
  return at;
}

SliceReader::SliceReader(const SelectViews& views, AxisSet reduced, DType dtype)
    : views_(views),
      conversion_{encoding_of(*views[kX]), {dtype}},
      kept_(whole(views, ~reduced)),
      within_(whole(views, reduced)),
      fetches_(tuning::reach_for(kept_.count * within_.count * size_of(views[kX]->dtype)) !=
               Reach::kAtHand) {}

SelectShape SliceReader::shape(int threads) const {
  const int64_t across = std::abs(kept_.axes.back().strides[kX]);
  const bool in_rows = across == 0 || std::abs(within_.axes.back().strides[kX]) <= across;
  return {within_.count,          kept_.count, size_of(dtype()), has_plain_floats(), in_rows,
          kernels().vector_bytes, threads};
}

void SliceReader::cut(const SelectPlan& plan) {
  bands_ = cut_into(kept_, plan.band, kernels().vector_bytes / plan.key_bytes);
  blocks_ = cut_into(within_, plan.block, kPatchVectors * kernels().vector_bytes / plan.key_bytes);
}

int64_t SliceReader::start_of_block(int64_t index) const {
  const Box box = blocks_.box(index);
  int64_t start = 0;
  for (int i = 0; i < box.size(); ++i) start = start * within_.axes[i].extent + box[i].start;
  return start;
}

ReadBuffers SliceReader::make_buffers(Arena& arena) const {
  const int64_t count = widest_band() * longest_block();
  bool converts = conversion_.from.dtype != dtype();
  for (const SelectArray mask : {kHidden, kWhere}) {
    converts |= views_[mask] != nullptr && !to_flags(*views_[mask]).is_plain();
  }
  return {arena.take<std::byte>(count * size_of(dtype())),
          arena.take<uint8_t>(is_masked() ? count : 0),
          arena.take<uint8_t>(views_[kHidden] != nullptr ? count : 0),
          arena.take<std::byte>(converts ? count * kStagingBytes : 0)};
}

void SliceReader::join_masks(int64_t count, const ReadBuffers& buffers) const {
  if (views_[kHidden] == nullptr) return;
  if (views_[kWhere] == nullptr) std::memset(buffers.flags, 1, count);
  uint8_t* __restrict const flags = buffers.flags;
  const uint8_t* __restrict const hidden = buffers.hidden;
  for (int64_t i = 0; i < count; ++i) flags[i] &= hidden[i] == 0 ? 0xff : 0;
}

Lines SliceReader::read(const Window& lines, const Window& along, bool may_stay,
                        const ReadBuffers& buffers) const {
  const auto start = [&](SelectArray array) {
    return data(array) + lines.origin[array] + along.origin[array];
  };
  const auto pack = [&](SelectArray array, const Conversion& conversion, void* to) {
    AxisList axes = axes_of(lines, along, array);
    make_dense(axes, &Axis::to, size_of(conversion.to.dtype));
    MoveAhead idle;
    stage_block(start(array), bytes_of(to), axes, conversion, buffers.scratch, idle);
  };
  const int64_t bytes = size_of(dtype());
  Lines source{start(kX), lines.axes.back().strides[kX], is_masked() ? buffers.flags : nullptr,
               along.count};
  if (!may_stay || !conversion_.is_plain() || !is_line(lines) || !is_line(along) ||
      along.axes.back().strides[kX] != bytes) {
    pack(kX, conversion_, buffers.elements);
    source.elements = buffers.elements;
    source.stride = along.count * bytes;
  }
  if (views_[kWhere] != nullptr) pack(kWhere, to_flags(view(kWhere)), buffers.flags);
  if (views_[kHidden] != nullptr) pack(kHidden, to_flags(view(kHidden)), buffers.hidden);
  join_masks(lines.count * along.count, buffers);
  return source;
}

Lines SliceReader::rows(const Window& band, const Window& block, const ReadBuffers& buffers) const {
  return read(band, block, block.count >= kLeastKeyRow, buffers);
}

Lines SliceReader::columns(const Window& band, int64_t lanes, const ReadBuffers& buffers) const {
  return read(within_, band, band.count % lanes == 0, buffers);
}

Lines SliceReader::sample(const SelectOffsets& slice, int64_t size, int64_t first, int64_t count,
                          const ReadBuffers& buffers) const {
  const int64_t stretch = length() / size;
  // Calls take(i, the bits of an element).
  const auto gather = [&](SelectArray array, const auto& take) {
    const std::byte* const start = data(array) + slice[array];
    const int64_t stride = within_.axes.back().strides[array];
    with_key(size_of(view(array).dtype), [&](auto bits) {
      for (int64_t i = 0; i < count; ++i) {
        const int64_t place = scattered(first + i, stretch);
        const int64_t at =
            within_.axes.size() == 1 ? place * stride : within_.offsets_of(place)[array];
        std::memcpy(&bits, start + at, sizeof bits);
        take(i, bits);
      }
    });
  };
  const bool is_bool = conversion_.from.dtype == DType::kBool && dtype() != DType::kBool;
  gather(kX, [is_bool, into = buffers.elements](int64_t i, auto bits) {
    if (is_bool) bits = bits != 0;
    std::memcpy(into + i * sizeof bits, &bits, sizeof bits);
  });
  if (conversion_.from.swapped)
    kernels().moves(size_of(dtype()))->swap_bytes(buffers.elements, count);
  for (const SelectArray mask : {kHidden, kWhere}) {
    uint8_t* const into = mask == kWhere ? buffers.flags : buffers.hidden;
    if (views_[mask] != nullptr)
      gather(mask, [into](int64_t i, auto bits) { into[i] = bits != 0; });
  }
  join_masks(count, buffers);
  return {buffers.elements, 0, is_masked() ? buffers.flags : nullptr, 0};
}

void SliceReader::aim_past(int64_t band_index, int64_t block_index, int64_t passes,
                           Lookahead& ahead) const {
  if (!fetches_) return;
  if (++block_index == blocks()) {
    block_index = 0;
    if (++band_index == bands()) return;
  }
  const Window slices = band(band_index);
  const Window steps = block(block_index);
  ahead.aim_at_next(data(kX) + slices.origin[kX] + steps.origin[kX], axes_of(slices, steps, kX),
                    size_of(view(kX).dtype));
  if (ahead.credit != Lookahead::kIdle) ahead.cost *= passes;
}

}  // namespace axfold::cpu
