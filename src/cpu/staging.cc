#include "cpu/staging.h"

#include <algorithm>
#include <cstring>

#include "cpu/dispatch.h"
#include "cpu/move.h"
#include "plan/copy_plan.h"

namespace axfold::cpu {
namespace {

// A pair with no kernel of its own goes through float64 or int64, a piece at a time.
void convert_run(const std::byte* from, std::byte* to, int64_t count, DType source, DType target) {
  if (const ConvertKernel direct = kernels().converter(source, target)) {
    return direct(from, to, count);
  }
  const bool as_float = source != DType::kFloat64 && (is_float(source) || is_float(target));
  const DType hub = as_float ? DType::kFloat64 : DType::kInt64;
  constexpr int64_t kPiece = 512;
  alignas(64) std::byte piece[kPiece * 8];
  for (int64_t done = 0; done < count; done += kPiece) {
    const int64_t size = std::min(kPiece, count - done);
    kernels().converter(source, hub)(from + done * size_of(source), piece, size);
    convert_run(piece, to + done * size_of(target), size, hub, target);
  }
}

}  // namespace

void stage_block(const std::byte* from, std::byte* to, AxisList& axes, const Conversion& conversion,
                 std::byte* scratch, MoveAhead& ahead) {
  const auto [source, target, scale] = conversion;
  const int64_t from_bytes = size_of(source.dtype);
  const int64_t to_bytes = size_of(target.dtype);
  if (conversion.is_plain()) return move_block(from, to, axes, from_bytes, ahead);

  Offsets origin;
  simplify_by_destination(axes, origin);
  from += origin.from;
  to += origin.to;
  const int64_t count = volume_of(axes);
  const bool scatters = !is_dense(axes, &Axis::to, to_bytes);
  std::byte* const converted = scatters ? scratch + count * 8 : to;

  const bool retypes = source.dtype != target.dtype;
  if (!retypes || source.swapped || !is_dense(axes, &Axis::from, from_bytes)) {
    std::byte* const packed = retypes ? scratch : converted;
    AxisList gather = axes;
    make_dense(gather, &Axis::to, from_bytes);
    move_block(from, packed, gather, from_bytes, ahead);
    if (source.swapped) kernels().moves(from_bytes)->swap_bytes(packed, count);
    from = packed;
  }
  if (retypes) convert_run(from, converted, count, source.dtype, target.dtype);
  if (scale != 1) kernels().scale(reinterpret_cast<double*>(converted), count, scale);
  if (target.swapped) kernels().moves(to_bytes)->swap_bytes(converted, count);
  if (scatters) {
    make_dense(axes, &Axis::from, to_bytes);
    move_block(converted, to, axes, to_bytes, ahead);
  }
}

}  // namespace axfold::cpu
