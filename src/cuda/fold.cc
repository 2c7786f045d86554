// Plans and launches reductions.
#include "cuda/order.h"
#include "family_names.h"
#include "tensor/layout.h"
#include "tensor/text.h"

namespace axfold::cuda {
namespace {

constexpr int64_t kScratchAlignment = 256;

FoldKernels kernels_named(std::string_view name, DType reads) {
  const FoldKernels found = reducers::WithFamilies<Search>::reducer(name, reads);
  if (found.any == nullptr) fail<Error>("axfold: no family lists '", name, "' for ", reads);
  return found;
}

Team team_of(int strands, int64_t outputs, bool strands_adjacent) {
  const int64_t least = std::max(kWarp / strands, 1);
  const int64_t across = std::clamp<int64_t>(ceil_power_of_two(outputs), least, kBlock / strands);
  return {strands, static_cast<int>(across), strands_adjacent};
}

CompanionJob companion_job(const Companions& companions, DType reads, int64_t count) {
  CompanionJob job{};
  job.is_on = true;
  job.has_initial = companions.initial.has_value();
  job.count = count;
  job.stand_in = companions.stand_in;
  job.one = companions.one;
  job.initial = companions.initial ? companions.initial->value : 0;
  AxisList places;
  const auto take_in = [&](const std::optional<Companion>& array, int64_t Axis::*side,
                           const std::byte*& data, Format& format) {
    if (!array) return;
    data = array->data;
    format = format_of(array->encoding, Alignment(data).add(array->axes, &Axis::from));
    for (int i = 0; i < array->axes.size(); ++i) {
      if (i == places.size()) places.push_back({array->axes[i].extent, 0, 0});
      places[i].*side = array->axes[i].from;
    }
  };
  take_in(companions.where, &Axis::from, job.where, job.where_format);
  take_in(companions.weights, &Axis::to, job.weights, job.weight_format);
  job.weight_format.through = reads;
  merge_neighbours(places);
  job.places = add_span(job.walk, places);
  return job;
}

class Fold final : public Task {
 public:
  Fold(std::string_view reducer, DType reads, const Slices& slices, const Conversion& ends,
       double correction, const Companions* companions)
      : kernels_(kernels_named(reducer, reads)),
        reads_(reads),
        ends_(ends),
        slices_(slices),
        correction_(correction),
        inner_(take_innermost(slices_.reduced)) {
    const int64_t groups = volume_of(slices_.reduced) * ceil_div(inner_.extent, kGroup);
    order_ = order_of(slices.count == 0 ? 0 : groups, inner_.from / size_of(ends.from.dtype));
    strands_adjacent_ =
        slices.kept.empty() || depth_in_source(slices.kept.back()) >= depth_in_source(inner_);
    if (inner_.to < 0) reverse(inner_, slices_.reduced_origin);  // indices must rise in a group
    if (companions != nullptr) companions_ = companion_job(*companions, reads, slices.count);
    if (kernels_.weighed) companions_.stand_in = 0;
  }

  void run(const std::byte* in, Results out, const Context& context) const override {
    Memory borrowed;
    FoldJob job = job_for(in, out);
    job.partials = scratch(context, borrowed);
    run_passes(job, context.stream);
    // Blocks whose results can be trusted, as nearly all can, end at once.
    job.rescues = kernels_.rescues && ends_.from.dtype == DType::kFloat64 && slices_.count > 0;
    if (job.rescues) run_passes(job, context.stream);
  }

  int results() const override { return kernels_.results; }

  int64_t scratch_bytes() const override {
    return order_.chunks > 1 ? partial_bytes() + kScratchAlignment : 0;
  }

  std::string describe() const override {
    return text(slices_.outputs, strands_adjacent_ ? " rows of " : " columns of ", slices_.count,
                " on a GPU, in ", order_.chunks, " chunks of ", order_.strands, " strands");
  }

 private:
  int64_t partial_bytes() const { return order_.chunks * slices_.outputs * kernels_.state_bytes; }

  std::byte* scratch(const Context& context, Memory& borrowed) const {
    if (order_.chunks == 1) return nullptr;
    if (context.scratch.empty()) {
      borrowed = allocate(partial_bytes(), context);
      return borrowed.get();
    }
    if (static_cast<int64_t>(context.scratch.size()) < scratch_bytes()) {
      fail("the context has ", context.scratch.size(), " bytes of scratch; this call needs ",
           scratch_bytes());
    }
    std::byte* const given = context.scratch.data();
    check_reachable("reduce", "the scratch", given, context.stream);
    return given + -reinterpret_cast<uintptr_t>(given) % kScratchAlignment;
  }

