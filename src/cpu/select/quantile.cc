#include "cpu/select/quantile.h"

namespace axfold::cpu {

void find_quantiles(const Quantiles& job, const Context& context) {
  SliceReader reader(job.views, job.reduced, job.views[kX]->dtype);
  const SelectShape shape = reader.shape(threads_of(context));
  SelectPlan plan = plan_quantiles(shape, job.levels.size());
  reader.cut(plan);
  const QuantileCall call{job, reader, plan, shape.budget_bytes(), context};
  switch (plan.method) {
    case SelectMethod::kPartition:
      return by_partition(call);
    case SelectMethod::kBrackets:
      for (const SelectOffsets& slice : by_brackets(call)) {
        plan = plan_histogram(shape);
        reader.cut(plan);
        by_histogram(call, slice);
      }
      return;
    case SelectMethod::kHistogram:
      for (int64_t i = 0; i < reader.bands(); ++i) by_histogram(call, reader.band(i).origin);
      return;
    default:
      return by_lanes(call);
  }
}

}  // namespace axfold::cpu
