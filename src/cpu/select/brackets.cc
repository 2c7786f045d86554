// A few quantiles of long slices, in one reading, after Floyd and Rivest (1975).
//
// A sample gives each quantile a *bracket*: a range of keys that nearly always holds it. The
// reading counts the keys below each bracket, and copies those inside it. The quantile is then
// selected among the copies. An end that ties may stand for any share of the slice, so it becomes a
// bracket of its own, whose keys need only be counted.
#include <atomic>
#include <cmath>

#include "cpu/select/neighbours.h"
#include "plan/select_tuning.h"

namespace axfold::cpu {
namespace {

// A level's bracket, and each of its ends.
constexpr int64_t kMostRanges = 3 * tuning::kMostBrackets;

using Spans = detail::InlineVector<RankRange, kMaxRank>;
static_assert(tuning::kMostBrackets <= kMaxRank);

template <class Key>
class Driver {
 public:
  explicit Driver(const QuantileCall& call)
      : job_(call.job),
        reader_(call.reader),
        plan_(call.plan),
        coding_(ascending_keys(reader_.dtype())),
        pitch_(row_pitch<Key>(plan_.capacity)),
        has_failed_(reader_.bands() * reader_.widest_band()),
        crew_(plan_, reader_.bands(), call.budget_bytes, call.context,
              [&](Arena& arena, int worker) { return make_worker(arena, worker); }) {}

  std::vector<SelectOffsets> run() {
    crew_.for_each_band(reader_.widest_band() * reader_.length() * int64_t{sizeof(Key)},
                        [&](const Team& team, int64_t band) { do_band(team, band); });
    std::vector<SelectOffsets> failed;
    const int64_t each = reader_.widest_band();
    for (int64_t i = 0; i < std::ssize(has_failed_); ++i) {
      if (has_failed_[i] != 0) failed.push_back(reader_.band(i / each).offsets_of(i % each));
    }
    return failed;
  }

 private:
  // Ascending, and apart from each other.
  struct Brackets {
    KeyRange<Key> ranges[kMostRanges];
    int count;
    alignas(kCacheLine) int64_t copied;  // which goes on past the capacity
  };
  struct Tally {
    Missing missing;
    Sifted sifted[kMostRanges];
  };
  struct Worker {
    ReadBuffers buffers;
    Key* keys;
    Key* kept;
    Tally* tallies;  // for each slice
    Key* spare;
    WantedRanks wanted;
    // Only a team's first has these.
    Brackets* brackets;
    Key* copies;
    Neighbours<Key> neighbours;
  };

  Worker make_worker(Arena& arena, int worker) const {
    const int64_t slices = reader_.widest_band();
    const int64_t led = worker == 0 || !plan_.shares_bands ? slices : 0;
    return {reader_.make_buffers(arena),
            arena.take<Key>(reader_.longest_block()),
            arena.take<Key>(reader_.longest_block()),
            arena.take<Tally>(slices),
            arena.take<Key>(led > 0 || worker < slices ? plan_.capacity : 0),
            WantedRanks(job_, arena),
            arena.take<Brackets>(led),
            arena.take<Key>(led * pitch_),
            Neighbours<Key>(arena, led * job_.levels.size())};
  }

  // The ranks in a sample that bracket each level, in order, with those that meet joined.
  Spans bracket_ranks(int64_t count) const {
    Spans each;
    for (const double q : job_.levels.q) {
      const double deviation = std::sqrt(count * q * (1 - q));
      const double reach = tuning::select_thresholds.bracket_reach * deviation + 2;
      each.push_back({static_cast<int64_t>(std::floor(count * q - reach)),
                      static_cast<int64_t>(count * q + reach)});
    }
    sort_descending(each, [](RankRange span) { return -span.first; });
    Spans joined;
    for (const RankRange span : each) {
      if (joined.empty() || span.first > joined.back().last + 2) joined.push_back(span);
      joined.back().last = std::max(joined.back().last, span.last);
    }
    return joined;
  }

