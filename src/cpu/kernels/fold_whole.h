// The kernels that take short slices from the input to their results, with no state in memory.
#pragma once

#include "cpu/kernels/channels.h"
#include "cpu/kernels/fold.h"

namespace axfold::cpu::AXFOLD_TARGET {

// Calls fold(state, the panel at some line, cell, a Fetcher) for each vector of cells, and stores
// what that gives. The last of a line overlaps the one before. Each is finished a turn late, when
// its state is ready, so that the processor's window does not fill with instructions that wait.
template <class R, class V>
AXFOLD_INLINE bool finish_each(const Panel& given, const reducers::Counts& given_counts,
                               std::byte* results, Lookahead& lookahead, const auto& fold) {
  Panel panel = given;
  const reducers::Counts counts = given_counts;
  Fetcher ahead(lookahead);
  using Result = decltype(R::finish(R::start(), counts));
  const int64_t last = panel.width - V::kLanes;
  bool doubtful = false;
  for (int64_t line = 0; line < panel.lines.extent; ++line) {
    typename R::State earlier = R::start();
    for (int64_t wanted = 0, done = -1;; wanted += V::kLanes) {
      const int64_t cell = lesser(wanted, last);
      typename R::State state = R::start();
      if (done < last) [[likely]]
        fold(state, panel, cell, ahead);
      if (done >= 0) [[likely]] {
        std::byte* const out = results + done * kElementBytes<Result>;
        for (int i = 0; i < Result::kCount; ++i)
          fetch_into_l1(out, kRunLeadBytes + i * kVectorBytes);
        const Result result = R::finish(earlier, counts);
        result.store(out);
        doubtful |= is_doubtful<R, 0>(earlier, result);
      }
      if (done == last) break;
      earlier = state;
      done = cell;
    }
    ahead.take_back((-panel.width & (V::kLanes - 1)) * panel.steps.extent * kElementBytes<V>);
    results += panel.lines.to * kElementBytes<Result>;
    panel.in += panel.lines.from;
  }
  return doubtful;
}

// kSteps is 0, or the number of steps.
template <class R, class V, int kSteps>
bool fold_planes(const Panel& planes, const reducers::Counts& counts, std::byte* results,
                 Lookahead& lookahead) {
  const auto fold = [](auto& state, const Panel& panel, int64_t cell,
                       Fetcher& ahead) AXFOLD_LAMBDA {
    if constexpr (kSteps == 0) {
      fetch_rows<V>(panel, cell, panel.lines.from);
      fold_steps<R>(state, steps_at<V>(panel, cell), panel.steps.extent, ahead);
    } else {
      ahead.fetch(kSteps * V::kLanes * kElementBytes<V>);
      R::fold(state, FixedGroup<V, kSteps>{steps_at<V>(panel, cell)});
    }
  };
  return finish_each<R, V>(planes, counts, results, lookahead, fold);
}

// Images have so few planes that finding out how many would be half of the work.
template <class R, class V>
bool fold_whole(const Panel& panel, const reducers::Counts& counts, std::byte* results,
                Lookahead& ahead) {
  if (panel.steps.extent == 2) return fold_planes<R, V, 2>(panel, counts, results, ahead);
  if (panel.steps.extent == 3) return fold_planes<R, V, 3>(panel, counts, results, ahead);
  return fold_planes<R, V, 0>(panel, counts, results, ahead);
}

// The channels of a vector of points or pixels, sorted out in registers.
template <class V, int kSize>
struct ChannelGroup {
  using T = Stored<typename V::Element>;
  static constexpr int size = kSize;
  static constexpr bool kIsFew = kSize <= 4;

  AXFOLD_INLINE ChannelGroup(const Panel& panel, int64_t cell)
      : first_index(panel.first_index), index_stride(panel.steps.to) {
    load_channels<T, V::kLanes>(reinterpret_cast<const T*>(panel.in) + cell * kSize, channels);
  }
  // Not by index, which would put them in memory for the sake of some rare loop.
  AXFOLD_INLINE V operator[](int k) const {
    if (k == 0) return V(FromParts(), channels[0]);
    if (k == 1) return V(FromParts(), channels[1]);
    return V(FromParts(), k == kSize - 1 ? channels[kSize - 1] : channels[kSize - 2]);
  }

  hn::Vec<hn::FixedTag<T, V::kLanes>> channels[kSize];
  int64_t first_index;
  int64_t index_stride;
};

template <class R, class V, int kChannels>
bool fold_channels_of(const Panel& points, const reducers::Counts& counts, std::byte* results,
                      Lookahead& lookahead) {
  const auto fold = [](auto& state, const Panel& panel, int64_t cell, Fetcher& ahead)
                        AXFOLD_LAMBDA {
                          ahead.fetch(kChannels * V::kLanes * kElementBytes<V>);
                          R::fold(state, ChannelGroup<V, kChannels>(panel, cell));
                        };
  return finish_each<R, V>(points, counts, results, lookahead, fold);
}

template <class R, class V>
bool fold_channels(const Panel& panel, const reducers::Counts& counts, std::byte* results,
                   Lookahead& ahead) {
  if (panel.steps.extent == 2) return fold_channels_of<R, V, 2>(panel, counts, results, ahead);
  if (panel.steps.extent == 3) return fold_channels_of<R, V, 3>(panel, counts, results, ahead);
  return fold_channels_of<R, V, 4>(panel, counts, results, ahead);
}

}  // namespace axfold::cpu::AXFOLD_TARGET
