#include "axfold/scan.h"

#include "api/copy.h"
#include "api/device_copy.h"
#include "api/prepared_reduction.h"
#include "api/result_spec.h"
#include "api/slab_map.h"
#include "api/unwrapped.h"
#include "plan/order.h"
#include "plan/tuning.h"

namespace axfold {
namespace {

using cpu::Carry;

struct Carries {
  const Carry* before;
  Carry* after;
};

void scan_axis(bool skips_nan, const ConstView& x, int axis, const View& out, Carries carries,
               const Context& context) {
  // The 16-bit floats and bool are summed as float64, so that each output is rounded once.
  DType reads = out.dtype == DType::kFloat32 ? DType::kFloat32 : DType::kFloat64;
  if (is_integer(out.dtype)) reads = DType::kInt64;
  const bool rounds_first = is_float(reads) && reads != out.dtype && x.dtype != out.dtype;
  cpu::scan({x, out, axis, way_in(encoding_of(x), reads), way_out(reads, encoding_of(out)),
             rounds_first, skips_nan && is_float(x.dtype), carries.before, carries.after},
            context);
}

// Elements that no one stride leads through are packed a stretch at a time. Each is whole legs.
void scan_flat(bool skips_nan, const ConstView& x, const View& out, Carries carries,
               const Context& context) {
  AxisList axes;
  for (int i = 0; i < x.rank(); ++i) append_merged(axes, {x.shape[i], x.byte_strides[i], 0});
  ConstView line = x;
  line.shape = out.shape;
  line.byte_strides = {axes.empty() ? 0 : axes[0].from};
  if (axes.size() <= 1) return scan_axis(skips_nan, line, 0, out, carries, context);

  const int64_t bytes = size_of(x.dtype);
  const int64_t stretch = round_up(tuning::thresholds.slab_bytes / 4 / bytes, order::kLegSteps);
  const Temporary packed(std::min(stretch, out.shape[0]) * bytes, context);
  make_dense(axes, &Axis::to, bytes);
  line.data = packed.data();
  line.byte_strides = {bytes};
  Carry between[2];
  for (int64_t first = 0, turn = 0; first < out.shape[0]; first += stretch, turn ^= 1) {
    const int64_t end = std::min(first + stretch, out.shape[0]);
    AxisList box;
    for_each_box(axes, first, end, {0, -first * bytes}, box, [&](Offsets at) {
      DeviceCopy(box, {{x.dtype}, {x.dtype}}, context)
          .run(bytes_of(x.data) + at.from, packed.data() + at.to, context);
    });
    line.shape = {end - first};
    scan_axis(skips_nan, line, 0, part_of(out, {{first, end - first}}),
              {first == 0 ? carries.before : &between[turn ^ 1],
               end == out.shape[0] ? carries.after : &between[turn]},
              context);
  }
}

template <class Void>
BasicView<Void> flipped(BasicView<Void> view, int axis) {
  view.data = bytes_of(view.data) + (view.shape[axis] - 1) * view.byte_strides[axis];
  view.byte_strides[axis] *= -1;
  return view;
}

}  // namespace

void scan(bool skips_nan, const ConstView& x, std::optional<int64_t> axis, const View& out,
          const Carry* before, Carry* after, const Context& context) {
  const std::string_view operation = skips_nan ? "nancumsum" : "cumsum";
  check_on_cpu(operation, context);
  check_writable(operation, "out", out);
  const ScanSpec spec = scan_spec(operation, x, axis, out.dtype);
  check_shape(operation, "out", out.shape, spec.shape);
  check_placed(operation, "x", x, context);
  check_placed(operation, "out", out, context);
  if (element_count(x.shape) == 0) return;

  write_apart(out, may_overlap(x, out), context, [&](const View& target) {
    spec.axis ? scan_axis(skips_nan, x, *spec.axis, target, {before, after}, context)
              : scan_flat(skips_nan, x, target, {before, after}, context);
  });
}

void cumsum(const ConstView& x, std::optional<int64_t> axis, const View& out,
            const Context& context) {
  scan(false, x, axis, out, nullptr, nullptr, context);
}

void nancumsum(const ConstView& x, std::optional<int64_t> axis, const View& out,
               const Context& context) {
  scan(true, x, axis, out, nullptr, nullptr, context);
}

void cumsum_backward(const ConstView& dy, int64_t axis, const View& dx, const Context& context) {
  constexpr std::string_view kOperation = "cumsum_backward";
  check_on_cpu(kOperation, context);
  check_layout(kOperation, "dy", dy);
  check_writable(kOperation, "dx", dx);
  check_shape(kOperation, "dx", dx.shape, dy.shape);
  if (!is_float(dx.dtype)) {
    fail<DTypeError>(kOperation, ": dx has dtype ", dx.dtype, "; expected a float type");
  }
  const int along = resolve_axis(kOperation, axis, dy.shape);
  check_placed(kOperation, "dy", dy, context);
  check_placed(kOperation, "dx", dx, context);
  if (element_count(dy.shape) > 0) cumsum(flipped(dy, along), along, flipped(dx, along), context);
}

void nancumsum_backward(const ConstView& x, const ConstView& dy, int64_t axis, const View& dx,
                        const Context& context) {
  constexpr std::string_view kOperation = "nancumsum_backward";
  check_on_cpu(kOperation, context);
  check_layout(kOperation, "x", x);
  check_shape(kOperation, "x", x.shape, dy.shape);
  check_dtype(kOperation, "x", x.dtype, dx.dtype);
  check_placed(kOperation, "x", x, context);
  check_writable(kOperation, "dx", dx);
  if (may_overlap(x, dx)) {
    const Temporary aside(element_count(x.shape) * size_of(x.dtype), context);
    const View held(aside.data(), x.dtype, x.shape);
    copy(x, held, context);
    return nancumsum_backward(held, dy, axis, dx, context);
  }
  cumsum_backward(dy, axis, dx, context);
  if (element_count(x.shape) == 0) return;
  const ConstView so_far = dx;
  apply_derivative(row_of(Reduction::kNanSum).gradient.derivative, working_dtype(dx.dtype, 1), {},
                   {&x, nullptr, &so_far}, dx, context);
}

}  // namespace axfold