  void set_brackets(Worker& worker, const SelectOffsets& slice, Key* sample,
                    Brackets& brackets) const {
    const Missing missing =
        fill_sample(reader_, slice, plan_.sample, coding_, worker.buffers, sample);
    const int64_t count = plan_.sample - missing.nans - missing.absent;
    const Spans spans = bracket_ranks(count);

    // Each end, and the key just beyond it, which shows a tie.
    int64_t ranks[4 * tuning::kMostBrackets];
    Key found[4 * tuning::kMostBrackets];
    int64_t* next = ranks;
    for (const auto [first, last] : spans) {
      for (const int64_t rank : {first - 1, first, last, last + 1}) {
        *next++ = std::clamp<int64_t>(rank, 0, std::max<int64_t>(count - 1, 0));
      }
    }
    Lookahead idle;
    kernels_.select(sample, worker.spare, plan_.sample, ranks, next - ranks, found, idle);

    brackets.count = 0;
    brackets.copied = 0;
    Key lowest = static_cast<Key>(~coding_.absent);  // that no bracket has yet
    const auto add = [&](Key low, Key high) {
      const KeyRange<Key> range{std::max(low, lowest), std::min(high, highest())};
      if (range.low > range.high) return;
      brackets.ranges[brackets.count++] = range;
      lowest = range.high + 1;
    };
    for (int i = 0; i < spans.size(); ++i) {
      const Key* const ends = found + 4 * i;
      const bool has_low = spans[i].first >= 0;
      const bool has_high = spans[i].last < count;
      const Key high = has_high ? ends[2] : highest();
      if (has_low && ends[0] == ends[1]) add(ends[1], ends[1]);
      if (has_high && ends[2] == ends[3]) {
        if (high > lowest) add(has_low ? ends[1] : lowest, high - 1);
        add(high, high);
      } else {
        add(has_low ? ends[1] : lowest, high);
      }
    }
  }

  // Of the keys that a bracket may hold. An integer may lie above, with those that are absent.
  Key highest() const {
    return static_cast<Key>(coding_.magnitude != 0 ? coding_.infinity : coding_.absent - 1);
  }

  // Floats compare as their keys do, except for the zeros, whose keys are -1 and 0. Many brackets
  // are worth making keys for.
  bool sifts_floats(const Brackets& brackets, int64_t count) const {
    const auto parts_zeros = [](KeyRange<Key> range) { return range.low == 0 || range.high == -1; };
    return reader_.has_plain_floats() && count % patch_ == 0 &&
           brackets.count <= tuning::kFewQuantiles &&
           std::none_of(brackets.ranges, brackets.ranges + brackets.count, parts_zeros);
  }

  // Leaves the keys to be copied in the worker's `kept`, and returns how many there are.
  int64_t sift_line(const Worker& worker, const Lines& source, int64_t slice, int64_t count,
                    const Brackets& brackets, Lookahead& ahead) const {
    Tally& tally = worker.tallies[slice];
    const bool as_floats = sifts_floats(brackets, count);
    if (!as_floats) tally.missing += fill_row(source, slice, count, coding_, worker.keys, ahead);
    int64_t kept = 0;
    int64_t nans = 0;
    for (int i = 0; i < brackets.count; ++i) {
      const KeyRange<Key> range = brackets.ranges[i];
      const bool copies = range.low < range.high;
      const Sifted sifted =
          as_floats
              ? kernels_.sift_floats(source.elements + slice * source.stride, count, range,
                                     reinterpret_cast<std::byte*>(worker.keys + kept), nans, ahead)
              : kernels_.sift(worker.keys, count, range, copies ? worker.kept + kept : nullptr,
                              ahead);
      tally.sifted[i] += sifted;
      kept += copies ? sifted.inside : 0;
    }
    if (as_floats) {
      tally.missing.nans += nans;
      kernels_.fill(reinterpret_cast<std::byte*>(worker.keys), nullptr, kept, coding_, worker.kept,
                    ahead);
    }
    return kept;
  }

  void sift_block(const Worker& worker, const Worker& leader, const Window& band,
                  const Window& block, Lookahead& ahead) const {
    const Lines source = reader_.rows(band, block, worker.buffers);
    for (int64_t slice = 0; slice < band.count; ++slice) {
      Brackets& brackets = leader.brackets[slice];
      const int64_t kept = sift_line(worker, source, slice, block.count, brackets, ahead);
      if (kept == 0) continue;
      const int64_t at =
          std::atomic_ref(brackets.copied).fetch_add(kept, std::memory_order_relaxed);
      if (at + kept <= plan_.capacity)
        std::copy_n(worker.kept, kept, leader.copies + slice * pitch_ + at);
    }
  }

