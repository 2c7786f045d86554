// The kernel of a reducer. Its team makes it a thread, a warp or a block for each row, or a band of
// narrow or wide columns; cuda/order.h says which, and in what order the arithmetic is done.
#pragma once

#include "cuda/kernels/elements.cuh"

namespace axfold::cuda {

template <class T, int kCount>
struct Group {
  static constexpr int size = kCount;
  const std::array<T, kGroup>& values;
  int64_t first_index;
  int64_t index_stride;

  AXFOLD_INLINE Lane<T> operator[](int k) const { return values[k]; }
};

template <class T, int kCount>
struct WeighedGroup {
  static constexpr int size = kCount;
  const std::array<T, kGroup>& values;
  const std::array<T, kGroup>& weights;
  int64_t first_index;
  int64_t index_stride;

  AXFOLD_INLINE reducers::Weighed<Lane<T>> operator[](int k) const {
    return {values[k], weights[k]};
  }
};

// A group's place in a slice. The last group along the inner axis may be short.
struct Piece {
  Run run;
  int64_t index;
};

// What one thread does.
struct Share {
  const std::byte* slice;
  int64_t output;
  int64_t first;  // its groups, a team's strands apart
  int64_t end;
  double scale;
};

__device__ __forceinline__ Piece locate(const FoldJob& job, const Share& share, int64_t group) {
  if (group >= share.end) return {{share.slice, 0}, 0};
  const auto place = job.walk.at(job.groups, group);
  const int64_t left = job.inner.extent - place.innermost * kGroup;
  return {{share.slice + place.offset[0], left < kGroup ? static_cast<int>(left) : kGroup},
          job.first_index + place.offset[1]};
}

template <class R, class T>
__device__ __forceinline__ void take_in(typename R::State& state, std::array<T, kGroup> values,
                                        const Piece& piece, int64_t index_stride) {
  if (piece.run.size == kGroup) {
    return R::fold(state, Group<T, kGroup>{values, piece.index, index_stride});
  }
#pragma unroll 1
  for (int k = 0; k < piece.run.size; ++k) {
    R::fold(state, Group<T, 1>{values, piece.index + k * index_stride, 0});
    shift_down(values);
  }
}

template <class R, class T>
inline constexpr bool kRescues = std::is_same_v<T, double>&& R::kScaling[0].power > 0;

// ---- With companions, elements are loaded one at a time.

// An element or its weight, as `as`. That at no address is the initial value.
AXFOLD_OUTLINE inline uint64_t load_selected(const FoldJob& job, const std::byte* at, int64_t place,
                                             bool wants_weight, DType as) {
  const CompanionJob& with = job.companions;
  const DType reads = job.from.through;
  if (at == nullptr) return converted(wants_weight ? with.one : with.initial, reads, as);
  const auto offsets = with.walk.at(with.places, place).offset;
  if (with.where != nullptr &&
      load_any(with.where + offsets[0], with.where_format, DType::kBool) == 0) {
    return wants_weight ? 0 : converted(with.stand_in, reads, as);
  }
  if (!wants_weight) return load_any(at, job.from, as);
  if (with.weights == nullptr) return converted(with.one, reads, as);
  return load_any(with.weights + offsets[1], with.weight_format, as);
}

// The group after a slice's last is its initial value.
__device__ __forceinline__ Piece locate_selected(const FoldJob& job, const Share& share,
                                                 int64_t group) {
  return group == job.groups.volume ? Piece{{nullptr, 1}, 0} : locate(job, share, group);
}

template <class T>
__device__ __forceinline__ std::array<T, kGroup> load_selected(const FoldJob& job,
                                                               const Share& share,
                                                               const Piece& piece,
                                                               bool wants_weights) {
  std::array<T, kGroup> values{};
  const int64_t place = share.output * job.companions.count + piece.index;
#pragma unroll 1
  for (int k = 0; k < kGroup; ++k) {
    shift_down(values);
    values.back() =
        k >= piece.run.size
            ? 0
            : from_raw<T>(load_selected(job, piece.run.first + k * job.inner.from,
                                        place + k * job.inner.to, wants_weights, kDTypeOf<T>));
  }
  return values;
}

template <class R, class T>
__device__ __forceinline__ void fold_weighed_share(typename R::State& state, const FoldJob& job,
                                                   const Share& share) {
  for (int64_t group = share.first; group < share.end; group += job.team.strands) {
    const Piece piece = locate_selected(job, share, group);
    std::array<T, kGroup> values = load_selected<T>(job, share, piece, false);
    std::array<T, kGroup> weights = load_selected<T>(job, share, piece, true);
    if constexpr (kRescues<R, T>) {
      for (T& value : values) value *= share.scale;
    }
    if (piece.run.size == kGroup) {
      R::fold(state, WeighedGroup<T, kGroup>{values, weights, piece.index, job.inner.to});
      continue;
    }
#pragma unroll 1
    for (int k = 0; k < piece.run.size; ++k) {
      R::fold(state, WeighedGroup<T, 1>{values, weights, piece.index + k * job.inner.to, 0});
      shift_down(values);
      shift_down(weights);
    }
  }
}

// One output for each thread. 64 bytes of working values are in flight at a time.
template <class R, class T>
__device__ __forceinline__ void fold_share(std::array<typename R::State, 1>& states,
                                           const FoldJob& job, const Share& share) {
  constexpr size_t kDepth = 8 / sizeof(T);
  for (int64_t group = share.first; group < share.end; group += kDepth * job.team.strands) {
    std::array<Piece, kDepth> pieces;
    std::array<Run, kDepth> runs;
#pragma unroll
    for (size_t d = 0; d < kDepth; ++d) {
      pieces[d] = locate(job, share, group + d * job.team.strands);
      runs[d] = pieces[d].run;
    }
    Values<T, kDepth, kGroup> values;
    if (job.companions.is_on) {
#pragma unroll
      for (size_t d = 0; d < kDepth; ++d) {
        const int64_t next = group + d * job.team.strands;
        if (next < share.end) pieces[d] = locate_selected(job, share, next);
        values[d] = load_selected<T>(job, share, pieces[d], false);
      }
    } else {
      values = load_runs<T, kGroup>(runs, job.inner.from, job.from);
    }
#pragma unroll 1
    for (size_t d = 0; d < kDepth; ++d) {
      if constexpr (kRescues<R, T>) {
        for (T& value : values[0]) value *= share.scale;
      }
      take_in<R>(states[0], values[0], pieces[0], job.inner.to);
      shift_down(values);
      shift_down(pieces);
    }
  }
}

// Neighbouring columns for each thread, from one load for each row.
template <class R, class T>
__device__ __forceinline__ void fold_share(std::array<typename R::State, kWideColumns>& states,
                                           const FoldJob& job, const Share& share) {
  for (int64_t group = share.first; group < share.end; group += job.team.strands) {
    const Piece piece = locate(job, share, group);
    std::array<Run, kGroup> rows;
#pragma unroll
    for (int k = 0; k < kGroup; ++k) {
      rows[k] = {piece.run.first + k * job.inner.from, k < piece.run.size ? kWideColumns : 0};
    }
    Values<T, kGroup, kWideColumns> values{};
    Usual<T>::find(job.from.dtype, [&]<class Stored>(Stored) { load_packs<Stored>(values, rows); });
#pragma unroll
    for (int column = 0; column < kWideColumns; ++column) {
      std::array<T, kGroup> down;
#pragma unroll
      for (int k = 0; k < kGroup; ++k) down[k] = values[k][column];
      take_in<R>(states[column], down, piece, job.inner.to);
    }
  }
}

template <class State>
__device__ __forceinline__ State shuffled_down(State state, int distance) {
  state.visit([&](auto& lane) { lane.value = __shfl_down_sync(~0U, lane.value, distance); });
  return state;
}

// Leaves the total in strand 0. Every thread of the block takes part.
template <class R>
__device__ __forceinline__ void merge_strands(typename R::State& state, const Team& team,
                                              int strand) {
  using State = typename R::State;
  const int thread = threadIdx.x;
#pragma unroll 1
  for (int half = team.strands / 2; half > 0; half /= 2) {
    const int distance = team.strands_adjacent ? half : half * team.across;
    State other = state;
    if (distance < kWarp) {
      other = shuffled_down(state, distance);
    } else {  // a thread writes its slot in one round only, so each round needs one barrier
      State* const slots = shared_memory<State>();
      if (strand >= half && strand < 2 * half) slots[thread] = state;
      __syncthreads();
      if (strand < half) other = slots[thread + distance];
    }
    if (strand < half) R::merge(state, other, 0);
  }
}

// ---- Results. See reducers/parameters.h for the float64 ones that are computed twice.

using reducers::kRescueScale;

// The scale that a result asks for: 1 if it can be trusted.
template <class R, int kResult>
__device__ __forceinline__ double scale_wanted(const FoldJob& job, int64_t offset) {
  constexpr double kLeast = R::kScaling[kResult].least_trusted();
  const Lane<double> result =
      from_raw<double>(load_any(job.out[kResult] + offset, job.to, DType::kFloat64));
  if (!all(is_finite(result))) return 1 / kRescueScale;
  return all(abs(result) < kLeast) ? kRescueScale : 1;
}

template <class R>
__device__ __forceinline__ double rescue_scale(const FoldJob& job, int64_t offset) {
  const double first = scale_wanted<R, 0>(job, offset);
  if constexpr (reducers::kResults<R> == 2) {
    if (first == 1) return scale_wanted<R, 1>(job, offset);
  }
  return first;
}

template <class R, class T, int kResult, class Result>
__device__ __forceinline__ void put(const FoldJob& job, int64_t offset, Result result,
                                    double scale) {
  if constexpr (kRescues<R, T>) {
    if (job.rescues) {
      if (scale_wanted<R, kResult>(job, offset) != scale) return;
      if (scale > 1 ? !all(is_finite(result)) : any(is_nan(result))) return;
      constexpr int kPower = R::kScaling[kResult].power;
      for (int i = 0; i < kPower; ++i)
        result = result * (scale > 1 ? 1 / kRescueScale : kRescueScale);
    }
  }
  store_value(job.out[kResult] + offset, job.to, result.value);
}

template <class R, class T>
__device__ __forceinline__ void finish(const typename R::State& state, const FoldJob& job,
                                       int64_t offset, double scale) {
  const auto result = R::finish(state, job.counts);
  if constexpr (reducers::kResults<R> == 2) {
    put<R, T, 0>(job, offset, result.first, scale);
    put<R, T, 1>(job, offset, result.second, scale);
  } else {
    put<R, T, 0>(job, offset, result, scale);
  }
}

// The 16-bit floats share the kernels of float32, and finish with the reducer `ForHalves`.
template <class R, class ForHalves>
struct Finisher {
  using Reducer = R;

