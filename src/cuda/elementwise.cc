// Launches the backward pass, arithmetic and the equalization scales.
#include "cuda/launch.h"
#include "family_names.h"
#include "plan/shared_axes.h"
#include "tensor/layout.h"

namespace axfold::cuda {
namespace {

constexpr int kArrays = kOperands + 1;  // the output is the last

void run(Kernel<ElementwiseJob> kernel, int rule, const reducers::DerivativeOptions& options,
         const Operands& operands, bool rounds_x, const View& out, Stream stream) {
  const ConstView written = out;
  std::array<const ConstView*, kArrays> arrays{};
  std::ranges::copy(operands, arrays.begin());
  arrays.back() = &written;
  PerAxis<SharedAxis<kArrays>> outer = shared_axes(arrays);
  SharedAxis<kArrays> inner = outer.back();
  outer.pop_back();

  ElementwiseJob job{};
  job.out = bytes_of(out.data);
  job.inner_extent = inner.extent;
  job.inner_strides = inner.strides;
  job.rule = rule;
  job.options = options;
  for (int a = 0; a < kArrays; ++a) {
    if (arrays[a] == nullptr) continue;
    if (a < kOperands) job.in[a] = bytes_of(arrays[a]->data);
    Alignment starts(arrays[a]->data);
    for (const SharedAxis<kArrays>& axis : outer) starts.add(axis.strides[a]);
    job.formats[a] = format_of(encoding_of(*arrays[a]), starts, inner.strides[a], kRun);
  }
  // As on a CPU, an x of another dtype is taken as the float output's first.
  if (rounds_x && operands[0] != nullptr && operands[0]->dtype != out.dtype &&
      is_float(out.dtype)) {
    job.formats[0].through = out.dtype;
    job.formats[0].access = Access::kBytewise;
  }

  for (int64_t& stride : inner.strides) stride *= kRun;
  job.runs = job.walk.start(ceil_div(inner.extent, kRun), inner.strides);
  for (int i = outer.size() - 1; i >= 0; --i) {
    job.walk.extend(job.runs, outer[i].extent, outer[i].strides);
  }
  launch(kernel, job, {ceil_div(job.runs.volume, kBlock)}, stream);
}

}  // namespace

void differentiate(std::string_view derivative, DType working,
                   const reducers::DerivativeOptions& options, const Operands& operands,
                   const View& dx, const Context& context) {
  const auto [kernel, rule] = reducers::WithFamilies<Search>::derivative(derivative, working);
  run(kernel, rule, options, operands, true, dx, context.stream);
}

void apply_formula(int number, DType working, const Operands& operands, const View& out,
                   const Context& context) {
  run(formula_kernel(working), number, {}, operands, false, out, context.stream);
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
