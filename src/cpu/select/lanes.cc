// Quantiles of short slices. Each lane takes one.
#include <bit>
#include <utility>

#include "cpu/select/neighbours.h"
#include "plan/select_tuning.h"

namespace axfold::cpu {
namespace {

static_assert(tuning::kFewQuantiles <= kMostCountedLevels);

template <class Key>
class Driver {
 public:
  explicit Driver(const QuantileCall& call)
      : job_(call.job),
        reader_(call.reader),
        counts_ranks_(call.plan.method == SelectMethod::kCounting),
        coding_(ascending_keys(reader_.dtype())),
        lanes_(kernels().vector_bytes / int64_t{sizeof(Key)}),
        most_slices_(round_up(reader_.most_grouped(), lanes_)),
        levels_at_once_(
            std::clamp<int64_t>(tuning::kFinishedAtOnce / most_slices_, 1, job_.levels.size())),
        tabled_levels_(levels_worth_a_table()),
        crew_(call.plan, reader_.groups(), call.budget_bytes, call.context,
              [&](Arena& arena, int /*worker*/) { return make_worker(arena); }) {
    for (int64_t level = 0; level < job_.levels.size(); ++level) {
      const auto [rank, fraction] = job_.levels.position(level, reader_.length());
      wanted_ = {std::min(wanted_.first, rank), std::max(wanted_.last, rank + (fraction > 0))};
    }
  }

  void run() {
    crew_.for_each_group(
        4 * most_slices_ * reader_.length() * int64_t{sizeof(Key)},
        [&](const Team& team, int64_t group) { do_group(crew_[team.first], group); });
  }

 private:
  struct Worker {
    ReadBuffers buffers;
    Panels<Key> panels;
    Key* counts;
    Neighbours<Key> neighbours;
    // For each count, the position of a few levels, worked out when a slice first has gaps.
    Position* table;
    bool has_table = false;
  };

  Worker make_worker(Arena& arena) const {
    return {reader_.make_buffers(arena), make_panels<Key>(reader_, arena),
            arena.take<Key>(most_slices_), Neighbours<Key>(arena, levels_at_once_ * most_slices_),
            arena.take<Position>(tabled_levels_ * (reader_.length() + 1))};
  }

  int64_t levels_worth_a_table() const {
    const int64_t slices = reader_.groups() * most_slices_;
    const int64_t room = slices > reader_.length() ? 16 * tuning::kKiB / (reader_.length() + 1) : 0;
    return std::min(room, job_.levels.size());
  }

  void fill_table(Worker& worker) const {
    if (std::exchange(worker.has_table, true)) return;
    Position* next = worker.table;
    for (int64_t level = 0; level < tabled_levels_; ++level) {
      for (int64_t count = 0; count <= reader_.length(); ++count) {
        *next++ = job_.levels.position(level, count);
      }
    }
  }

  Position position_among(const Worker& worker, int64_t level, int64_t count) const {
    if (!worker.has_table || level >= tabled_levels_) return job_.levels.position(level, count);
    return worker.table[level * (reader_.length() + 1) + count];
  }

  // Leaves each panel as if it were sorted, wherever a level will look.
  void count_ranks(const Worker& worker, const Panels<Key>& panels, int64_t slices, bool has_gaps,
                   Lookahead& ahead) const {
    if (!has_gaps) std::fill_n(worker.counts, slices, static_cast<Key>(panels.steps));
    std::fill(worker.counts + slices, worker.counts + panels.count * lanes_, 0);
    Key ranks[2 * kMostCountedLevels * kCacheLine / sizeof(Key)];
    for (int64_t panel = 0; panel < panels.count; ++panel) {
      const Key* const counts = worker.counts + panel * lanes_;
      const bool is_as_before = panel > 0 && std::equal(counts, counts + lanes_, counts - lanes_);
      for (int64_t level = 0; level < job_.levels.size() && !is_as_before; ++level) {
        Position position{};
        for (int64_t lane = 0; lane < lanes_; ++lane) {
          if (lane == 0 || counts[lane] != counts[lane - 1])
            position = position_among(worker, level, counts[lane]);
          ranks[2 * level * lanes_ + lane] = static_cast<Key>(position.rank);
          ranks[(2 * level + 1) * lanes_ + lane] =
              static_cast<Key>(position.rank + (position.fraction > 0));
        }
      }
      Key* const keys = panels.keys + panel * panels.pitch;
      if (!kernels_.place_ranks(keys, panels.steps, counts, ranks, job_.levels.size(), coding_,
                                ahead)) {
        kernels_.sort({keys, 0, 1, panels.steps}, {0, panels.steps}, ahead);
      }
    }
  }

