// The kernel takes lines of at least a vector, along which the input is dense, and the mask's bytes
// are dense or constant. It reads both where they lie if it can. Whichever has no such lines is
// packed first.
#include "cpu/blending.h"

#include <algorithm>

#include "cpu/dispatch.h"

namespace axfold::cpu {
namespace {

// from: the input; to: the mask. Packed axes always continue, so the output need not be asked.
AxisList joined(const AxisList& axes, const AxisList& flag_axes) {
  AxisList both;
  for (int i = 0; i < axes.size(); ++i) {
    append_merged(both, {axes[i].extent, axes[i].from, flag_axes[i].from});
  }
  if (both.empty()) both.push_back(kUnitAxis);
  return both;
}

// Stages the source of `axes` in C order, and leaves them as they then lie.
void pack(const std::byte*& from, std::byte* to, AxisList& axes, const Conversion& conversion,
          std::byte* scratch, MoveAhead& ahead) {
  AxisList move = axes;
  make_dense(move, &Axis::to, size_of(conversion.to.dtype));
  if (from != to) stage_block(from, to, move, conversion, scratch, ahead);
  make_dense(axes, &Axis::from, size_of(conversion.to.dtype));
  from = to;
}

}  // namespace

void blend_block(const std::byte* from, std::byte* to, const AxisList& given_axes,
                 const Conversion& conversion, const Blending& mask, std::byte* flag_scratch,
                 std::byte* scratch, MoveAhead& ahead) {
  const int64_t bytes = size_of(conversion.to.dtype);
  const int64_t lanes = kernels().vector_bytes / bytes;
  AxisList axes = given_axes;
  AxisList flag_axes = mask.flag_axes;
  const std::byte* flags = mask.flags;
  MoveAhead idle;

  const Axis run = joined(axes, axes).back();
  const bool reads_in_place = conversion.is_plain() && run.from == bytes && run.extent >= lanes;
  if (!reads_in_place) pack(from, to, axes, conversion, scratch, ahead);
  const Axis line = joined(axes, flag_axes).back();
  if (size_of(mask.flag_encoding.dtype) > 1 || line.extent < lanes ||
      (line.to & ~int64_t{1}) != 0) {
    pack(flags, flag_scratch, flag_axes,
         {mask.flag_encoding,
          size_of(mask.flag_encoding.dtype) > 1 ? Encoding{DType::kBool} : mask.flag_encoding},
         scratch, idle);
  }

  AxisList outer = joined(axes, flag_axes);
  const Axis along = take_innermost(outer);
  const Axis lines = take_innermost(outer);
  Blend blend{.from = from,
              .flags = flags,
              .to = to,
              .from_stride = lines.from,
              .flag_stride = lines.to,
              .to_stride = along.extent * bytes,
              .lines = lines.extent,
              .width = std::max(along.extent, lanes),
              .flags_vary = along.to != 0,
              .keeps_zeros = mask.keeps_zeros,
              .stand_in = mask.stand_in,
              .to_mark = mask.to_mark,
              .one = mask.one,
              .reserves_stand_in = mask.reserves_stand_in};
  for_each_position(outer, [&](Offsets at) {
    blend.from = from + at.from;
    blend.flags = flags + at.to;
    kernels().blend(blend, bytes, (reads_in_place ? ahead : idle).source);
    blend.to += lines.extent * blend.to_stride;
  });
}

}  // namespace axfold::cpu
