// The order of arithmetic on a CPU, an element at a time, as docs/architecture.md words it. It
// shares the reducers with the library, but no constant, plan or kernel.
#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <optional>
#include <span>
#include <vector>

#include "reducers/reducer.h"

namespace axfold::test::model {

struct Axis {
  int64_t extent;
  int64_t stride;  // in bytes
};
using Axes = std::vector<Axis>;  // outermost first

// Elements of a slice. Each place along `strands` has a state, which takes all of `steps`.
struct Piece {
  int64_t start = 0;
  Axes strands;
  Axes steps;
  int64_t left_over = 0;  // of a plain row: its last elements, one for each of its last strands
};

inline int64_t count_of(const Axes& axes) {
  int64_t count = 1;
  for (const Axis& axis : axes) count *= axis.extent;
  return count;
}

inline int64_t divided_up(int64_t a, int64_t b) { return (a + b - 1) / b; }

// 1. Walk.
inline Piece walk(const Axes& reduced) {
  Piece slice;
  Axes sorted;
  for (const auto [extent, stride] : reduced) {
    if (stride < 0) slice.start += (extent - 1) * stride;
    if (extent > 1) sorted.push_back({extent, std::abs(stride)});
  }
  const auto depth = [](Axis axis) { return axis.stride == 0 ? INT64_MAX : axis.stride; };
  std::ranges::stable_sort(sorted, std::greater(), depth);
  for (Axis axis : sorted) {
    if (!slice.steps.empty() && slice.steps.back().stride == axis.extent * axis.stride) {
      axis.extent *= slice.steps.back().extent;
      slice.steps.pop_back();
    }
    slice.steps.push_back(axis);
  }
  return slice;
}

// 2. Strands. Returns the tail, if there is one.
inline std::vector<Piece> deal(Piece& body, int64_t stored_bytes, int64_t read_bytes) {
  const int64_t wanted = read_bytes == 8 ? 8 : 16;
  const bool is_row = !body.steps.empty() && body.steps.back().stride == stored_bytes;
  while (!body.steps.empty() && count_of(body.strands) < wanted) {
    const auto [extent, stride] = body.steps.back();
    const int64_t strands = count_of(body.strands);
    const int64_t steps = count_of(body.steps);
    if (extent * strands <= 512 && stride <= 64 * strands && steps >= 8 * extent) {
      body.strands.insert(body.strands.begin(), {extent, stride});
      body.steps.pop_back();
    } else if (stride < 256 && extent >= wanted * (stride > 64 ? 4 : 1) &&
               steps >= wanted * (is_row ? 4 : 16)) {
      Piece tail = body;
      tail.start += extent / wanted * wanted * stride;
      tail.steps.back().extent = extent % wanted;
      body.strands.insert(body.strands.begin(), {wanted, stride});
      body.steps.back() = {extent / wanted, stride * wanted};
      if (is_row && steps == extent && strands == 1 && extent <= 4096) {
        body.left_over = extent % wanted;
        return {};
      }
      if (extent % wanted > 0) return {tail};
    } else {
      break;
    }
  }
  Axes& steps = body.steps;
  if (steps.size() > 1 && steps.back().extent <= 4 && steps.back().stride >= 256) {
    const auto longest = std::ranges::max_element(steps, {}, &Axis::extent);
    if (longest->extent >= 8) std::rotate(longest, longest + 1, steps.end());
  }
  return {};
}

// 3. Chunks, in C order.
inline std::vector<Piece> cut(const Piece& body, int64_t count) {
  if (body.steps.empty()) return {body};
  const int64_t strands = count_of(body.strands);
  const bool is_wide = body.steps.back().stride >= (strands > 1 ? 4096 : 256);
  const auto root = static_cast<int64_t>(std::sqrt(is_wide ? count / strands : count));
  const auto chunks = static_cast<int64_t>(
      std::bit_floor<uint64_t>(std::clamp<int64_t>(root / (is_wide ? 8 : 48), 1, 256)));
  int64_t room = divided_up(divided_up(count_of(body.steps), chunks), 8) * 8;

  std::vector<Piece> pieces = {body};
  for (int axis = static_cast<int>(body.steps.size()) - 1; axis >= 0; --axis) {
    const auto [extent, stride] = body.steps[axis];
    const int64_t unit = axis + 1 == std::ssize(body.steps) ? 8 : 1;
    const int64_t parts = divided_up(extent, std::max<int64_t>(room, 1));
    const int64_t length = divided_up(divided_up(extent, parts), unit) * unit;
    room = length >= extent ? room / extent : 0;
    std::vector<Piece> finer;
    for (int64_t first = 0; first < extent; first += length) {
      for (Piece piece : pieces) {
        piece.start += first * stride;
        piece.steps[axis].extent = std::min(length, extent - first);
        finer.push_back(piece);
      }
    }
    pieces = finer;
  }
  return pieces;
}

template <class Element>
struct Group {
  const Element* elements;
  int size;
  Element operator[](int k) const { return elements[k]; }
};

// 4. Groups.
template <class R>
void take_run(typename R::State& state, const auto& load, const std::vector<int64_t>& offsets) {
  std::vector<decltype(load(0))> run;
  run.reserve(offsets.size());
  for (const int64_t offset : offsets) run.push_back(load(offset));
  for (int64_t i = 0; i < std::ssize(run); i += 8) {
    const int size = std::min<int64_t>(std::ssize(run) - i, 8);
    R::fold(state, Group<decltype(load(0))>{&run[i], size});
  }
}

template <class R>
void take(typename R::State& state, const auto& load, int64_t at, std::span<const Axis> steps,
          std::optional<int64_t> extra) {
  const auto [extent, stride] = steps.empty() ? Axis{1, 0} : steps.front();
  if (steps.size() > 1) {
    for (int64_t i = 0; i < extent; ++i)
      take<R>(state, load, at + i * stride, steps.subspan(1), {});
    return;
  }
  std::vector<int64_t> offsets(extent);
  for (int64_t i = 0; i < extent; ++i) offsets[i] = at + i * stride;
  if (extra) offsets.push_back(*extra);
  take_run<R>(state, load, offsets);
}

// 5. Merges of strands.
template <class R>
typename R::State fold(const auto& load, Piece piece, std::optional<int64_t> extra = {}) {
  typename R::State state = R::start();
  if (piece.strands.empty()) {
    take<R>(state, load, piece.start, piece.steps, extra);
    return state;
  }
  const Axis innermost = piece.strands.back();
  piece.strands.pop_back();
  std::vector<typename R::State> states;
  for (int64_t i = 0; i < innermost.extent; ++i, piece.start += innermost.stride) {
    const int64_t place = i - (innermost.extent - piece.left_over);  // among those left over
    if (place >= 0) {
      const auto [steps, stride] = piece.steps[0];
      extra = piece.start + steps * stride + (place - i) * innermost.stride;
    }
    states.push_back(fold<R>(load, piece, extra));
  }
  for (size_t gap = 1; gap < states.size(); gap *= 2) {
    for (size_t i = 0; i + gap < states.size(); i += 2 * gap)
      R::merge(states[i], states[i + gap], 0);
  }
  return states[0];
}

// The state of a slice that is not empty. load(offset in bytes) gives one lane.
template <class R>
typename R::State state_of(const auto& load, const Axes& reduced, int64_t stored_bytes,
                           int64_t read_bytes) {
  Piece body = walk(reduced);
  const std::vector<Piece> tail = deal(body, stored_bytes, read_bytes);
  std::vector<Piece> pieces = cut(body, count_of(reduced));
  pieces.insert(pieces.end(), tail.begin(), tail.end());
  typename R::State state = fold<R>(load, pieces[0]);
  for (size_t i = 1; i < pieces.size(); ++i) R::merge(state, fold<R>(load, pieces[i]), 0);
  return state;
}

}  // namespace axfold::test::model
