#include "cpu/locator.h"

#include "cpu/move.h"
#include "plan/partition.h"

namespace axfold::cpu {

Locator::Locator(const Companion& companion, const Slices& slices)
    : data_(companion.data), encoding_(companion.encoding) {
  AxisList axes = slices.kept;
  make_dense(axes, &Axis::to, slices.count);
  for (const Axis& axis : slices.reduced) axes.push_back({axis.extent, 0, std::abs(axis.to)});
  sort_descending(axes, [](const Axis& axis) { return axis.to; });

  const Axis* given = companion.axes.begin();
  for (const Axis& axis : axes) {
    AxisList factors;
    for (int64_t inside = axis.extent; inside > 1; ++given) {
      inside /= given->extent;
      append_merged(factors, {given->extent, given->from, inside});
    }
    roots_.push_back({axis.extent, axis.to, factors_.size(), factors.size()});
    for (const Axis& factor : factors) factors_.push_back(factor);
  }
}

int Locator::root_of(int64_t place_stride) const {
  int root = 0;
  while (roots_[root].place_stride > std::abs(place_stride)) ++root;
  return root;
}

std::span<const Axis> Locator::factors_of(const Root& root) const {
  return {factors_.data() + root.first_factor, static_cast<size_t>(root.factors)};
}

const std::byte* Locator::locate(int64_t place, AxisList& axes, std::byte* scratch) const {
  Stretches stretches;
  const std::byte* start = data_;
  for (const Root& root : roots_) {
    const int64_t position = place / root.place_stride;
    place -= position * root.place_stride;
    stretches.push_back({position, position, position, factors_of(root).back().from});
    int64_t rest = position;
    for (const Axis& factor : factors_of(root)) {
      start += rest / factor.to * factor.from;
      rest %= factor.to;
    }
  }

  int roots[kMaxRank];
  for (int i = 0; i < axes.size(); ++i) {
    roots[i] = axes[i].extent > 1 ? root_of(axes[i].from) : -1;
    if (roots[i] < 0) continue;
    axes[i].from /= roots_[roots[i]].place_stride;
    Stretch& stretch = stretches[roots[i]];
    (axes[i].from < 0 ? stretch.first : stretch.last) += (axes[i].extent - 1) * axes[i].from;
  }
  bool has_strides = true;
  for (int r = 0; r < roots_.size(); ++r) {
    const int64_t run = factors_of(roots_[r]).back().extent;
    has_strides &= roots_[r].factors == 1 || stretches[r].first / run == stretches[r].last / run;
  }

  if (!has_strides) {  // the stretches are laid out in the order of the block's axes
    start = scratch;
    int64_t bytes = size_of(encoding_.dtype);
    for (Stretch& stretch : stretches) stretch.bytes = 0;
    for (int i = axes.size() - 1; i >= 0; --i) {
      if (roots[i] < 0 || stretches[roots[i]].bytes != 0) continue;
      const Root& root = roots_[roots[i]];
      if (root.factors == 1 && factors_of(root)[0].from == 0) continue;
      Stretch& stretch = stretches[roots[i]];
      stretch.bytes = bytes;
      start += (stretch.start - stretch.first) * bytes;
      bytes *= stretch.last + 1 - stretch.first;
    }
    AxisList box;
    write_out(stretches, 0, data_, scratch, box);
  }
  for (int i = 0; i < axes.size(); ++i) {
    axes[i].from = roots[i] < 0 ? 0 : axes[i].from * stretches[roots[i]].bytes;
  }
  return start;
}

// `box` has the axes that the roots before this one gave.
void Locator::write_out(const Stretches& stretches, int root, const std::byte* from, std::byte* to,
                        AxisList& box) const {
  if (root == roots_.size()) {
    AxisList axes = box;
    MoveAhead idle;
    return move_block(from, to, axes, size_of(encoding_.dtype), idle);
  }
  const auto [first, start, last, bytes] = stretches[root];
  AxisList factors(factors_of(roots_[root]));
  for (Axis& factor : factors) factor.to *= bytes;
  for_each_box(
      factors, first, (bytes == 0 ? first : last) + 1, {0, -first * bytes}, box,
      [&](Offsets at) { write_out(stretches, root + 1, from + at.from, to + at.to, box); });
}

}  // namespace axfold::cpu