  template <class T>
  __device__ __forceinline__ static void run(const typename R::State& state, const FoldJob& job,
                                             int64_t offset, double scale) {
    if constexpr (!std::is_same_v<ForHalves, R>) {
      if (size_of(job.to.dtype) == 2) {
        return finish<ForHalves, T>(reinterpreted<typename ForHalves::State>(state), job, offset,
                                    scale);
      }
    }
    finish<R, T>(state, job, offset, scale);
  }
};

// Reducers that differ only in finish() share a kernel.
template <class First, class... Others>
struct Finishers {
  using R = typename First::Reducer;

  __device__ __forceinline__ static void choose(int finisher, const auto& visit) {
    cuda::choose<First, Others...>(finisher, visit);
  }
};

// How many blocks should fit a multiprocessor. Left to choose, ptxas spills to fit one more.
template <class R, class T, int kColumns>
inline constexpr int kResidentBlocks = sizeof(typename R::State) <= 8 && sizeof(T) * kColumns == 4
                                           ? 3
                                           : 2;

template <class F, class T, int kColumns>
__global__ void __launch_bounds__(kBlock, (kResidentBlocks<typename F::R, T, kColumns>))
    fold_kernel(const __grid_constant__ FoldJob job) {
  using R = typename F::R;
  using State = typename R::State;
  const Team team = job.team;
  const unsigned fastest = team.strands_adjacent ? team.strands : team.across;
  const int low = threadIdx.x & (fastest - 1);
  const int high = threadIdx.x / fastest;
  const int strand = team.strands_adjacent ? low : high;
  const int64_t chunk = blockIdx.x / job.bands;
  const int64_t output =
      int64_t{blockIdx.x % job.bands} * team.across + (team.strands_adjacent ? high : low);

  bool active = output < job.kept.volume;
  const auto place = job.walk.at(job.kept, active ? output : 0);
  double scale = 1;
  if constexpr (kRescues<R, T>) {
    if (job.rescues) {
      F::choose(job.finisher, [&]<class Member>(Member) {
        scale = rescue_scale<typename Member::Reducer>(job, place.offset[1]);
      });
      active &= scale != 1;
      if (!__syncthreads_or(active)) return;
    }
  }

  std::array<State, kColumns> states;
  for (State& state : states) state = R::start();
  State* const partials = reinterpret_cast<State*>(job.partials);
  if (active && kColumns == 1 && job.merges) {
#pragma unroll 1
    for (int64_t i = strand; i < job.chunks; i += team.strands) {
      R::merge(states[0], partials[i * job.kept.volume + output], 0);
    }
  } else if (active) {
    const int64_t begin = chunk * job.chunk_groups;
    const int64_t end = chunk + 1 < job.chunks ? begin + job.chunk_groups
                                               : job.groups.volume + job.companions.has_initial;
    const Share share{job.in + place.offset[0], output, begin + strand, end, scale};
    if constexpr (R::kWeighed) {
      fold_weighed_share<R, T>(states[0], job, share);
    } else {
      fold_share<R, T>(states, job, share);
    }
  }

#pragma unroll 1
  for (int column = 0; column < kColumns; ++column) {
    if (column > 0) __syncthreads();  // the slots are used again
    merge_strands<R>(states[0], team, strand);
    if (active && strand == 0 && job.chunks > 1 && !job.merges) {
      partials[(chunk * job.kept.volume + output) * kColumns + column] = states[0];
    } else if (active && strand == 0) {
      F::choose(job.finisher, [&]<class Member>(Member) {
        Member::template run<T>(states[0], job, place.offset[1] + column * job.column_stride,
                                scale);
      });
    }
    shift_down(states);
  }
}

}  // namespace axfold::cuda
