#include "cpu/fold.h"

#include <algorithm>
#include <atomic>

#include "cpu/band.h"
#include "cpu/dispatch.h"
#include "cpu/float_mode.h"
#include "cpu/tasks.h"
#include "plan/tuning.h"

namespace axfold::cpu {
namespace {

// Kernels run a vector past the last cell. An odd number of lines keeps fields in different sets.
int64_t pitch_for(int64_t cells, int64_t bytes) {
  return (ceil_div((cells + 2 * kMostVectorCells) * bytes, kCacheLine) | 1) * kCacheLine;
}

FoldPlan plan_for(const Slices& slices, FoldTraits traits, const Sieve* sieve, int threads) {
  if (sieve != nullptr) traits.converts = traits.has_companions = true;
  return plan_fold(slices, traits, threads);
}

FoldAreas lay_out(const FoldPlan& plan, const ReducerKernels& reducer, const Conversion& in,
                  bool has_sieve) {
  const int64_t outputs = plan.bands.volume();
  const int64_t widest =
      *std::max_element(reducer.field_bytes, reducer.field_bytes + reducer.fields);
  FoldAreas areas{};
  const bool has_gaps = plan.body.bridged_axes > 0 || plan.tail.bridged_axes > 0;
  const int64_t batch = plan.in_rows ? tuning::kBatchRows * reducer.row_strands : 0;
  areas.strand_pitch =
      pitch_for(outputs * plan.body.strand_count * (has_gaps ? kBridgeFactor : 1) + batch, widest);
  areas.band_pitch = pitch_for(outputs, std::max(widest, size_of(reducer.result_dtype)));
  areas.compacted = areas.folded + reducer.fields * areas.strand_pitch;
  areas.totals = areas.compacted + reducer.fields * areas.strand_pitch;
  areas.results = areas.totals + reducer.fields * areas.band_pitch;
  areas.staged = areas.results + 4 * areas.band_pitch;
  areas.staging = areas.staged + pitch_for(plan.block_elements, size_of(in.to.dtype));
  const int64_t converted =
      std::max(in.is_plain() && !has_sieve ? 0 : plan.block_elements, outputs);
  areas.sieve = areas.staging + pitch_for(converted, kStagingBytes);
  areas.end = areas.sieve + (has_sieve ? Sieve::scratch_bytes(plan.block_elements) : 0);
  return areas;
}

int64_t partial_bytes(const Fold& fold) { return fold.reducer.fields * fold.areas.band_pitch; }

void lower_to(std::atomic<int64_t>& least, int64_t value) {
  for (int64_t seen = least; value < seen && !least.compare_exchange_weak(seen, value);) {
  }
}

// Calls deliver(band, its totals, a watch on the range, what other threads' saw) for each band.
void fold_bands(const Fold& fold, const std::byte* x, const Context& context, const auto& deliver) {
  const FoldPlan& plan = fold.plan;
  const ExactComparisons exact(fold.reducer.order_free);
  const Scratch scratch(context, fold.scratch_bytes());
  const auto band_for = [&](int worker, int64_t index) {
    return Band(fold, plan.bands.box(index), x, scratch.data() + worker * fold.areas.end);
  };
  const int64_t bands = plan.bands.count();

  if (!plan.split) {
    for_each_task(context, plan.workers, bands, [&](int worker, int64_t index) {
      const RangeWatch watch(fold.reducer, fold.in.from.dtype);
      Band band = band_for(worker, index);
      deliver(band, band.fold_all(), watch, 0);
    });
    return;
  }

  const int64_t pieces = plan.pieces();
  const int64_t chunks = plan.chunks.count();
  const auto partial = [&](int64_t band, int64_t piece) {
    std::byte* const first = scratch.data() + plan.workers * fold.areas.end;
    return States{first + (band * pieces + piece) * partial_bytes(fold), fold.areas.band_pitch, 0};
  };
  std::atomic<Escapes> escapes = 0;
  std::atomic<int64_t> needed = pieces;  // a lone slice may be settled before its end
  const auto fold_chunk = [&](int worker, int64_t task) {
    const int64_t index = task % bands;
    const int64_t chunk = task / bands;
    if (chunk >= needed) return;
    const RangeWatch watch(fold.reducer, fold.in.from.dtype);
    Band band = band_for(worker, index);
    for (int64_t piece = chunk; piece < (chunk + 1 == chunks ? pieces : chunk + 1); ++piece) {
      band.copy(partial(index, piece), band.fold_piece(piece));
    }
    if (plan.stops_early && band.is_settled()) lower_to(needed, chunk + 1);
    if (const Escapes seen = watch.escapes(); seen != 0) escapes |= seen;
  };
  // An answer that comes at once wakes no thread.
  const int64_t probed = plan.stops_early ? 1 : 0;
  if (plan.stops_early) fold_chunk(0, 0);
  if (needed > probed) {
    for_each_task(context, plan.workers, bands * chunks - probed,
                  [&](int worker, int64_t task) { fold_chunk(worker, probed + task); });
  }

  const int mergers = tuning::workers_for(bands * pieces * partial_bytes(fold), plan.workers);
  for_each_task(context, mergers, bands, [&](int worker, int64_t index) {
    const RangeWatch watch(fold.reducer, fold.in.from.dtype);
    Band band = band_for(worker, index);
    const States totals = partial(index, 0);
    for (int64_t piece = 1; piece < needed; ++piece) band.merge(totals, partial(index, piece));
    deliver(band, totals, watch, escapes);
  });
}

}  // namespace

FoldTraits traits_of(const ReducerKernels& reducer, const Conversion& in) {
  int64_t state_bytes = 0;
  for (int i = 0; i < reducer.fields; ++i) state_bytes += reducer.field_bytes[i];
  return {.in_bytes = size_of(in.from.dtype),
          .element_bytes = size_of(in.to.dtype),
          .state_bytes = state_bytes,
          .register_bytes = kernels().vector_bytes,
          .vector_cells = reducer.vector_cells,
          .stint_cells = reducer.stint_cells,
          .row_cells = reducer.fold_rows != nullptr ? reducer.row_cells : 0,
          .has_stints = reducer.fold_stints != nullptr,
          .folds_whole = reducer.fold_whole != nullptr && !reducer.may_refuse,
          .folds_channels = reducer.fold_channels != nullptr,
          .folds_turned = reducer.fold_turned != nullptr,
          .order_free = reducer.order_free,
          .may_settle = reducer.may_settle,
          .converts = !in.is_plain()};
}

Fold::Fold(const ReducerKernels& reducer, const Slices& slices, const Conversion& in,
           const Conversion& out, double correction, int threads, const Companions* companions)
    : reducer(reducer),
      in(in),
      out(out),
      counts{static_cast<double>(slices.count), correction},
      sieve(Sieve::needed_for(companions, reducer, slices)),
      initial(companions != nullptr ? companions->initial : std::nullopt),
      plan(plan_for(slices, traits_of(reducer, in), sieve.get(), threads)),
      areas(lay_out(plan, reducer, in, sieve != nullptr)) {
  plan.workers =
      tuning::workers_within_budget(plan.workers, areas.end, slices.outputs * slices.count);
}

int64_t Fold::scratch_bytes() const {
  const int64_t partials = plan.split ? plan.bands.count() * plan.pieces() : 0;
  return plan.workers * areas.end + partials * partial_bytes(*this);
}

bool Fold::run(const std::byte* x, Results results, const Context& context) const {
  std::atomic<bool> answered = true;
  fold_bands(*this, x, context,
             [&](Band& band, const States& totals, const RangeWatch& watch, Escapes elsewhere) {
               if (!band.finish(totals, results, watch, elsewhere)) answered = false;
             });
  return answered;
}

void Fold::run_to_states(const std::byte* x, const States& states, const Context& context) const {
  fold_bands(*this, x, context, [&](Band& band, const States& totals, const auto&... /*range*/) {
    band.save(totals, states);
  });
}

}  // namespace axfold::cpu
