#include "cpu/sieve.h"

#include <bit>
#include <cstring>

#include "cpu/blending.h"
#include "cpu/move.h"
#include "tensor/buffer.h"

namespace axfold::cpu {
namespace {

// The scratch has the weights, a companion that was written out, and a mask's packed flags.
int64_t area_bytes(int64_t elements) { return round_up(elements * 8, kCacheLine) + 3 * kCacheLine; }

void fill(std::byte* to, int64_t count, uint64_t bits, int64_t bytes) {
  AxisList axes{{count, 0, bytes}};
  MoveAhead idle;
  move_block(reinterpret_cast<const std::byte*>(&bits), to, axes, bytes, idle);
}

}  // namespace

bool Stage::packer_fetches() const {
  return conversion.is_plain() && (sieve == nullptr || sieve->has_masks());
}

std::shared_ptr<const Sieve> Sieve::needed_for(const Companions* companions,
                                               const ReducerKernels& reducer,
                                               const Slices& slices) {
  if (companions == nullptr || slices.count == 0) return nullptr;
  if (!companions->where && !companions->hidden && !reducer.weighed) return nullptr;
  return std::make_shared<Sieve>(*companions, reducer, slices);
}

Sieve::Sieve(const Companions& companions, const ReducerKernels& reducer, const Slices& slices)
    : stand_in_(reducer.weighed ? 0 : companions.stand_in),
      one_(companions.one),
      is_weighed_(reducer.weighed),
      spares_minus_zero_(reducer.spares_minus_zero) {
  if (companions.where) where_.emplace(*companions.where, slices);
  if (companions.hidden) hidden_.emplace(*companions.hidden, slices);
  if (companions.weights) weights_.emplace(*companions.weights, slices);
}

int64_t Sieve::scratch_bytes(int64_t block_elements) {
  return 2 * area_bytes(block_elements) + round_up(block_elements * kFlagBytes, kCacheLine) +
         kCacheLine;
}

std::pair<const std::byte*, int64_t> Sieve::sift(const Sifting& block, bool may_stay,
                                                 const Stage& stage, MoveAhead& ahead) const {
  std::byte* const weights = stage.sieve_scratch;
  std::byte* const written_out = weights + area_bytes(stage.elements);
  std::byte* const flags = written_out + area_bytes(stage.elements);
  const Encoding reads = stage.conversion.to;
  const int64_t bytes = size_of(reads.dtype);
  const std::byte* found_weights = weights;
  const auto to_weight = [&](const std::byte* in) {
    return static_cast<int64_t>(reinterpret_cast<uintptr_t>(found_weights) -
                                reinterpret_cast<uintptr_t>(in));
  };
  MoveAhead idle;

  if (weights_) {
    AxisList axes = block.places;
    const std::byte* const source = weights_->locate(block.first_place, axes, written_out);
    if (may_stay && !has_masks() && weights_->encoding() == reads &&
        is_dense(axes, &Axis::from, bytes)) {
      found_weights = source;
    } else {
      make_dense(axes, &Axis::to, bytes);
      stage_block(source, weights, axes, {weights_->encoding(), reads}, stage.scratch, idle);
    }
  }
  if (!has_masks()) {
    if (!weights_) fill(weights, volume_of(block.axes), one_, bytes);
    if (may_stay && stage.conversion.is_plain() && is_dense(block.axes, &Axis::from, bytes)) {
      return {block.in, to_weight(block.in)};
    }
    AxisList axes = block.axes;
    make_dense(axes, &Axis::to, bytes);
    stage_block(block.in, stage.block, axes, stage.conversion, stage.scratch, ahead);
    return {stage.block, to_weight(stage.block)};
  }

  AxisList packed = block.axes;
  make_dense(packed, &Axis::from, bytes);
  bool is_first = true;
  const auto apply = [&](const Locator& locator, bool keeps_zeros) {
    AxisList axes = block.places;
    Blending mask{locator.locate(block.first_place, axes, written_out), axes, locator.encoding(),
                  keeps_zeros, stand_in_};
    if (spares_minus_zero_) {
      mask.stand_in = uint64_t{1} << (8 * bytes - 1);
      mask.reserves_stand_in = is_first;
    }
    const auto blend_in_place = [&](std::byte* data) {
      blend_block(data, data, packed, {reads, reads}, mask, flags, stage.scratch, idle);
    };
    if (is_weighed_ && (weights_ || !is_first)) {
      blend_in_place(weights);
    } else if (is_weighed_) {
      mask.to_mark = to_weight(stage.block);
      mask.one = one_;
    }
    if (!std::exchange(is_first, false)) return blend_in_place(stage.block);
    blend_block(block.in, stage.block, block.axes, stage.conversion, mask, flags, stage.scratch,
                ahead);
  };
  if (hidden_) apply(*hidden_, true);
  if (where_) apply(*where_, false);
  return {stage.block, to_weight(stage.block)};
}

void fold_initial(const ReducerKernels& reducer, const Initial& initial, double scale,
                  const States& states, int64_t cells) {
  const int64_t lanes = reducer.vector_cells;
  const int64_t bytes = size_of(initial.dtype);
  const uint64_t value =
      scale == 1 ? initial.value
                 : std::bit_cast<uint64_t>(std::bit_cast<double>(initial.value) * scale);
  alignas(kCacheLine) std::byte vectors[2 * kCacheLine];
  fill(vectors, lanes, value, bytes);
  fill(vectors + kCacheLine, lanes, initial.weight, bytes);
  Panel panel{vectors, {ceil_div(cells, lanes), 0, lanes}, kUnitAxis, lanes, 0, 0, false};
  panel.to_weight = kCacheLine;
  Lookahead idle;
  reducer.fold(panel, states, idle);
}

}  // namespace axfold::cpu