  Alignment run_starts(const std::byte* first) const {
    return Alignment(first).add(slices_.reduced, &Axis::from);
  }

  FoldJob job_for(const std::byte* in, Results out) const {
    FoldJob job{};
    if (slices_.count > 0) job.in = in + slices_.kept_origin.from + slices_.reduced_origin.from;
    Alignment written = Alignment(nullptr).add(slices_.kept, &Axis::to);
    for (int i = 0; i < 2 && out[i] != nullptr; ++i) {
      job.out[i] = out[i] + slices_.kept_origin.to;
      written.add(Alignment(job.out[i]).bytes());
    }
    job.to = format_of(ends_.to, written);
    job.from = format_of(ends_.from, run_starts(job.in).add(slices_.kept, &Axis::from), inner_.from,
                         kGroup);
    job.from.through = reads_;
    if (reads_ != ends_.from.dtype && reads_ != kernels_.working)
      job.from.access = Access::kBytewise;

    AxisList groups = slices_.reduced;
    const int64_t along = slices_.count == 0 ? 0 : ceil_div(inner_.extent, kGroup);
    if (along > 0) {
      groups.push_back({along, inner_.from * kGroup, inner_.to * kGroup});
      job.groups = add_span(job.walk, groups);
    }
    job.inner = inner_;
    job.first_index = slices_.reduced_origin.to;
    job.chunk_groups = order_.chunk_groups;
    job.chunks = order_.chunks;
    job.finisher = kernels_.finisher;
    job.counts = {static_cast<double>(slices_.count), correction_};
    job.companions = companions_;
    return job;
  }

  // Whether a thread can take several columns with one load. Their bits are the same either way.
  bool is_wide(const FoldJob& job) const {
    if (kernels_.wide == nullptr || companions_.is_on || strands_adjacent_ ||
        job.from.access == Access::kBytewise) {
      return false;
    }
    AxisList outer = slices_.kept;
    const Axis columns = take_innermost(outer);
    const Alignment starts = run_starts(job.in).add(outer, &Axis::from).add(inner_.from);
    return is_float(job.from.dtype) && job.from.dtype != DType::kFloat64 &&
           columns.extent >= kWarp && columns.extent % kWideColumns == 0 &&
           format_of(ends_.from, starts, columns.from, kWideColumns).access == Access::kPacked;
  }

  void run_passes(const FoldJob& job, Stream stream) const {
    AxisList kept = slices_.kept;
    FoldJob first = job;
    const bool wide = is_wide(job);
    if (wide) {
      Axis& columns = kept.back();
      first.column_stride = columns.to;
      columns = {columns.extent / kWideColumns, columns.from * kWideColumns,
                 columns.to * kWideColumns};
    }
    run_pass(wide ? kernels_.wide : kernels_.any, first, kept, order_.strands, stream);
    if (order_.chunks == 1) return;
    FoldJob second = job;
    second.merges = true;
    run_pass(kernels_.any, second, slices_.kept, merging_strands(order_.chunks), stream);
  }

  void run_pass(Kernel<FoldJob> kernel, FoldJob& job, const AxisList& kept, int strands,
                Stream stream) const {
    job.kept = add_span(job.walk, kept);
    job.team = team_of(strands, job.kept.volume, strands_adjacent_ && !job.merges);
    const int64_t bands = ceil_div(job.kept.volume, job.team.across);
    job.bands = static_cast<uint32_t>(bands);
    const int threads = strands * job.team.across;
    const bool shares = strands > 1 && (job.team.strands_adjacent ? strands : threads) > kWarp;
    launch(kernel, job,
           {bands * (job.merges ? 1 : job.chunks), threads,
            shares ? threads * kernels_.state_bytes : 0},
           stream);
  }

  FoldKernels kernels_;
  DType reads_;
  Conversion ends_;
  Slices slices_;  // without the innermost reduced axis
  double correction_;
  Axis inner_;
  Order order_;
  bool strands_adjacent_;
  CompanionJob companions_{};
};

}  // namespace

std::shared_ptr<const Task> plan_fold(std::string_view reducer, DType reads, const Slices& slices,
                                      const Conversion& ends, double correction,
                                      const Companions* companions) {
  return std::make_shared<Fold>(reducer, reads, slices, ends, correction, companions);
}

}  // namespace axfold::cuda
