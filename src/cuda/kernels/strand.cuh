// What one thread of a fold does alone: its groups, and then its ends. See cuda/order.h.
#pragma once

#include "cuda/kernels/companions.cuh"

namespace axfold::cuda {

// The first kSize elements, each a lane, with its weight if the reducer takes one.
template <class Element, int kSize>
struct Group {
  static constexpr int size = kSize;
  static constexpr bool kIsLone = kSize == 1;
  const std::array<Element, kGroup>& elements;
  int64_t first_index;
  int64_t index_stride;

  AXFOLD_INLINE Element operator[](int k) const { return elements[k]; }
};

template <class R, int kSize = kGroup, class Element>
__device__ __forceinline__ void fold_group(typename R::State& state,
                                           const std::array<Element, kGroup>& elements,
                                           int64_t index, const FoldJob& job) {
  R::fold(state, Group<Element, kSize>{elements, index, job.element.to});
}

// Calls visit(a part's size, as a constant) for each part of an end.
__device__ __forceinline__ void for_each_part(int size, const auto& visit) {
  if (size >= 4) visit(std::integral_constant<int, 4>());
  if ((size & 3) == 3) return visit(std::integral_constant<int, 3>());
  if ((size & 3) == 2) return visit(std::integral_constant<int, 2>());
  if ((size & 3) == 1) return visit(std::integral_constant<int, 1>());
}

template <class T, class Held, size_t kSize>
__device__ __forceinline__ std::array<Lane<T>, kGroup> lanes_of(
    const std::array<Held, kSize>& values) {
  std::array<Lane<T>, kGroup> lanes{};
#pragma unroll
  for (size_t k = 0; k < kSize; ++k) lanes[k] = values[k];
  return lanes;
}

// A group or an end.
struct Piece {
  Run run;
  int64_t index;
};

struct Strand {
  const std::byte* slice;
  int64_t output;
  int chunk;
  int number;  // within the chunk

  __device__ __forceinline__ int64_t first_of(const Pieces& pieces) const {
    return int64_t{chunk} * pieces.in_chunk;
  }

  // How many of the pieces the chunk has.
  __device__ __forceinline__ int count(const Pieces& pieces) const {
    if (chunk < pieces.full_chunks) return pieces.in_chunk;
    return chunk == pieces.full_chunks ? pieces.in_next_chunk : 0;
  }

  __device__ __forceinline__ Piece locate(const FoldJob& job, const Pieces& pieces, int which,
                                          int size) const {
    const auto place = job.walk.at(pieces.span, first_of(pieces) + which);
    return {{slice + pieces.origin.from + place.offset[0], size},
            pieces.origin.to + place.offset[1]};
  }
};

// Makes what a reducer takes of a piece's values, its mask and its weights.
template <class R, class T>
class Selector {
 public:
  using Element = std::conditional_t<R::kWeighed, reducers::Weighed<Lane<T>>, Lane<T>>;
  using Elements = std::array<Element, kGroup>;

  __device__ __forceinline__ Selector(const FoldJob& job, int64_t output)
      : job_(job), first_place_(output * job.companions.count) {
    if (masks()) stand_in_ = working_value<T>(job, job.companions.stand_in);
    if constexpr (R::kWeighed) one_ = working_value<T>(job, job.companions.one);
  }

  __device__ __forceinline__ Elements load(const Piece& piece) const {
    const int64_t place = first_place_ + piece.index;
    PendingRun<T, kGroup> pending;
    pending.load(piece.run, job_.element.from, job_.from);
    const unsigned kept = masks() ? kept_in_group(job_, place, piece.run.size) : 0;
    auto values = pending.values(job_.from);
    leave_out(values, kept, stand_in_);
    if constexpr (R::kWeighed) {
      auto weights = weights_of_group(job_, place, piece.run.size, one_);
      leave_out(weights, kept, 0);
      Elements pairs;
#pragma unroll
      for (int k = 0; k < kGroup; ++k) pairs[k] = {values[k], weights[k]};
      return pairs;
    } else {
      return lanes_of<T>(values);
    }
  }

  __device__ __forceinline__ Elements initial() const {
    const T value = working_value<T>(job_, job_.companions.initial);
    if constexpr (R::kWeighed) {
      return {Element{value, one_}};
    } else {
      return {Element(value)};
    }
  }

 private:
  __device__ __forceinline__ bool masks() const { return job_.companions.where != nullptr; }

  __device__ __forceinline__ void leave_out(std::array<T, kGroup>& values, unsigned kept,
                                            T stand_in) const {
    if (!masks()) return;
#pragma unroll
    for (int k = 0; k < kGroup; ++k) values[k] = (kept >> k & 1) != 0 ? values[k] : stand_in;
  }

