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
        most_slices_(round_up(reader_.widest_band(), lanes_)),
        levels_at_once_(
            std::clamp<int64_t>(tuning::kFinishedAtOnce / most_slices_, 1, job_.levels.size())),
        tabled_levels_(levels_worth_a_table()),
        crew_(call.plan, reader_.bands(), call.budget_bytes, call.context,
              [&](Arena& arena, int /*worker*/) { return make_worker(arena); }) {
    for (int64_t level = 0; level < job_.levels.size(); ++level) {
      const auto [rank, fraction] = job_.levels.position(level, reader_.length());
      wanted_ = {std::min(wanted_.first, rank), std::max(wanted_.last, rank + (fraction > 0))};
    }
  }

  void run() {
    crew_.for_each_band(4 * most_slices_ * reader_.length() * int64_t{sizeof(Key)},
                        [&](const Team& team, int64_t band) { do_band(crew_[team.first], band); });
  }

 private:
  struct Worker {
    ReadBuffers buffers;
    Racks<Key> racks;
    Key* counts;
    Key* row;
    Key* spare;
    Neighbours<Key> neighbours;
    // For each count, the position of a few levels, worked out when a slice first has gaps.
    Position* table;
    bool has_table = false;
  };

  Worker make_worker(Arena& arena) const {
    return {reader_.make_buffers(arena),
            make_racks<Key>(reader_, arena),
            arena.take<Key>(most_slices_),
            arena.take<Key>(reader_.length()),
            arena.take<Key>(reader_.length()),
            Neighbours<Key>(arena, levels_at_once_ * most_slices_),
            arena.take<Position>(tabled_levels_ * (reader_.length() + 1))};
  }

  int64_t levels_worth_a_table() const {
    const int64_t slices = reader_.bands() * most_slices_;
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

  // For a rack that counting has given up on. Networks fall behind as lanes grow long, and sooner
  // on wide keys.
  void place_otherwise(const Worker& worker, Key* keys, const Key* ranks, Lookahead& ahead) const {
    const int64_t steps = reader_.length();
    if constexpr (sizeof(Key) >= 4) {
      if (steps * int64_t{sizeof(Key) == 8 ? 4 : 1} >= tuning::kLeastPartitionedLane) {
        for (int64_t lane = 0; lane < lanes_; ++lane) {
          Dims wanted;
          for (int64_t i = 0; i < 2 * job_.levels.size(); ++i)
            wanted.push_back(ranks[i * lanes_ + lane]);
          sort_descending(wanted, std::negate());
          for (int64_t step = 0; step < steps; ++step)
            worker.row[step] = keys[step * lanes_ + lane];
          Key found[2 * kMostCountedLevels];
          row_kernels<Key>().select(worker.row, worker.spare, steps, wanted.data(), wanted.size(),
                                    found, ahead);
          for (int i = 0; i < wanted.size(); ++i) keys[wanted[i] * lanes_ + lane] = found[i];
        }
        return;
      }
    }
    kernels_.sort({keys, 0, 1, steps}, {0, steps}, ahead);
  }

  // Leaves each rack as if it were sorted, wherever a level will look.
  void count_ranks(const Worker& worker, const Racks<Key>& racks, int64_t slices, bool has_gaps,
                   Lookahead& ahead) const {
    if (!has_gaps) std::fill_n(worker.counts, slices, static_cast<Key>(racks.steps));
    std::fill(worker.counts + slices, worker.counts + racks.count * lanes_, 0);
    Key ranks[2 * kMostCountedLevels * kCacheLine / sizeof(Key)];
    for (int64_t rack = 0; rack < racks.count; ++rack) {
      const Key* const counts = worker.counts + rack * lanes_;
      const bool is_as_before = rack > 0 && std::equal(counts, counts + lanes_, counts - lanes_);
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
      Key* const keys = racks.keys + rack * racks.pitch;
      if (!kernels_.place_ranks(keys, racks.steps, counts, ranks, job_.levels.size(), coding_,
                                ahead)) {
        place_otherwise(worker, keys, ranks, ahead);
      }
    }
  }

  // The next three set the neighbours of one level, from `at` on.

  void pick_alike(const Worker& worker, const Racks<Key>& racks, int64_t level, int64_t at,
                  Mixing mixing) const {
    const Neighbours<Key>& into = worker.neighbours;
    const auto [rank, fraction] = job_.levels.position(level, racks.steps);
    kernels_.take_step(racks, rank, into.lower + at);
    if (mixing != Mixing::kNone) kernels_.take_step(racks, rank + (fraction > 0), into.upper + at);
    if (mixing != Mixing::kByFractions) return;
    std::fill_n(into.finisher.fractions + at, racks.count * lanes_, fraction);
  }

  void pick_by_count(const Worker& worker, const Racks<Key>& racks, int64_t level, int64_t at,
                     Mixing mixing) const {
    const Neighbours<Key>& into = worker.neighbours;
    uint8_t lower[tuning::kMostBlendedSteps];
    uint8_t upper[tuning::kMostBlendedSteps];
    double fractions[tuning::kMostBlendedSteps + 1] = {job_.levels.position(level, 0).fraction};
    for (int64_t count = 1; count <= racks.steps; ++count) {
      const auto [rank, fraction] = position_among(worker, level, count);
      lower[count - 1] = rank;
      upper[count - 1] = rank + (fraction > 0);
      fractions[count] = fraction;
    }
    const auto none = static_cast<Key>(coding_.absent);
    kernels_.take_by_count(racks, worker.counts, lower, none, into.lower + at);
    if (mixing != Mixing::kNone)
      kernels_.take_by_count(racks, worker.counts, upper, none, into.upper + at);
    if (mixing != Mixing::kByFractions) return;
    std::transform(worker.counts, worker.counts + racks.count * lanes_,
                   into.finisher.fractions + at, [&](Key count) { return fractions[count]; });
  }

  void pick_each(const Worker& worker, const Racks<Key>& racks, int64_t level, int64_t at) const {
    const Neighbours<Key>& into = worker.neighbours;
    const auto none = static_cast<Key>(coding_.absent);
    for (int64_t rack = 0; rack < racks.count; ++rack) {
      const Key* const keys = racks.keys + rack * racks.pitch;
      for (int64_t lane = 0; lane < lanes_; ++lane, ++at) {
        const Key count = worker.counts[rack * lanes_ + lane];
        const auto [rank, fraction] = position_among(worker, level, count);
        into.lower[at] = count == 0 ? none : keys[rank * lanes_ + lane];
        into.upper[at] = keys[(rank + (fraction > 0)) * lanes_ + lane];
        into.finisher.fractions[at] = fraction;
      }
    }
  }

  // The least that some levels need. A slice with no result has the key of a NaN, if x holds
  // floats.
  Mixing mixing_for(int64_t first, int64_t levels, bool has_gaps) const {
    if (job_.gives_between || (has_gaps && !is_float(reader_.dtype()))) return Mixing::kByFractions;
    bool are_elements = true;
    bool are_halves = reader_.view(kOut).dtype == reader_.dtype() && is_float(reader_.dtype());
    for (int64_t level = first; level < first + levels; ++level) {
      const bool is_median =
          job_.levels.method == QuantileMethod::kLinear && job_.levels.q[level] == 0.5;
      are_elements &= has_gaps ? only_picks(job_.levels.method)
                               : job_.levels.position(level, reader_.length()).fraction == 0;
      are_halves &= is_median;
    }
    if (are_elements) return Mixing::kNone;
    return are_halves ? Mixing::kAverage : Mixing::kByFractions;
  }

  void do_band(Worker& worker, int64_t index) const {
    const Window band = reader_.band(index);
    Racks<Key> racks = worker.racks;
    racks.count = ceil_div(band.count, lanes_);
    const int64_t pitch = racks.count * lanes_;
    const int64_t merges = std::bit_width(static_cast<uint64_t>(racks.steps - 1) / kRackRun);
    Lookahead ahead;
    reader_.aim_past(index, 0, counts_ranks_ ? 2 + 5 * job_.levels.size() : 2 + 3 * merges / 2,
                     ahead);

    const Lines source = reader_.columns(band, lanes_, worker.buffers);
    const bool has_gaps = kernels_.fill(source, coding_, racks, ahead) || reader_.is_masked();
    if (has_gaps) {
      kernels_.count_present(source, coding_, racks, job_.skips_nan, worker.counts);
      fill_table(worker);
    }
    if (counts_ranks_) {
      count_ranks(worker, racks, band.count, has_gaps, ahead);
    } else {
      kernels_.sort(racks, has_gaps ? RankRange{0, racks.steps} : wanted_, ahead);
    }

    for (int64_t first = 0; first < job_.levels.size(); first += levels_at_once_) {
      const int64_t levels = std::min(levels_at_once_, job_.levels.size() - first);
      const Mixing mixing = mixing_for(first, levels, has_gaps);
      for (int64_t i = 0; i < levels; ++i) {
        if (!has_gaps) {
          pick_alike(worker, racks, first + i, i * pitch, mixing);
        } else if (racks.steps <= tuning::kMostBlendedSteps) {
          pick_by_count(worker, racks, first + i, i * pitch, mixing);
        } else {
          pick_each(worker, racks, first + i, i * pitch);
        }
      }
      worker.neighbours.write(job_, band, pitch, first, levels, mixing);
    }
  }

  const Quantiles& job_;
  const SliceReader& reader_;
  const RackKernels<Key>& kernels_ = rack_kernels<Key>();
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
