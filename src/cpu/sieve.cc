#include "cpu/sieve.h"

#include <bit>
#include <cmath>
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

// In a rescue, a large number with no weight would overflow, and 0 times that is NaN.
void scale_what_weighs(double* values, const double* weights, int64_t count, double scale) {
  for (int64_t i = 0; i < count; ++i) {
    values[i] = weights[i] == 0 && std::isfinite(values[i]) ? 0 : values[i] * scale;
  }
}

}  // namespace

bool Stage::packer_fetches() const {
  return conversion.is_plain() && (sieve == nullptr || sieve->has_masks());
}

Sifter::Sifter(const Companions& companions, const ReducerKernels& reducer)
    : stand_in_(reducer.weighed ? 0 : companions.stand_in),
      one_(companions.one),
      is_weighed_(reducer.weighed),
      spares_minus_zero_(reducer.spares_minus_zero) {
  if (companions.where) encodings_[kWhere] = companions.where->encoding;
  if (companions.hidden) encodings_[kHidden] = companions.hidden->encoding;
  if (companions.weights) encodings_[kWeights] = companions.weights->encoding;
}

int64_t Sifter::scratch_bytes(int64_t block_elements) {
  return 2 * area_bytes(block_elements) + round_up(block_elements * kFlagBytes, kCacheLine) +
         kCacheLine;
}

std::pair<const std::byte*, int64_t> Sifter::sift(const std::byte* in, const AxisList& in_axes,
                                                  const Finder& finder, bool may_stay,
                                                  const Stage& stage, MoveAhead& ahead) const {
  const std::optional<Encoding>& of_weights = encodings_[kWeights];
  if (of_weights && stage.conversion.scale != 1) {
    Stage unscaled = stage;
    unscaled.conversion.scale = 1;
    const auto sifted = sift(in, in_axes, finder, false, unscaled, ahead);
    scale_what_weighs(reinterpret_cast<double*>(stage.block),
                      reinterpret_cast<const double*>(stage.sieve_scratch), volume_of(in_axes),
                      stage.conversion.scale);
    return sifted;
  }
  std::byte* const weights = stage.sieve_scratch;
  std::byte* const written_out = weights + area_bytes(stage.elements);
  std::byte* const flags = written_out + area_bytes(stage.elements);
  const Encoding reads = stage.conversion.to;
  const int64_t bytes = size_of(reads.dtype);
  const std::byte* found_weights = weights;
  const auto to_weight = [&](const std::byte* element) {
    return static_cast<int64_t>(reinterpret_cast<uintptr_t>(found_weights) -
                                reinterpret_cast<uintptr_t>(element));
  };
  MoveAhead idle;

  if (of_weights) {
    AxisList axes = in_axes;
    const std::byte* const source = finder.find(kWeights, axes, written_out);
    if (may_stay && !has_masks() && *of_weights == reads && is_dense(axes, &Axis::from, bytes)) {
      found_weights = source;
    } else {
      make_dense(axes, &Axis::to, bytes);
      stage_block(source, weights, axes, {*of_weights, reads}, stage.scratch, idle);
    }
  }
  if (!has_masks()) {
    if (!of_weights) fill(weights, volume_of(in_axes), one_, bytes);
    if (may_stay && stage.conversion.is_plain() && is_dense(in_axes, &Axis::from, bytes)) {
      return {in, to_weight(in)};
    }
    AxisList axes = in_axes;
    make_dense(axes, &Axis::to, bytes);
    stage_block(in, stage.block, axes, stage.conversion, stage.scratch, ahead);
    return {stage.block, to_weight(stage.block)};
  }

  AxisList packed = in_axes;
  make_dense(packed, &Axis::from, bytes);
  bool is_first = true;
  const auto apply = [&](Beside which, Encoding encoding) {
    AxisList axes = in_axes;
    Blending mask{finder.find(which, axes, written_out), axes, encoding, which == kHidden,
                  stand_in_};
    if (spares_minus_zero_) {
      mask.stand_in = uint64_t{1} << (8 * bytes - 1);
      mask.reserves_stand_in = is_first;
    }
    const auto blend_in_place = [&](std::byte* data) {
      blend_block(data, data, packed, {reads, reads}, mask, flags, stage.scratch, idle);
    };
    if (is_weighed_ && (of_weights || !is_first)) {
      blend_in_place(weights);
    } else if (is_weighed_) {
      mask.to_mark = to_weight(stage.block);
      mask.one = one_;
    }
    if (!std::exchange(is_first, false)) return blend_in_place(stage.block);
    blend_block(in, stage.block, in_axes, stage.conversion, mask, flags, stage.scratch, ahead);
  };
  for (const Beside which : {kHidden, kWhere}) {
    if (const std::optional<Encoding>& encoding = encodings_[which]) apply(which, *encoding);
  }
  return {stage.block, to_weight(stage.block)};
}

std::shared_ptr<const Sieve> Sieve::needed_for(const Companions* companions,
                                               const ReducerKernels& reducer,
                                               const Slices& slices) {
  if (companions == nullptr || slices.count == 0 || !is_needed(*companions, reducer))
    return nullptr;
  return std::make_shared<Sieve>(*companions, reducer, slices);
}

Sieve::Sieve(const Companions& companions, const ReducerKernels& reducer, const Slices& slices)
    : Sifter(companions, reducer) {
  if (companions.where) locators_[kWhere].emplace(*companions.where, slices);
  if (companions.hidden) locators_[kHidden].emplace(*companions.hidden, slices);
  if (companions.weights) locators_[kWeights].emplace(*companions.weights, slices);
}

std::pair<const std::byte*, int64_t> Sieve::sift(const Sifting& block, bool may_stay,
                                                 const Stage& stage, MoveAhead& ahead) const {
  struct ByPlaces final : Finder {
    const std::optional<Locator>* locators;
    const Sifting* block;

    const std::byte* find(Beside companion, AxisList& axes, std::byte* spare) const override {
      const std::optional<Locator>& locator = locators[companion];
      axes = block->places;
      return locator ? locator->locate(block->first_place, axes, spare) : nullptr;
    }
  } finder;
  finder.locators = locators_;
  finder.block = &block;
  return Sifter::sift(block.in, block.axes, finder, may_stay, stage, ahead);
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