  // These two set the neighbours of one level, from `at` on.

  void pick_alike(const Worker& worker, const Panels<Key>& panels, Position position, int64_t at,
                  bool is_between) const {
    const Neighbours<Key>& into = worker.neighbours;
    kernels_.take_step(panels, position.rank, into.lower + at);
    if (!is_between) return;
    kernels_.take_step(panels, position.rank + (position.fraction > 0), into.upper + at);
    std::fill_n(into.finisher.fractions + at, panels.count * lanes_, position.fraction);
  }

  void pick_each(const Worker& worker, const Panels<Key>& panels, int64_t level, int64_t at) const {
    Key* __restrict const lower = worker.neighbours.lower + at;
    Key* __restrict const upper = worker.neighbours.upper + at;
    double* __restrict const fractions = worker.neighbours.finisher.fractions + at;
    const Key* const counts = worker.counts;
    const int64_t lanes = lanes_;
    const auto pick = [&](const auto& position_of) {
      for (int64_t panel = 0, slice = 0; panel < panels.count; ++panel) {
        const Key* const keys = panels.keys + panel * panels.pitch;
        for (int64_t lane = 0; lane < lanes; ++lane, ++slice) {
          const Position position = position_of(counts[slice]);
          lower[slice] = keys[position.rank * lanes + lane];
          upper[slice] = keys[(position.rank + 1) * lanes + lane];  // unused, if it is past the end
          fractions[slice] = position.fraction;
        }
      }
    };
    if (level >= tabled_levels_)
      return pick([&](Key count) { return job_.levels.position(level, count); });
    const Position* const table = worker.table + level * (reader_.length() + 1);
    pick([table](Key count) { return table[count]; });
  }

  void do_group(Worker& worker, int64_t index) const {
    const Window group = reader_.group(index);
    Panels<Key> panels = worker.panels;
    panels.count = ceil_div(group.count, lanes_);
    const int64_t pitch = panels.count * lanes_;
    const int64_t merges = std::bit_width(static_cast<uint64_t>(panels.steps - 1) / kPanelRun);
    Lookahead ahead;
    reader_.aim_past(index, 0, counts_ranks_ ? 2 + 5 * job_.levels.size() : 2 + 3 * merges / 2,
                     ahead);

    const Lines source = reader_.columns(group, lanes_, worker.buffers);
    const bool has_gaps = kernels_.fill(source, coding_, panels, ahead) || reader_.is_masked();
    if (has_gaps) {
      kernels_.count_present(source, coding_, panels, job_.skips_nan, worker.counts);
      fill_table(worker);
    }
    if (counts_ranks_) {
      count_ranks(worker, panels, group.count, has_gaps, ahead);
    } else {
      kernels_.sort(panels, has_gaps ? RankRange{0, panels.steps} : wanted_, ahead);
    }

    for (int64_t first = 0; first < job_.levels.size(); first += levels_at_once_) {
      const int64_t levels = std::min(levels_at_once_, job_.levels.size() - first);
      const auto position = [&](int64_t i) {
        return job_.levels.position(first + i, panels.steps);
      };
      bool is_between = has_gaps || job_.gives_between;
      for (int64_t i = 0; i < levels && !is_between; ++i) is_between = position(i).fraction > 0;
      for (int64_t i = 0; i < levels; ++i) {
        has_gaps ? pick_each(worker, panels, first + i, i * pitch)
                 : pick_alike(worker, panels, position(i), i * pitch, is_between);
      }
      worker.neighbours.write(job_, group, pitch, first, levels, is_between);
    }
  }

  const Quantiles& job_;
  const SliceReader& reader_;
  const PanelKernels<Key>& kernels_ = panel_kernels<Key>();
  bool counts_ranks_;
  KeyCoding coding_;
  int64_t lanes_;
  int64_t most_slices_;
  int64_t levels_at_once_;
  int64_t tabled_levels_;
  RankRange wanted_{INT64_MAX, 0};  // in a slice with no gaps
  Crew<Worker> crew_;
};

}  // namespace

void by_lanes(const QuantileCall& call) {
  with_key(call.plan.key_bytes, [&]<class Key>(Key) { Driver<Key>(call).run(); });
}

}  // namespace axfold::cpu
