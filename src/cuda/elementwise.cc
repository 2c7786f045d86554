// Launches the backward pass, arithmetic and the equalization scales.
#include "cuda/launch.h"
#include "family_names.h"
#include "plan/shared_axes.h"
#include "tensor/layout.h"

namespace axfold::cuda {
namespace {

constexpr int kArrays = kOperands + 1;  // the output is the last

constexpr int kMostSteps = 32;  // by which finding the place and the fixed operands cost little
constexpr int kLanes = 8;       // whose packed runs fill a few sectors

using Shared = SharedAxis<kArrays>;

// One of the kernel's rules, and how it reads.
struct Rule {
  Kernel<ElementwiseJob> kernel;
  int number;
  DType working;
  int streamed;
  bool rounds_x;  // as on a CPU, an x of another dtype is taken as the float output's first
};

void run(const Rule& rule, const reducers::DerivativeOptions& options, const Operands& operands,
         const View& out, Stream stream) {
  const ConstView written = out;
  std::array<const ConstView*, kArrays> arrays{};
  std::ranges::copy(operands, arrays.begin());
  arrays.back() = &written;
  PerAxis<Shared> axes = shared_axes(arrays);
  const auto can_step_along = [&](const Shared& axis) {
    for (int a = 1; a < kOperands; ++a) {
      if (a != rule.streamed && axis.strides[a] != 0) return false;
    }
    return true;
  };
  // A row of a few elements is better the steps of a thread than its runs.
  if (axes.size() > 1 && axes.back().extent < 2 * kRun && can_step_along(axes.back()) &&
      axes[axes.size() - 2].extent > axes.back().extent) {
    std::swap(axes.back(), axes[axes.size() - 2]);
  }
  const Shared inner = axes.back();

  ElementwiseJob job{};
  job.out = bytes_of(out.data);
  job.rule = rule.number;
  job.options = options;
  for (int a = 0; a < kArrays; ++a) {
    if (arrays[a] == nullptr) continue;
    if (a < kOperands) job.in[a] = bytes_of(arrays[a]->data);
    Alignment starts(arrays[a]->data);
    for (int i = 0; i < axes.size() - 1; ++i) starts.add(axes[i].strides[a]);
    Format& format = job.formats[a];
    format = format_of(encoding_of(*arrays[a]), starts, inner.strides[a], kRun);
    if (a == 0 && rule.rounds_x && is_float(out.dtype)) format.through = out.dtype;
    if (format.through != format.dtype || !is_usual(format.dtype, rule.working)) {
      format.access = Access::kBytewise;
    }
  }

  // A run is a pack if the output allows. If not, its elements lie far apart, so that those of
  // neighbouring threads are neighbours.
  const int64_t runs = ceil_div(inner.extent, kRun);
  const bool packs = job.formats[kOperands].access == Access::kPacked && inner.extent % kRun == 0;
  axes.back().extent = runs;
  for (int a = 0; a < kArrays; ++a) {
    job.strides[a] = inner.strides[a] * (packs ? 1 : runs);
    axes.back().strides[a] *= packs ? kRun : 1;
    if (!packs && job.formats[a].access == Access::kPacked) job.formats[a].access = Access::kScalar;
  }

  // Of two axes that will do, the better is that along which the streamed operand is fixed too.
  const auto merit = [&](int depth) {
    if (depth >= axes.size()) return int64_t{0};
    const Shared& axis = axes[axes.size() - 1 - depth];
    if (!can_step_along(axis)) return int64_t{0};
    const int64_t steps =
        std::min<int64_t>(ceil_div(axis.extent, depth == 0 ? kLanes : 1), kMostSteps);
    return steps * (axis.strides[rule.streamed] == 0 ? 4 : 1);
  };
  const int depth = merit(1) > merit(0) ? 1 : 0;
  job.runs = sweep_of(axes, depth, merit(depth) > 0 ? kMostSteps : 1, kLanes);
  job.run_size = static_cast<int>(inner.extent / runs);
  const int64_t long_runs = inner.extent % runs;
  job.long_steps =
      depth == 0 ? steps_below(long_runs, job.runs.part) : Cutoff{long_runs, kMostSteps, 0};
  launch(rule.kernel, job, {job.runs.blocks(), kSweepBlock}, stream);
}

}  // namespace

void differentiate(std::string_view derivative, DType working,
                   const reducers::DerivativeOptions& options, const Operands& operands,
                   const View& dx, const Context& context) {
  const auto [kernel, rule] = reducers::WithFamilies<Search>::derivative(derivative, working);
  run({kernel, rule, working, kStreamedOfDerivative, true}, options, operands, dx, context.stream);
}

void apply_formula(int number, DType working, const Operands& operands, const View& out,
                   const Context& context) {
  run({formula_kernel(working), number, working, kStreamedOfFormula, false}, {}, operands, out,
      context.stream);
}

Memory constant(uint64_t bits, const Context& context) {
  Memory memory = allocate(sizeof bits, context);
  launch(constant_kernel(), ConstantJob{reinterpret_cast<uint64_t*>(memory.get()), bits},
         {1, kWarp}, context.stream);
  return memory;
}

void scale_peaks(double* peaks, int64_t weights, int64_t channels, double alpha,
                 const Context& context) {
  launch(scale_kernel(), ScaleJob{peaks, weights, channels, alpha}, {ceil_div(channels, kBlock)},
         context.stream);
}

}  // namespace axfold::cuda