  const FoldJob& job_;
  int64_t first_place_;
  T stand_in_ = 0;
  T one_ = 0;
};

// The quick way through the groups. 128 bytes of them are in flight, held as T or a narrower float.
template <class R, class T, class Held>
__device__ __forceinline__ void fold_by_hops(typename R::State& state, const FoldJob& job,
                                             const Strand& strand) {
  constexpr int kDepth = 16 / sizeof(Held);
  const Hop& hop = job.hop;
  const auto place = job.walk.at(job.groups.span, strand.first_of(job.groups) + strand.number);
  const std::byte* at = strand.slice + place.offset[0];
  int64_t index = job.groups.origin.to + place.offset[1];
  auto position = static_cast<int>(place.position[0]);
  const int groups = strand.count(job.groups) - strand.number;
#pragma unroll 1
  for (int left = (groups + (1 << job.log_strands) - 1) >> job.log_strands; left > 0;
       left -= kDepth) {
    // Beyond its last group a thread loads the array's first, which costs less than a condition.
    std::array<Run, kDepth> runs;
    std::array<int64_t, kDepth> indices;
#pragma unroll
    for (int d = 0; d < kDepth; ++d) {
      runs[d] = {d == 0 || d < left ? at : job.in, kGroup};
      indices[d] = index;
      at += hop.plain.from;
      index += hop.plain.to;
      if ((position += hop.positions) >= hop.extent) {
        position -= hop.extent;
        at += hop.carry.from;
        index += hop.carry.to;
      }
    }
    const auto values = load_runs<Held, kGroup>(runs, job.element.from, job.from);
#pragma unroll
    for (int d = 0; d < kDepth; ++d) {
      if (d == 0 || d < left) fold_group<R>(state, lanes_of<T>(values[d]), indices[d], job);
    }
  }
}

// Narrower floats need no scale, and twice as many fit the registers.
template <class R, class T>
__device__ __forceinline__ void fold_by_hops(typename R::State& state, const FoldJob& job,
                                             const Strand& strand) {
  if constexpr (requires { typename R::Unscaled; }) {
    if (job.from.bytes < sizeof(T)) {
      return fold_by_hops<typename R::Unscaled, T, float>(R::without_scale(state), job, strand);
    }
  }
  fold_by_hops<R, T, T>(state, job, strand);
}

// Of any layout and dtype, with any companions.
template <class R, class T>
__device__ __forceinline__ void fold_strand(std::array<typename R::State, 1>& states,
                                            const FoldJob& job, const Strand& strand) {
  if constexpr (!R::kWeighed) {
    if (job.hops) fold_by_hops<R, T>(states[0], job, strand);
  }
  if (job.hops && job.end_size == 0) return;

  const Selector<R, T> selector(job, strand.output);
#pragma unroll 1
  for (int are_ends = job.hops; are_ends < 2; ++are_ends) {
    const Pieces& pieces = are_ends ? job.ends : job.groups;
    const int count = strand.count(pieces);
    // The initial value is one more end of the first chunk.
    const int with_initial = count + (are_ends && job.companions.has_initial && strand.chunk == 0);
#pragma unroll 1
    for (int which = strand.number; which < with_initial; which += 1 << job.log_strands) {
      const int size = which == count ? 1 : are_ends ? job.end_size : kGroup;
      const Piece piece = strand.locate(job, pieces, which, size);
      auto elements = which == count ? selector.initial() : selector.load(piece);
      if (!are_ends) {
        fold_group<R>(states[0], elements, piece.index, job);
        continue;
      }
      int64_t index = piece.index;
      for_each_part(size, [&](auto part) {
        fold_group<R, part.value>(states[0], elements, index, job);
        shift_down<4>(elements);
        index += 4 * job.element.to;
      });
    }
  }
}

// Of neighbouring columns, from one load for each row.
template <class R, class T>
__device__ __forceinline__ void fold_strand(std::array<typename R::State, kWideColumns>& states,
                                            const FoldJob& job, const Strand& strand) {
  // Takes the piece's first rows, and leaves it at the next.
  const auto fold_rows = [&](Piece& piece, auto size) {
    std::array<Run, size.value> rows;
#pragma unroll
    for (Run& row : rows) {
      row = {piece.run.first, kWideColumns};
      piece.run.first += job.element.from;
    }
    const auto values = load_packs<T, kWideColumns>(rows, job.from.dtype);
#pragma unroll
    for (int column = 0; column < kWideColumns; ++column) {
      std::array<Lane<T>, kGroup> down{};
#pragma unroll
      for (int k = 0; k < size.value; ++k) down[k] = values[k][column];
      fold_group<R, size.value>(states[column], down, piece.index, job);
    }
    piece.index += size.value * job.element.to;
  };
#pragma unroll 1
  for (int group = strand.number; group < strand.count(job.groups); group += 1 << job.log_strands) {
    Piece piece = strand.locate(job, job.groups, group, kGroup);
    fold_rows(piece, std::integral_constant<int, kGroup>());
  }
#pragma unroll 1
  for (int end = strand.number; end < strand.count(job.ends); end += 1 << job.log_strands) {
    Piece piece = strand.locate(job, job.ends, end, job.end_size);
    for_each_part(job.end_size, [&](auto size) { fold_rows(piece, size); });
  }
}

// Of a row that is at hand, in shared memory. Its indices count from 0 in ones.
template <class R, class T>
__device__ __forceinline__ void fold_staged_strand(typename R::State& state, const FoldJob& job,
                                                   const std::byte* row, int strand) {
  const auto stride = static_cast<int>(job.element.from);
  int whole = static_cast<int>(job.groups.span.volume) * kGroup;
#pragma unroll 1
  for (int k = strand * kGroup; k < whole; k += kGroup << job.log_strands) {
    const auto values =
        load_runs<T, kGroup>(std::array{Run{row + k * stride, kGroup}}, stride, job.from);
    fold_group<R>(state, lanes_of<T>(values[0]), k, job);
  }
  if (strand > 0) return;
  for_each_part(job.end_size, [&](auto size) {
    const std::array run = {Run{row + whole * stride, size.value}};
    const auto values = load_scalars<T, size.value>(run, stride, job.from.dtype);
    fold_group<R, size.value>(state, lanes_of<T>(values[0]), whole, job);
    whole += size.value;
  });
}

}  // namespace axfold::cuda
