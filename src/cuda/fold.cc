// Plans and launches reductions. Every kernel keeps to cuda/order.h, so the choice changes no bit.
//
//   staged   short rows that lie close together, and that threads could not read well one by one
//   wide     packed columns, several to a thread
//   any      the rest, and the second pass
#include <optional>

#include "cuda/companion_job.h"
#include "cuda/teams.h"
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

Pieces pieces_of(const Span& span, Offsets origin, int64_t in_chunk) {
  return {span, origin, static_cast<int>(in_chunk), static_cast<int>(span.volume / in_chunk),
          static_cast<int>(span.volume % in_chunk)};
}

std::optional<Hop> hop_of(const AxisList& groups, int strands) {
  const Axis inner = groups.back();
  if (groups.size() == 1) return Hop{{strands * inner.from, strands * inner.to}, {}, 0, INT32_MAX};
  if (groups.size() > 2 || inner.extent > INT32_MAX / 2) return {};
  const auto [carries, positions] = std::div(strands, static_cast<int>(inner.extent));
  const Axis outer = groups[0];
  return Hop{
      {positions * inner.from + carries * outer.from, positions * inner.to + carries * outer.to},
      {outer.from - inner.extent * inner.from, outer.to - inner.extent * inner.to},
      positions,
      static_cast<int>(inner.extent)};
}

class Fold final : public Task {
 public:
  Fold(std::string_view reducer, DType reads, const Slices& slices, const Conversion& conversion,
       double correction, const Companions* companions)
      : kernels_(kernels_named(reducer, reads)),
        reads_(reads),
        conversion_(conversion),
        slices_(slices),
        correction_(correction),
        has_companions_(companions != nullptr) {
    if (slices_.reduced.empty()) slices_.reduced.push_back(kUnitAxis);
    const bool is_weighted = has_companions_ && companions->weights;
    if (slices.count > 0) {
      order_ = order_of(
          slices_.reduced,
          {element_bytes(), is_weighted || size_of(kernels_.working) == 8, kernels_.merges_slowly});
    }
    if (order_.chunk_groups + order_.chunk_ends > INT32_MAX / 2) refuse_size();
    strands_adjacent_ = slices.kept.empty() || depth_in_source(slices.kept.back()) >=
                                                   depth_in_source(slices_.reduced.back());
    const bool may_split =
        order_.chunks > 1 || slices.count * slices.outputs >= kLeastSplitBytes / element_bytes();
    teams_ = teams_for(order_, slices.outputs, strands_adjacent_, element_bytes(), may_split);

    along_ = axis_of_groups(slices_.reduced);
    Axis& along = slices_.reduced[along_];
    if (along.to < 0) reverse(along, slices_.reduced_origin);  // indices must rise in a group
    if (has_companions_) {
      companions_ = companion_job(*companions, slices.count, along);
      read_through(companions_.weight_format);
      if (kernels_.weighed) companions_.stand_in = 0;
    }
  }

  void run(const std::byte* in, Results out, const Context& context) const override {
    FoldJob job = job_for(in, out);
    if (suits_staging(job)) return run_staged(job, context.stream);

    const std::optional<Teams> wide = wide_teams(job);
    const Teams& teams = wide ? *wide : teams_;
    Memory borrowed;
    job.parts = static_cast<int>(teams.parts);
    job.log_split = teams.log_split;
    if (job.parts > 1) job.partials = scratch(context, borrowed);
    run_pass(wide ? kernels_.wide : kernels_.any, job, wide ? in_packs(slices_.kept) : slices_.kept,
             teams, context.stream);
    if (job.parts == 1) return;
    job.merged_run = merged_run(job.parts);
    run_pass(kernels_.any, job, slices_.kept, merging_teams(job.parts, slices_.outputs),
             context.stream);
  }

  int64_t scratch_bytes() const override {
    return teams_.parts > 1 ? partial_bytes() + kScratchAlignment : 0;
  }

