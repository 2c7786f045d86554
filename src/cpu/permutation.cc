#include "cpu/permutation.h"

#include <algorithm>
#include <bit>

#include "plan/tuning.h"

namespace axfold::cpu {
namespace {

// The innermost axes, which are dense in the destination.
struct Unit {
  int64_t moves;    // if its elements were copied one at a time
  int64_t bytes;    // in the destination
  int64_t low = 0;  // the source's span, from the first element
  int64_t high;

  void add(const Axis& axis) {
    moves *= axis.extent;
    bytes *= axis.extent;
    (axis.from < 0 ? low : high) += (axis.extent - 1) * axis.from;
  }
};

// The units in a round that take the fewest instructions for each, with `width` bytes a register.
int64_t best_round_units(const Unit& unit, const Axis& units, int64_t width) {
  const int64_t stride = std::abs(units.from);
  int64_t best = 0;
  int64_t best_cost = 1;
  for (int64_t windows = 1; windows <= Permutation::kMostWindows; ++windows) {
    const int64_t room = windows * width - (unit.high - unit.low);
    const int64_t count = room < 0 ? 0 : std::min(width / unit.bytes, room / stride + 1);
    const int64_t cost =
        windows + (count * unit.bytes == width ? 1 : 2);  // or stores straddle lines
    if (count * unit.moves >= cost && count * best_cost > best * cost) {
      best = count;
      best_cost = cost;
    }
  }
  return best;
}

}  // namespace

std::optional<Permutation> take_permutation(AxisList& axes, int64_t bytes, int least_axes,
                                            int64_t register_bytes) {
  std::optional<Permutation> found;
  if (axes.size() <= least_axes || bytes > 16 || volume_of(axes) < tuning::kLeastPermutedElements) {
    return found;
  }
  const bool has_words = bytes % 4 == 0 && std::ranges::all_of(axes, [](const Axis& axis) {
                           return axis.from % 4 == 0;
                         });
  const int64_t word = has_words ? 4 : 1;
  const int64_t width = has_words ? register_bytes : 16;

  Unit unit{.moves = std::has_single_bit<uint64_t>(bytes) ? 1 : 2, .bytes = bytes, .high = bytes};
  int outer = axes.size() - 1;
  for (; outer > 0 && axes[outer].to == unit.bytes && unit.bytes * axes[outer].extent <= width;
       --outer) {
    unit.add(axes[outer]);
  }
  const Axis units = axes[outer];
  if (units.to != unit.bytes || units.from == 0 || axes.size() - 1 - outer < least_axes)
    return found;
  const int64_t count = best_round_units(unit, units, width);
  if (count == 0) return found;

  // A round may read and write past its own units, toward those that follow, so it leaves the last.
  Unit round = unit;
  round.add({count, units.from, units.to});
  const int64_t span = round.high - round.low;
  const int64_t guard = std::max(ceil_div(width - round.bytes, unit.bytes),
                                 ceil_div(width - span, std::abs(units.from)));
  const int64_t rounds = (units.extent - guard) / count;
  if (rounds < 3) return found;

  Permutation& permutation = found.emplace();
  permutation.word_bytes = word;
  permutation.units = units;
  permutation.round_units = count;
  permutation.rounds = rounds;
  permutation.window_count = ceil_div(span, width);
  for (int i = 0; i < permutation.window_count; ++i) {
    permutation.windows[i] = std::min(round.low + i * width, round.high - width);
  }
  if (span < width && units.from > 0) permutation.windows[0] = round.low;

  int64_t listed = bytes / word;
  for (int64_t i = 0; i < listed; ++i) permutation.sources[i] = i * word;
  axes[outer].extent = count;
  while (axes.size() > outer) {
    const Axis axis = take_innermost(axes);
    for (int64_t i = listed; i < listed * axis.extent; ++i) {
      permutation.sources[i] = permutation.sources[i - listed] + axis.from;
    }
    listed *= axis.extent;
  }
  return found;
}

}  // namespace axfold::cpu
