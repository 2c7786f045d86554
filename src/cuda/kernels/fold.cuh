// The kernels of a reducer. cuda/fold.cc chooses among them, and cuda/teams.h shapes their blocks.
#pragma once

#include "cuda/kernels/strand.cuh"

namespace axfold::cuda {

// A thread's place in its team.
struct Member {
  int strand;
  int across;
};

__device__ __forceinline__ Member member_of(const Team& team) {
  const int log_fastest = team.strands_adjacent ? team.log_strands : team.log_across;
  const int low = threadIdx.x & ((1 << log_fastest) - 1);
  const int high = threadIdx.x >> log_fastest;
  return team.strands_adjacent ? Member{low, high} : Member{high, low};
}

// Leaves the totals of the first `strands` in strand 0. Every thread of the block takes part.
template <class R, bool kCrossesWarps = true, class States>
__device__ __forceinline__ void merge_strands(States& states, const Team& team, int strand,
                                              int strands) {
#pragma unroll 1
  for (int gap = 1; gap < strands; gap *= 2) {
    const int distance = team.strands_adjacent ? gap : gap << team.log_across;
    const int place = strand & (2 * gap - 1);
    const bool takes = place == 0 && strand + gap < strands;
    States others = states;
    if (!kCrossesWarps || distance < kWarp) {
#pragma unroll
      for (auto& other : others) {
        other.visit([&](auto& lane) { lane.value = __shfl_down_sync(~0U, lane.value, distance); });
      }
    } else {  // a thread writes its slot in one round only, so each round needs one barrier
      States* const slots = shared_memory<States>();
      if (place == gap) slots[threadIdx.x] = states;
      __syncthreads();
      if (takes) others = slots[threadIdx.x + distance];
    }
    if (!takes) continue;
#pragma unroll
    for (size_t i = 0; i < states.size(); ++i) R::merge(states[i], others[i], 0);
  }
}

// Stores part(result) of neighbouring outputs.
template <class Result, size_t kCount>
__device__ __forceinline__ void put_results(const std::array<Result, kCount>& results,
                                            const auto& part, std::byte* first,
                                            const FoldJob& job) {
  using T = decltype(part(results[0]));
  Values<T, 1, kCount> values;
#pragma unroll
  for (size_t i = 0; i < kCount; ++i) values[0][i] = part(results[i]);
  if constexpr (kCount > 1 && std::is_floating_point_v<T>) {
    store_runs(values, {kCount}, first, job.next.to, 0, job.to);
  } else {
#pragma unroll
    for (size_t i = 0; i < kCount; ++i, first += job.next.to)
      store_value(first, job.to, values[0][i]);
  }
}

template <size_t kCount, class ItemAt>
__device__ __forceinline__ auto array_of(const ItemAt& item_at) {
  return [&]<size_t... kPlaces>(std::index_sequence<kPlaces...>) {
    return std::array{item_at(kPlaces)...};
  }
  (std::make_index_sequence<kCount>());
}

// The 16-bit floats share the kernels of float32, and finish with the reducer `ForHalves`.
template <class R, class ForHalves>
struct Finisher {
  using Reducer = R;

  template <class Finishing, size_t kCount>
  __device__ __forceinline__ static void put(const std::array<typename R::State, kCount>& states,
                                             const FoldJob& job, int64_t offset) {
    const auto results = array_of<kCount>([&](size_t i) {
      return Finishing::finish(reinterpreted<typename Finishing::State>(states[i]), job.counts);
    });
    if constexpr (reducers::kResults<R> == 2) {
      put_results(
          results, [](const auto& pair) { return pair.first.value; }, job.out[0] + offset, job);
      put_results(
          results, [](const auto& pair) { return pair.second.value; }, job.out[1] + offset, job);
    } else {
      put_results(
          results, [](const auto& lane) { return lane.value; }, job.out[0] + offset, job);
    }
  }

  __device__ __forceinline__ static void finish(const auto& states, const FoldJob& job,
                                                int64_t offset) {
    if constexpr (!std::is_same_v<ForHalves, R>) {
      if (job.to.bytes == 2) return put<ForHalves>(states, job, offset);
    }
    put<R>(states, job, offset);
  }
};

// Reducers that differ only in finish() share their kernels.
template <class First, class... Others>
struct Finishers {
  using R = typename First::Reducer;
  using State = typename R::State;

  // InRange starts from a scale that suits the finish.
  __device__ __forceinline__ static State start(const FoldJob& job) {
    State state = R::start();
    choose<First, Others...>(job.finisher, [&]<class F>(F) { state = F::Reducer::start(); });
    return state;
  }

