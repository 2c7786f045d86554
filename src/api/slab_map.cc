#include "api/slab_map.h"

#include "api/prepared_reduction.h"
#include "cpu/dispatch.h"
#include "cpu/gradient.h"
#include "plan/tuning.h"

namespace axfold {

DType working_dtype(DType dtype, int64_t count) {
  if (!is_float(dtype)) return DType::kInt64;
  return size_of(dtype) == 8 || count >= INT32_MAX ? DType::kFloat64 : DType::kFloat32;
}

reducers::DerivativeOptions derivative_options(const Row& row, int64_t count,
                                               const BackwardOptions& options) {
  const double correction = row.typing == Typing::kVariance ? options.correction : 0;
  return {std::max(static_cast<double>(count) - correction, 0.0), correction,
          options.zero_threshold, options.zero_norm == ZeroNorm::kPassThrough};
}

Facts find_facts(std::string_view operation, const Recipe& recipe, const ConstView& slab,
                 AxisSet reduced, const Selection* selection, double correction, std::byte* place,
                 int64_t bytes, const Context& context) {
  Facts facts;
  if (recipe.reducer.empty()) return facts;
  const View out(place, recipe.result, shape_after(slab.shape, reduced, false));
  const PreparedReduction finder(operation, recipe, slab, reduced, out, correction, context,
                                 selection);
  finder.run(slab.data, {place, place + bytes}, context);
  for (int i = 0; i < finder.results(); ++i) {
    facts.views[i] =
        spread(place + i * bytes, recipe.result, out.byte_strides, slab.shape, reduced);
  }
  return facts;
}

void apply_derivative(std::string_view derivative, DType working,
                      const reducers::DerivativeOptions& options, const Operands& operands,
                      const View& out, const Context& context) {
  if (is_gpu(context))
    return cuda::differentiate(derivative, working, options, operands, out, context);
  cpu::differentiate(cpu::kernels().derivative(derivative, working), working, options, operands,
                     out, {}, context);
}

void SlabMap::for_each(const Job& job, const ConstView& x, const Context& context,
                       const std::function<void(SlabMap&, const Box&)>& work) {
  using tuning::thresholds;
  const int64_t count = slice_length(x.shape, job.reduced);
  int64_t outputs = std::max<int64_t>(thresholds.own_slab_bytes / size_of(job.working) / count, 1);
  // Columns must be read in long runs.
  int64_t least_step = INT64_MAX;
  for (int i = 0; i < x.rank(); ++i) {
    if (job.reduced[i] && x.shape[i] > 1)
      least_step = std::min(least_step, std::abs(x.byte_strides[i]));
  }
  outputs = std::max(outputs, std::min(least_step, thresholds.column_run_bytes) / size_of(x.dtype));
  const Partition slabs =
      cut_slabs(x, job.reduced, is_gpu(context) ? tuning::kGpuSlabOutputs : outputs);
  for_each_slab(slabs, 16 * thresholds.own_slab_bytes, context,
                [&](const Box& box, const Context& own) {
                  SlabMap map(job, slabs.volume() / count, own);
                  work(map, box);
                });
}

SlabMap::SlabMap(const Job& job, int64_t outputs, const Context& context)
    : job_(job),
      context_(context),
      result_bytes_(round_up(outputs * size_of(job.working), kCacheLine)),
      held_(4 * result_bytes_, context) {}

Facts SlabMap::find(std::string_view reducer, const ConstView& x, const Selection* selection,
                    StandIn stand_in, std::optional<DType> reads) {
  const Recipe recipe{.reducer = reducer,
                      .reads = reads.value_or(job_.working),
                      .result = job_.working,
                      .stand_in = stand_in};
  return find_facts(job_.operation, recipe, x, job_.reduced, selection, job_.options.correction,
                    held_.data() + 2 * found_++ * result_bytes_, result_bytes_, context_);
}

void SlabMap::leave_out(const Selection& selection, const View& out) const {
  const ConstView so_far = out;
  if (selection.where) apply("leave_out", {&so_far, nullptr, &*selection.where}, out);
}

}  // namespace axfold
