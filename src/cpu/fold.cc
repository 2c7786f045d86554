#include "cpu/fold.h"

#include <algorithm>
#include <atomic>

#include "cpu/tasks.h"
#include "cpu/tile.h"
#include "plan/tuning.h"

namespace axfold::cpu {
namespace {

FoldTraits traits_of(const ReducerKernels& reducer, const Conversion& in) {
  int64_t state_bytes = 0;
  for (int i = 0; i < reducer.fields; ++i) state_bytes += reducer.field_bytes[i];
  return {.in_bytes = size_of(in.from.dtype),
          .element_bytes = size_of(in.to.dtype),
          .state_bytes = state_bytes,
          .vector_cells = reducer.vector_cells,
          .order_free = reducer.order_free,
          .converts = !in.is_plain()};
}

// Kernels run a vector past the last cell. An odd number of lines keeps fields in different sets.
int64_t pitch_for(int64_t cells, int64_t bytes) {
  return (ceil_div((cells + 2 * kMostVectorCells) * bytes, kCacheLine) | 1) * kCacheLine;
}

FoldAreas lay_out(const FoldPlan& plan, const ReducerKernels& reducer, const Conversion& in) {
  const int64_t outputs = plan.tiles.volume();
  const int64_t widest =
      *std::max_element(reducer.field_bytes, reducer.field_bytes + reducer.fields);
  FoldAreas areas{};
  areas.lane_pitch = pitch_for(outputs * plan.body.lane_count, widest);
  areas.tile_pitch = pitch_for(outputs, std::max(widest, size_of(reducer.result_dtype)));
  areas.compacted = areas.folded + reducer.fields * areas.lane_pitch;
  areas.totals = areas.compacted + reducer.fields * areas.lane_pitch;
  areas.results = areas.totals + reducer.fields * areas.tile_pitch;
  areas.staged = areas.results + 4 * areas.tile_pitch;
  areas.staging = areas.staged + pitch_for(plan.block_elements, size_of(in.to.dtype));
  const int64_t converted = std::max(in.is_plain() ? 0 : plan.block_elements, outputs);
  areas.end = areas.staging + pitch_for(converted, kStagingBytes);
  return areas;
}

int64_t partial_bytes(const Fold& fold) { return fold.reducer.fields * fold.areas.tile_pitch; }

}  // namespace

Fold::Fold(const ReducerKernels& reducer, const Slices& slices, const Conversion& in,
           const Conversion& out, double correction, int threads)
    : reducer(reducer),
      in(in),
      out(out),
      counts{static_cast<double>(slices.count), correction},
      plan(plan_fold(slices, traits_of(reducer, in), threads)),
      areas(lay_out(plan, reducer, in)) {
  plan.workers =
      tuning::workers_within_budget(plan.workers, areas.end, slices.outputs * slices.count);
}

int64_t Fold::scratch_bytes() const {
  const int64_t partials = plan.split ? plan.tiles.count() * plan.pieces() : 0;
  return plan.workers * areas.end + partials * partial_bytes(*this);
}

bool Fold::run(const std::byte* x, Results results, const Context& context) const {
  const Scratch scratch(context, scratch_bytes());
  const auto tile_for = [&](int worker, int64_t index) {
    return Tile(*this, index, x, scratch.data() + worker * areas.end);
  };
  std::atomic<bool> answered = true;
  const int64_t tiles = plan.tiles.count();

  if (!plan.split) {
    for_each_task(context, plan.workers, tiles, [&](int worker, int64_t index) {
      Tile tile = tile_for(worker, index);
      if (!tile.finish(tile.fold_all(), results)) answered = false;
    });
    return answered;
  }

  const int64_t pieces = plan.pieces();
  const int64_t chunks = plan.chunks.count();
  const auto partial = [&](int64_t tile, int64_t piece) {
    std::byte* const first = scratch.data() + plan.workers * areas.end;
    return States{first + (tile * pieces + piece) * partial_bytes(*this), areas.tile_pitch, 0};
  };
  for_each_task(context, plan.workers, tiles * chunks, [&](int worker, int64_t task) {
    const int64_t index = task % tiles;
    const int64_t chunk = task / tiles;
    Tile tile = tile_for(worker, index);
    for (int64_t piece = chunk; piece < (chunk + 1 == chunks ? pieces : chunk + 1); ++piece) {
      tile.copy(partial(index, piece), tile.fold_piece(piece));
    }
  });
  const int mergers = tuning::workers_for(tiles * pieces * partial_bytes(*this), plan.workers);
  for_each_task(context, mergers, tiles, [&](int worker, int64_t index) {
    Tile tile = tile_for(worker, index);
    const States totals = partial(index, 0);
    for (int64_t piece = 1; piece < pieces; ++piece) tile.merge(totals, partial(index, piece));
    if (!tile.finish(totals, results)) answered = false;
  });
  return answered;
}

}  // namespace axfold::cpu