  __device__ __forceinline__ static void finish(const auto& states, const FoldJob& job,
                                                int64_t offset) {
    choose<First, Others...>(job.finisher, [&]<class F>(F) { F::finish(states, job, offset); });
  }
};

// In the second pass, a strand is a run of the first's parts.
template <class R>
__device__ __forceinline__ void merge_run(typename R::State& state, const FoldJob& job,
                                          int64_t output, int strand) {
  const int first = strand * job.merged_run;
  const int end = first + job.merged_run < job.parts ? first + job.merged_run : job.parts;
  if (first >= end) return;
  const auto* partial =
      reinterpret_cast<const typename R::State*>(job.partials) + first * job.kept.volume + output;
  state = *partial;
#pragma unroll 1
  for (int part = first + 1; part < end; ++part) R::merge(state, *(partial += job.kept.volume), 0);
}

// How many blocks should fit a multiprocessor. Left to choose, ptxas spills to fit one more.
template <class F, class T, int kColumns>
inline constexpr int kResidentBlocks = [] {
  constexpr size_t kStateBytes = sizeof(typename F::State) * kColumns;
  if (kStateBytes <= 8 && !F::R::kIndexed) return 3;
  return std::is_integral_v<T> && kStateBytes >= 64 ? 1 : 2;  // sm_120 widens all integers at once
}();

template <class F, class T, int kColumns>
__global__ void __launch_bounds__(kBlock, (kResidentBlocks<F, T, kColumns>))
    fold_kernel(const __grid_constant__ FoldJob job) {
  using R = typename F::R;
  using State = typename F::State;
  const Team team = job.team;
  const Member member = member_of(team);
  const auto part = static_cast<int>(job.bands.divide(blockIdx.x));
  const int64_t band = blockIdx.x - part * static_cast<unsigned>(job.bands.value());
  const int64_t output = (band << team.log_across) + member.across;
  const bool active = output < job.kept.volume;
  const auto place = job.walk.at(job.kept, output);

  std::array<State, kColumns> states;
  for (State& state : states) state = F::start(job);
  const bool merges = kColumns == 1 && job.merged_run > 0;
  if (active && merges) {
    merge_run<R>(states[0], job, output, member.strand);
  } else if (active) {
    const int first_strand = (part & ((1 << job.log_split) - 1)) << team.log_strands;
    fold_strand<R, T>(
        states, job,
        {job.in + place.offset[0], output, part >> job.log_split, first_strand + member.strand});
  }

  merge_strands<R>(states, team, member.strand, job.live_strands);
  if (!active || member.strand > 0) return;
  if (job.parts > 1 && !merges) {
    reinterpret_cast<decltype(states)*>(job.partials)[part * job.kept.volume + output] = states;
  } else {
    F::finish(states, job, place.offset[1]);
  }
}

// Copies bytes to shared memory, where they keep their alignment. Nothing beside them is read.
__device__ __forceinline__ const std::byte* stage(const std::byte* from, int bytes, int threads) {
  constexpr int kDepth = 8;
  using Words = Pack<uint32_t, kPackBytes / 4>;
  const int lead = reinterpret_cast<uintptr_t>(from) % kPackBytes;
  std::byte* const to = shared_memory<std::byte>() + lead;
  const int head = std::min((kPackBytes - lead) % kPackBytes, bytes);
  const int tail = bytes - (bytes - head) % kPackBytes;
  const int thread = threadIdx.x;

  const int loose = thread < head ? thread : tail + thread - head;
  uint32_t loose_byte = 0;
  if (loose < bytes) loose_byte = load<uint8_t>(from + loose);
  const int stride = threads * kPackBytes;
#pragma unroll 1
  for (int first = head + thread * kPackBytes; first < tail; first += kDepth * stride) {
    Words packs[kDepth] = {};
#pragma unroll
    for (int d = 0; d < kDepth; ++d) {
      if (first + d * stride < tail) packs[d] = load<Words>(from + first + d * stride);
    }
#pragma unroll
    for (int d = 0; d < kDepth; ++d) {
      if (first + d * stride < tail) store(to + first + d * stride, packs[d]);
    }
  }
  if (loose < bytes) store(to + loose, static_cast<uint8_t>(loose_byte));
  __syncthreads();
  return to;
}

// A block fetches its rows together, as packs, whatever their length. A team then takes several.
template <class F, class T>
__global__ void __launch_bounds__(kBlock, 2)
    staged_fold_kernel(const __grid_constant__ FoldJob job) {
  using R = typename F::R;
  const Team team{job.team.log_strands, job.team.log_across, true};
  const Member member = member_of(team);
  const int64_t first = int64_t{blockIdx.x} * job.staged_rows;
  const auto rows = static_cast<int>(std::min<int64_t>(job.kept.volume - first, job.staged_rows));
  const auto pitch = static_cast<int>(job.next.from);
  const std::byte* const staged =
      stage(job.in + first * pitch, (rows - 1) * pitch + job.row_bytes, team.threads());

  int64_t offset = (first + member.across) * job.next.to;
#pragma unroll 1
  for (int round = 0; round < rows;
       round += team.across(), offset += job.next.to << team.log_across) {
    const int row = round + member.across;
    std::array states = {F::start(job)};
    if (row < rows) fold_staged_strand<R, T>(states[0], job, staged + row * pitch, member.strand);
    merge_strands<R, false>(states, team, member.strand, team.strands());
    if (row < rows && member.strand == 0) F::finish(states, job, offset);
  }
}

}  // namespace axfold::cuda