  bool find_ranks(Worker& worker, const Brackets& brackets, const Tally& tally, Key* copies,
                  Key* found) const {
    int64_t among_copies[2 * tuning::kMostBrackets];
    Key* destinations[2 * tuning::kMostBrackets];
    int count = 0;
    int bracket = 0;
    int64_t copied_before = 0;
    const auto end_of = [&](int i) { return tally.sifted[i].below + tally.sifted[i].inside; };
    const auto is_copied = [&](int i) { return brackets.ranges[i].low < brackets.ranges[i].high; };
    for (int64_t i = 0; i < worker.wanted.size(); ++i) {
      const int64_t rank = worker.wanted.data()[i];
      for (; bracket < brackets.count && rank >= end_of(bracket); ++bracket) {
        copied_before += is_copied(bracket) ? tally.sifted[bracket].inside : 0;
      }
      if (bracket == brackets.count) {
        if (bracket == 0 || brackets.ranges[bracket - 1].high < highest()) return false;
        found[i] = static_cast<Key>(coding_.absent);
      } else if (rank < tally.sifted[bracket].below) {
        return false;
      } else if (is_copied(bracket)) {
        among_copies[count] = copied_before + rank - tally.sifted[bracket].below;
        destinations[count++] = found + i;
      } else {
        found[i] = brackets.ranges[bracket].low;
      }
    }
    if (count > 0 && brackets.copied > plan_.capacity) return false;
    Key selected[2 * tuning::kMostBrackets];
    Lookahead idle;
    kernels_.select(copies, worker.spare, brackets.copied, among_copies, count, selected, idle);
    for (int i = 0; i < count; ++i) *destinations[i] = selected[i];
    return true;
  }

  void do_band(const Team& team, int64_t index) {
    const Window band = reader_.band(index);
    const Worker& leader = crew_[team.first];
    for (int i = 0; i < team.size; ++i)
      std::fill_n(crew_[team.first + i].tallies, band.count, Tally());
    team.for_each(band.count, [&](int worker, int64_t slice) {
      set_brackets(crew_[worker], band.offsets_of(slice), leader.copies + slice * pitch_,
                   leader.brackets[slice]);
    });
    const int64_t block_bytes = band.count * reader_.longest_block() * int64_t{sizeof(Key)};
    team.for_each_block(reader_.blocks(), block_bytes, [&](int worker, int64_t block) {
      Lookahead ahead;
      reader_.aim_past(index, block, leader.brackets[0].count + !reader_.has_plain_floats(), ahead);
      sift_block(crew_[worker], leader, band, reader_.block(block), ahead);
    });
    team.for_each(band.count, [&](int member, int64_t slice) {
      Worker& worker = crew_[member];
      const Brackets& brackets = leader.brackets[slice];
      Tally& tally = leader.tallies[slice];
      for (int other = 1; other < team.size; ++other) {
        const Tally& more = crew_[team.first + other].tallies[slice];
        tally.missing += more.missing;
        for (int i = 0; i < brackets.count; ++i) tally.sifted[i] += more.sifted[i];
      }
      worker.wanted.aim(count_present(reader_.length(), tally.missing, job_.skips_nan));
      Key found[2 * tuning::kMostBrackets] = {};
      has_failed_[index * reader_.widest_band() + slice] =
          !find_ranks(worker, brackets, tally, leader.copies + slice * pitch_, found);
      worker.wanted.record(found, leader.neighbours, slice, band.count);
    });
    leader.neighbours.write(job_, band, band.count, 0, job_.levels.size(), Mixing::kByFractions);
  }

  const Quantiles& job_;
  const SliceReader& reader_;
  const SelectPlan& plan_;
  const RowKernels<Key>& kernels_ = row_kernels<Key>();
  KeyCoding coding_;
  int64_t pitch_;
  int64_t patch_ = patch_of<Key>();
  std::vector<uint8_t> has_failed_;
  Crew<Worker> crew_;
};

}  // namespace

std::vector<SelectOffsets> by_brackets(const QuantileCall& call) {
  return call.plan.key_bytes == 4 ? Driver<int32_t>(call).run() : Driver<int64_t>(call).run();
}

}  // namespace axfold::cpu
