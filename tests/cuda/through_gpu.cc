// The public functions as the CPU's tests call them, on host arrays, but run on the GPU.
#include <algorithm>
#include <vector>

#include "axfold/axfold.h"
#include "cuda/device.h"
#include "new_stream.h"
#include "reducers/table.h"
#include "tensor/layout.h"

namespace axfold {
namespace {

const Context kGpu = test::on_new_stream();

void for_each_array(auto& options, const auto& visit) {
  if (options.where) visit(*options.where);
  if constexpr (requires { options.weights; }) {
    if (options.weights) visit(*options.weights);
  }
  if constexpr (requires { options.dweights; }) {
    if (options.dweights) visit(*options.dweights);
  }
}

std::vector<ConstView> with_those_of(const auto& options, std::vector<ConstView> views) {
  for_each_array(options, [&](const ConstView& view) { views.push_back(view); });
  return views;
}

// Copies of some arrays on the device, which overlap and are aligned as the originals are. Nothing
// follows the last element of each, so a read beyond it is caught.
class Mirror {
 public:
  explicit Mirror(std::vector<ConstView> views) {
    std::erase_if(views, [](const ConstView& view) { return !has_data(view); });
    std::ranges::sort(views, {}, begin_of);
    for (const ConstView& view : views) {
      const std::byte* const end = bytes_of(view.data) + footprint_of(view).end;
      if (regions_.empty() || begin_of(view) >= regions_.back().end) {
        regions_.push_back({begin_of(view), end});
      }
      regions_.back().end = std::max(regions_.back().end, end);
    }
    for (Region& region : regions_) {
      const int64_t lead = reinterpret_cast<uintptr_t>(region.begin) % 16;
      region.memory = cuda::allocate(lead + (region.end - region.begin), kGpu.stream);
      region.copy = region.memory.get() + lead;
      cuda::transfer(region.copy, region.begin, region.end - region.begin, kGpu.stream);
    }
  }

  template <class Void>
  BasicView<Void> operator()(BasicView<Void> view) const {
    for (const Region& region : regions_) {
      const std::byte* const data = bytes_of(view.data);
      if (!has_data(view) || data < region.begin || data >= region.end) continue;
      view.data = region.copy + (data - region.begin);
      break;
    }
    return view;
  }

  // Options with their arrays on the device.
  template <class Options>
  Options of(Options options) const {
    for_each_array(options, [&](auto& view) { view = (*this)(view); });
    return options;
  }

  void fetch(const View& view) const {
    if (!has_data(view)) return;
    const auto [begin, end] = footprint_of(view);
    cuda::transfer(bytes_of(view.data) + begin, bytes_of((*this)(view).data) + begin, end - begin,
                   kGpu.stream);
  }

 private:
  struct Region {
    const std::byte* begin;
    const std::byte* end;
    cuda::Memory memory = {};
    std::byte* copy = nullptr;
  };

  static bool has_data(const ConstView& view) {
    return view.data != nullptr && element_count(view.shape) > 0;
  }
  static const std::byte* begin_of(const ConstView& view) {
    return bytes_of(view.data) + footprint_of(view).begin;
  }

  std::vector<Region> regions_;
};

// Where the CPU refuses a slice of nothing but NaN, a GPU gives -1.
void refuse_like_the_cpu(const View& indices) {
  int64_t least = 0;
  const View result(&least, {});
  const Mirror mirror({result});
  if (element_count(indices.shape) > 0) {
    reduce(Reduction::kMin, indices, Axes::all(), mirror(result), {}, kGpu);
  }
  mirror.fetch(result);
  if (least == -1) throw ValueError("a slice holds only NaN");
}

}  // namespace

void gpu_reduce(Reduction reduction, const ConstView& x, const Axes& axes, const View& out,
                const ReduceOptions& options, const Context& /*context*/) {
  const Mirror mirror(with_those_of(options, {x, out}));
  reduce(reduction, mirror(x), axes, mirror(out), mirror.of(options), kGpu);
  if (row_of(reduction).typing == Typing::kIndex) refuse_like_the_cpu(mirror(out));
  mirror.fetch(out);
}

void gpu_reduce(Reduction reduction, const ConstView& x, const Axes& axes,
                const std::pair<View, View>& outs, const ReduceOptions& options,
                const Context& /*context*/) {
  const Mirror mirror(with_those_of(options, {x, outs.first, outs.second}));
  reduce(reduction, mirror(x), axes, {mirror(outs.first), mirror(outs.second)}, mirror.of(options),
         kGpu);
  mirror.fetch(outs.first);
  mirror.fetch(outs.second);
}

void gpu_reduce_backward(Reduction reduction, const ConstView& x, const Axes& axes,
                         const ConstView& y, const ConstView& dy, const View& dx,
                         const BackwardOptions& options, const Context& /*context*/) {
  const Mirror mirror(with_those_of(options, {x, y, dy, dx}));
  reduce_backward(reduction, mirror(x), axes, mirror(y), mirror(dy), mirror(dx), mirror.of(options),
                  kGpu);
  mirror.fetch(dx);
  if (options.dweights) mirror.fetch(*options.dweights);
}

#define AXFOLD_THROUGH_GPU(name)                                                        \
  void gpu_##name(const ConstView& x, const Axes& axes, const View& out,                \
                  const SoftmaxOptions& options, const Context& /*context*/) {          \
    const Mirror mirror(with_those_of(options, {x, out}));                              \
    name(mirror(x), axes, mirror(out), mirror.of(options), kGpu);                       \
    mirror.fetch(out);                                                                  \
  }                                                                                     \
  void gpu_##name##_backward(const ConstView& x, const Axes& axes, const ConstView& dy, \
                             const View& dx, const SoftmaxOptions& options,             \
                             const Context& /*context*/) {                              \
    const Mirror mirror(with_those_of(options, {x, dy, dx}));                           \
    name##_backward(mirror(x), axes, mirror(dy), mirror(dx), mirror.of(options), kGpu); \
    mirror.fetch(dx);                                                                   \
  }
AXFOLD_THROUGH_GPU(softmax)
AXFOLD_THROUGH_GPU(log_softmax)

void gpu_transpose(const ConstView& x, const Dims& permutation, const View& out,
                   const Context& /*context*/) {
  const Mirror mirror({x, out});
  transpose(mirror(x), permutation, mirror(out), kGpu);
  mirror.fetch(out);
}

void gpu_equalization_scale(const ConstView& x, std::span<const ConstView> weights, const View& out,
                            double alpha, const Context& /*context*/) {
  std::vector<ConstView> views(weights.begin(), weights.end());
  views.insert(views.end(), {x, out});
  const Mirror mirror(views);
  for (ConstView& view : views) view = mirror(view);
  equalization_scale(mirror(x), std::span(views).first(weights.size()), mirror(out), alpha, kGpu);
  mirror.fetch(out);
}

}  // namespace axfold
