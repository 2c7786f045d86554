// Seeded labels and segments, and the calls that take them.
#pragma once

#include <algorithm>
#include <numeric>

#include "companions.h"

namespace axfold::test {

using Places = std::vector<int64_t>;

// It ends at a page that may not be read.
inline Array integers_of(Random& random, const Places& integers) {
  Layout layout{.swapped = random.one_in(5), .fence = Fence::kAfter};
  return Array::of(random.pick({kInt64, kInt64, kInt32}), {std::ssize(integers)},
                   Values(integers.begin(), integers.end()), layout);
}

struct RandomGroups {
  RandomGroups(Random& random, const Dims& shape)
      : axis(static_cast<int>(random.below(shape.size()))),
        members(random.pick({1, 2, 5, 17, 90, 600})),
        result_shape(shape) {
    result_shape[axis] = std::ssize(members);
    random.one_in(2) ? deal_labels(random, shape[axis]) : cut_segments(random, shape[axis]);
  }

  void reduce(Reduction reduction, const ConstView& x, const View& out,
              const ReduceOptions& options = {}) const {
    if (by_labels) return group_reduce(reduction, x, {keys, axis, kFill}, out, options);
    segment_reduce(reduction, x, {keys, axis, indices, kFill}, out, options);
  }

  Array reduced(Reduction reduction, const ConstView& x, const ReduceOptions& options = {}) const {
    Array out(result_dtype(reduction, x.dtype, options), result_shape);
    reduce(reduction, x, out, options);
    return out;
  }

  void backward(Reduction reduction, const ConstView& x, const ConstView& y, const ConstView& dy,
                const View& dx, const BackwardOptions& options = {}) const {
    if (by_labels) return group_reduce_backward(reduction, x, {keys, axis}, y, dy, dx, options);
    segment_reduce_backward(reduction, x, {keys, axis, indices}, y, dy, dx, options);
  }

  static constexpr int64_t kFill = 1;

  int axis;
  std::vector<Places> members;
  Dims result_shape;
  bool by_labels = false;
  Array keys{kInt64, {0}};
  std::optional<Array> indices;

 private:
  void deal_labels(Random& random, int64_t length) {
    const int64_t run = random.pick({1, 1, 3, 30, 700});
    Places labels(length);
    for (int64_t place = 0, label = 0; place < length; ++place) {
      if (place % run == 0) label = random.below(std::ssize(members) + 1) - 1;
      labels[place] = label;
      if (label >= 0) members[label].push_back(place);
    }
    keys = integers_of(random, labels);
    by_labels = true;
  }

  void cut_segments(Random& random, int64_t length) {
    Places taken(length);
    std::iota(taken.begin(), taken.end(), 0);
    if (length > 0 && random.one_in(2)) {
      taken.resize(random.below(2 * length));
      for (int64_t& place : taken) place = random.below(length);
      indices = integers_of(random, taken);
    }
    Places ends(members.size(), std::ssize(taken));
    for (size_t i = 0; i + 1 < ends.size(); ++i) ends[i] = random.below(ends.back() + 1);
    std::ranges::sort(ends);
    Places lengths;
    for (int64_t first = 0; const int64_t end : ends) {
      members[lengths.size()].assign(taken.begin() + first, taken.begin() + end);
      lengths.push_back(end - std::exchange(first, end));
    }
    keys = integers_of(random, lengths);
  }
};

// Of rank 1 to 3, with about this many elements.
inline Dims shape_for_groups(Random& random, int64_t elements) {
  Dims shape;
  for (int64_t axes = random.below(3); axes > 0; --axes) {
    shape.push_back(random.pick({1, 2, 3, 4, 7, 16, 21, 40, 150}));
    elements /= shape.back();
  }
  shape.push_back(1 + random.below(elements + 1));
  std::swap(shape.back(), shape[random.below(shape.size())]);
  return shape;
}

}  // namespace axfold::test
