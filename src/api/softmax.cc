#include "axfold/softmax.h"

#include "api/copy.h"
#include "api/result_spec.h"
#include "api/slab_map.h"
#include "cpu/softmax.h"

namespace axfold {
namespace {

using cpu::SoftmaxForm;

struct Form {
  SoftmaxForm form;
  std::string_view operation;
  std::string_view facts;  // these two are names in a family's list
  std::string_view map;
};
constexpr Form kPlain{SoftmaxForm::kPlain, "softmax", "softmax_facts", "softmax"};
constexpr Form kLog{SoftmaxForm::kLog, "log_softmax", "log_softmax_facts", "log_softmax"};
constexpr Form kGradient{SoftmaxForm::kGradient, "softmax_backward", "softmax_facts",
                         "softmax_gradient"};
constexpr Form kLogGradient{SoftmaxForm::kLogGradient, "log_softmax_backward", "softmax_facts",
                            "log_softmax_gradient"};

// For a GPU, and for slices of any length. Each exponential is taken twice or more.
void fold_and_map(const Form& form, const cpu::Softmax& job, const Context& context) {
  Selection whole;
  if (job.where != nullptr) whole.where = *job.where;
  const DType working = working_dtype(job.out.dtype, 1);
  SlabMap::for_each(
      {form.operation, job.reduced, working, {}}, job.x, context,
      [&](SlabMap& map, const Box& box) {
        const Selection selection = whole.part(box);
        const Selection* const mask = selection.where ? &selection : nullptr;
        const ConstView x = part_of(job.x, box);
        const View out = part_of(job.out, box);
        const ConstView written = out;
        const Facts facts = map.find(form.facts, x, mask, StandIn::kLowest, out.dtype);
        const ConstView dy = job.dy != nullptr ? part_of(*job.dy, box) : x;
        Operands operands = {&x, nullptr, job.dy != nullptr ? &dy : nullptr, facts[0], facts[1]};
        Facts total;
        if (form.form == SoftmaxForm::kGradient) {  // out has room for its terms
          map.apply("softmax_times_dy", operands, out);
          total = map.find("sum", written, mask, StandIn::kZero);
        } else if (form.form == SoftmaxForm::kLogGradient) {
          total = map.find("sum", dy, mask, StandIn::kZero);
        }
        operands[kThird] = total[0];
        map.apply(form.map, operands, out);
        if (form.form != SoftmaxForm::kLog) return map.leave_out(selection, out);
        if (selection.where)
          map.apply("leave_out_of_log", {&written, nullptr, &*selection.where}, out);
      });
}

void run(const Form& form, const ConstView& x, const Axes& axes, const ConstView* dy,
         const View& out, const SoftmaxOptions& options, const Context& context) {
  const std::string_view operation = form.operation;
  const std::string_view name = dy != nullptr ? "dx" : "out";
  const AxisSet reduced = softmax_spec(operation, x, axes, out.dtype, options.where).reduced;
  check_writable(operation, name, out);
  check_shape(operation, name, out.shape, x.shape);
  std::optional<ConstView> where;
  if (options.where) where = broadcast_to(*options.where, x.shape);
  if (dy != nullptr) {
    check_layout(operation, "dy", *dy);
    check_shape(operation, "dy", dy->shape, x.shape);
    check_dtype(operation, "dy", dy->dtype, out.dtype);
    check_placed(operation, "dy", *dy, context);
  }
  check_placed(operation, "x", x, context);
  check_placed(operation, name, out, context);
  if (where) check_placed(operation, "where", *where, context);
  if (element_count(x.shape) == 0) return;

  const bool overlaps = may_overlap(x, out) || (where && may_overlap(*where, out)) ||
                        (dy != nullptr && may_overlap(*dy, out));
  write_apart(out, overlaps, context, [&](const View& target) {
    const cpu::Softmax job{form.form, x, dy, where ? &*where : nullptr, target, reduced};
    if (is_gpu(context) || !cpu::softmax_in_cache(job, context)) fold_and_map(form, job, context);
  });
}

}  // namespace

void softmax(const ConstView& x, const Axes& axes, const View& out, const SoftmaxOptions& options,
             const Context& context) {
  run(kPlain, x, axes, nullptr, out, options, context);
}

void log_softmax(const ConstView& x, const Axes& axes, const View& out,
                 const SoftmaxOptions& options, const Context& context) {
  run(kLog, x, axes, nullptr, out, options, context);
}

void softmax_backward(const ConstView& x, const Axes& axes, const ConstView& dy, const View& dx,
                      const SoftmaxOptions& options, const Context& context) {
  run(kGradient, x, axes, &dy, dx, options, context);
}

void log_softmax_backward(const ConstView& x, const Axes& axes, const ConstView& dy, const View& dx,
                          const SoftmaxOptions& options, const Context& context) {
  run(kLogGradient, x, axes, &dy, dx, options, context);
}

}  // namespace axfold