  std::string describe() const override {
    return text(slices_.outputs, strands_adjacent_ ? " rows of " : " columns of ", slices_.count,
                " on a GPU, in ", order_.chunks, " chunks of ", order_.strands, " strands");
  }

 private:
  int64_t element_bytes() const { return size_of(conversion_.from.dtype); }
  int64_t partial_bytes() const { return teams_.parts * slices_.outputs * kernels_.state_bytes; }

  std::byte* scratch(const Context& context, Memory& borrowed) const {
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

  // Straight code converts to the working type, which is right unless `reads_` would round.
  void read_through(Format& format) const {
    format.through = reads_;
    const bool rounds = reads_ != format.dtype && reads_ != kernels_.working;
    if (rounds || !is_usual(format.dtype, kernels_.working)) format.access = Access::kBytewise;
  }

  // The reduced axes, less that of the groups.
  AxisList lines() const {
    AxisList axes = slices_.reduced;
    take(axes, along_);
    return axes;
  }

  FoldJob job_for(const std::byte* in, Results out) const {
    FoldJob job{};
    if (slices_.count > 0) job.in = in + slices_.kept_origin.from + slices_.reduced_origin.from;
    AxisList outer = slices_.kept;
    const Axis inner = take_innermost(outer);
    job.next = {inner.from, inner.to};
    Alignment written = Alignment(nullptr).add(outer, &Axis::to);
    for (int i = 0; i < 2 && out[i] != nullptr; ++i) {
      job.out[i] = out[i] + slices_.kept_origin.to;
      written.add(Alignment(job.out[i]).bytes());
    }
    job.to = format_of(conversion_.to, written, inner.to, kWideColumns);
    const Axis along = slices_.reduced[along_];
    const Alignment starts =
        Alignment(job.in).add(lines(), &Axis::from).add(slices_.kept, &Axis::from);
    job.from = format_of(conversion_.from, starts, along.from, kGroup);
    read_through(job.from);

    lay_out_pieces(job);
    job.log_strands = floor_log2(order_.strands);
    job.parts = 1;
    job.finisher = kernels_.finisher;
    job.counts = {static_cast<double>(slices_.count), correction_};
    job.companions = companions_;
    return job;
  }

  // The axis of the groups stays innermost, or else goes outermost. Either way the other axes are
  // neighbours in the walk, where they number the ends too.
  void lay_out_pieces(FoldJob& job) const {
    const Axis along = slices_.reduced[along_];
    const bool is_innermost = along_ == slices_.reduced.size() - 1;
    const int64_t whole = along.extent / kGroup * kGroup;
    const int64_t first_index = slices_.reduced_origin.to;
    job.element = {along.from, along.to};
    if (slices_.count == 0) return;

    AxisList axes = lines();
    const int64_t ends = volume_of(axes);
    axes.push_back({std::max<int64_t>(whole / kGroup, 1), along.from * kGroup, along.to * kGroup});
    if (!is_innermost) std::rotate(axes.begin(), axes.end() - 1, axes.end());
    const Span span = add_span(job.walk, axes);
    if (whole > 0) {
      job.groups = pieces_of(span, {0, first_index}, order_.chunk_groups);
      const std::optional<Hop> hop = hop_of(axes, order_.strands);
      job.hops = hop && is_plain(job);
      job.hop = hop.value_or(Hop{});
    }
    if (whole < along.extent) {
      // A lone end is at position 0 of any axis.
      const int skipped = axes.size() > 1 ? 1 : 0;
      const Span others = is_innermost ? Span{span.first + skipped, span.last, ends}
                                       : Span{span.first, span.last - skipped, ends};
      job.ends = pieces_of(others, {whole * along.from, first_index + whole * along.to},
                           order_.chunk_ends);
      job.end_size = static_cast<int>(along.extent - whole);
    }
  }

  bool is_plain(const FoldJob& job) const {
    return !has_companions_ && slices_.count > 0 && job.from.access != Access::kBytewise;
  }

  int64_t row_bytes() const {
    return (slices_.count - 1) * slices_.reduced[0].from + element_bytes();
  }

  // Strands that load packs side by side need no help. Gaps are read too, so they must be small.
  bool suits_staging(const FoldJob& job) const {
    if (kernels_.staged == nullptr || !is_plain(job) || slices_.kept.size() != 1 ||
        slices_.reduced.size() != 1 || order_.strands >= kWarp || order_.chunks > 1) {
      return false;
    }
    return (order_.strands == 1 || job.from.access != Access::kPacked) && job.element.from > 0 &&
           row_bytes() <= job.next.from && job.next.from <= 2 * slices_.count * element_bytes();
  }

  void run_staged(FoldJob& job, Stream stream) const {
    const int64_t rows = tile_bytes_for(slices_.outputs * job.next.from) / job.next.from;
    job.team = team_of(floor_log2(order_.strands),
                       int64_t{1} << floor_log2(std::max<int64_t>(rows, 1)), true, kBlock / 2);
    job.staged_rows =
        static_cast<int>(std::max<int64_t>(rows / job.team.across(), 1)) * job.team.across();
    job.row_bytes = static_cast<int>(row_bytes());
    job.kept.volume = slices_.outputs;
    launch(kernels_.staged, job,
           {ceil_div(slices_.outputs, job.staged_rows), job.team.threads(),
            job.staged_rows * job.next.from + kPackBytes},
           stream);
  }

  AxisList in_packs(AxisList kept) const {
    const auto [extent, from, to] = kept.back();
    kept.back() = {extent / kWideColumns, from * kWideColumns, to * kWideColumns};
    return kept;
  }

  // If a thread can take several columns with one load, and that leaves enough blocks.
  std::optional<Teams> wide_teams(const FoldJob& job) const {
    if (kernels_.wide == nullptr || !is_plain(job) || strands_adjacent_) return {};
    AxisList outer = slices_.kept;
    const Axis inner = take_innermost(outer);
    const Alignment starts =
        Alignment(job.in).add(slices_.reduced, &Axis::from).add(outer, &Axis::from);
    if (inner.extent % kWideColumns != 0 ||
        format_of(conversion_.from, starts, inner.from, kWideColumns).access != Access::kPacked) {
      return {};
    }
    const Teams teams = teams_for(order_, slices_.outputs / kWideColumns, false,
                                  element_bytes() * kWideColumns, false);
    return teams.blocks() >= kMultiprocessors ? std::optional(teams) : std::nullopt;
  }

  void run_pass(Kernel<FoldJob> kernel, FoldJob job, const AxisList& kept, const Teams& teams,
                Stream stream) const {
    job.kept = add_span(job.walk, kept);
    job.team = teams.team;
    job.bands = Divisor(teams.bands);
    const Team& team = teams.team;
    job.live_strands =
        job.merged_run > 0 ? static_cast<int>(ceil_div(job.parts, job.merged_run)) : team.strands();
    const int states = team.threads() * (kernel == kernels_.wide ? kWideColumns : 1);
    const bool crosses_warps =
        team.strands() > 1 && (team.strands_adjacent ? team.strands() : team.threads()) > kWarp;
    launch(kernel, job,
           {teams.blocks(), team.threads(), crosses_warps ? states * kernels_.state_bytes : 0},
           stream);
  }

  FoldKernels kernels_;
  DType reads_;
  Conversion conversion_;
  Slices slices_;  // with at least one reduced axis
  double correction_;
  bool has_companions_;
  Order order_;
  int along_;  // which reduced axis the groups lie along
  bool strands_adjacent_;
  Teams teams_;  // of the kernel for any layout; no other has more parts
  CompanionJob companions_{};
};

}  // namespace

std::shared_ptr<const Task> plan_fold(std::string_view reducer, DType reads, const Slices& slices,
                                      const Conversion& conversion, double correction,
                                      const Companions* companions) {
  return std::make_shared<Fold>(reducer, reads, slices, conversion, correction, companions);
}

}  // namespace axfold::cuda
