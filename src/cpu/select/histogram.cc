// Any number of quantiles of one slice, of any length and content, in a bounded number of readings.
//
// Each reading counts the keys in some *bins*, by their leading bits. The bins that hold a wanted
// rank are split further for the next, the fuller the finer, and the others are dropped. A bin of
// one key gives its ranks at once, as all do for 8- and 16-bit types. When the rest fit in memory,
// or splitting gains no more, they are copied, a batch to a reading, and selected from.
#include <atomic>
#include <bit>

#include "cpu/select/neighbours.h"
#include "plan/select_tuning.h"

namespace axfold::cpu {
namespace {

// Dropped keys are spread over the first few bins, so that their counts do not wait on each other.
constexpr uint32_t kDroppedBins = 16;

// Leads from a bin to those of the next reading.
struct Split {
  uint32_t first_bin = 0;
  uint16_t mask = kDroppedBins - 1;
  uint8_t shift = 0;
};

struct Bin {
  uint32_t number;
  int free_bits;
  uint64_t lowest;  // counted from the lowest key
  int64_t below;
  int64_t count;
  int64_t first_rank;  // these two are places among the wanted ranks
  int64_t end_rank;
};

template <class Key>
class Driver {
 public:
  Driver(const QuantileCall& call, const SelectOffsets& slice)
      : job_(call.job),
        reader_(call.reader),
        slice_(Window::of_one(slice)),
        coding_(ascending_keys(reader_.dtype())),
        capacity_(call.plan.capacity),
        most_bins_(std::clamp<int64_t>(std::bit_ceil<uint64_t>(reader_.length() / 4), 256,
                                       tuning::select_thresholds.most_bins)),
        crew_(call.plan, 1, call.budget_bytes, call.context,
              [&](Arena& arena, int worker) { return make_worker(arena, worker); }) {}

  void run() {
    Worker& leader = crew_[0];
    const int bits = 8 * static_cast<int>(coding_.element_bytes);
    bins_ = {{0, bits, 0, 0, reader_.length(), 0, 0}};
    int64_t before = reader_.length();
    split_bins(1, before);
    const Missing missing = count_bins();
    leader.wanted.aim(count_present(reader_.length(), missing, job_.skips_nan));
    bins_[0].end_rank = leader.wanted.size();
    for (;;) {
      keep_wanted_bins();
      int64_t total = 0;
      int64_t fullest = 0;
      for (const Bin& bin : bins_) {
        total += bin.count;
        fullest = std::max(fullest, bin.count);
      }
      const bool has_stalled = splits_.size() > 1 && 2 * total > before && fullest <= capacity_;
      if (total <= capacity_ || has_stalled) break;
      split_bins(bin_count_, before = total);
      count_bins();
    }
    select_in_batches();
    leader.wanted.record(leader.found, leader.neighbours, 0, 1);
    leader.neighbours.write(job_, slice_, 1, 0, job_.levels.size(), Mixing::kByFractions);
  }

 private:
  using Unsigned = std::make_unsigned_t<Key>;

  struct Worker {
    ReadBuffers buffers;
    Key* keys;
    uint32_t* bins;
    int64_t* counts;
    Missing missing;
    // The rest are the leader's.
    Key* copies;
    Key* spare;
    Key* found;
    WantedRanks wanted;
    Neighbours<Key> neighbours;
  };

  Worker make_worker(Arena& arena, int worker) const {
    const int64_t levels = worker == 0 ? job_.levels.size() : 0;
    const int64_t capacity = worker == 0 ? capacity_ : 0;
    return {reader_.make_buffers(arena),
            arena.take<Key>(reader_.longest_block()),
            arena.take<uint32_t>(reader_.longest_block()),
            arena.take<int64_t>(kDroppedBins + most_bins_ + 4 * job_.levels.size()),
            {},
            arena.take<Key>(capacity),
            arena.take<Key>(capacity),
            arena.take<Key>(2 * levels),
            WantedRanks(job_, arena),
            Neighbours<Key>(arena, levels)};
  }

  // Calls visit(a worker that holds some keys and their bins, how many).
  void read(const auto& visit) {
    const auto origin = static_cast<Unsigned>(~coding_.absent);
    const int64_t block_bytes = 4 * reader_.longest_block() * int64_t{sizeof(Key)};
    crew_.everyone().for_each_block(reader_.blocks(), block_bytes, [&](int member, int64_t index) {
      Worker& worker = crew_[member];
      const Window block = reader_.block(index);
      const int64_t count = block.count;
      Lookahead idle;
      worker.missing += fill_row(reader_.rows(slice_, block, worker.buffers), 0, count, coding_,
                                 worker.keys, idle);
      const Key* __restrict const keys = worker.keys;
      uint32_t* __restrict const bins = worker.bins;
      const int first_shift = splits_[0][0].shift;
      for (int64_t i = 0; i < count; ++i)
        bins[i] = kDroppedBins + ((keys[i] - origin) >> first_shift);
      for (size_t depth = 1; depth < splits_.size(); ++depth) {
        const Split* const splits = splits_[depth].data();
        for (int64_t i = 0; i < count; ++i) {
          const Split split = splits[bins[i]];
          bins[i] = split.first_bin + ((keys[i] - origin) >> split.shift & split.mask);
        }
      }
      visit(worker, count);
    });
  }

  void split_bins(int64_t bins_before, int64_t total) {
    std::vector<Split>& splits = splits_.emplace_back(bins_before);
    bin_count_ = kDroppedBins;
    for (const Bin& bin : bins_) {
      const auto share = static_cast<uint64_t>(static_cast<double>(bin.count) / total * most_bins_);
      const int bits = std::clamp<int>(std::bit_width(share) - 1, 1, bin.free_bits);
      splits[bin.number] = {bin_count_, static_cast<uint16_t>((1 << bits) - 1),
                            static_cast<uint8_t>(bin.free_bits - bits)};
      bin_count_ += 1 << bits;
    }
  }

  // The totals go to the leader.
  Missing count_bins() {
    for (int i = 0; i < crew_.size(); ++i) std::fill_n(crew_[i].counts, bin_count_, 0);
    read([](const Worker& worker, int64_t count) {
      int64_t* const counts = worker.counts;
      const uint32_t* const bins = worker.bins;
      for (int64_t i = 0; i < count; ++i) ++counts[bins[i]];
    });
    Missing missing = crew_[0].missing;
    int64_t* const totals = crew_[0].counts;
    for (int i = 1; i < crew_.size(); ++i) {
      missing += crew_[i].missing;
      std::transform(totals, totals + bin_count_, crew_[i].counts, totals, std::plus());
    }
    return missing;
  }

  void keep_wanted_bins() {
    const Worker& leader = crew_[0];
    const int64_t* const ranks = leader.wanted.data();
    std::vector<Bin> kept;
    for (const Bin& whole : bins_) {
      const Split split = splits_.back()[whole.number];
      Bin bin{split.first_bin, split.shift, whole.lowest, whole.below, 0, 0, whole.first_rank};
      while (bin.end_rank < whole.end_rank) {
        bin.count = leader.counts[bin.number];
        bin.first_rank = bin.end_rank;
        while (bin.end_rank < whole.end_rank && ranks[bin.end_rank] < bin.below + bin.count)
          ++bin.end_rank;
        if (bin.free_bits == 0) {
          std::fill(leader.found + bin.first_rank, leader.found + bin.end_rank,
                    static_cast<Key>(bin.lowest + ~coding_.absent));
        } else if (bin.end_rank > bin.first_rank) {
          kept.push_back(bin);
        }
        ++bin.number;
        bin.lowest += uint64_t{1} << split.shift;
        bin.below += bin.count;
      }
    }
    bins_ = std::move(kept);
  }

  void select_in_batches() {
    const Worker& leader = crew_[0];
    splits_.emplace_back();
    std::vector<int64_t> among_copies;
    std::vector<Key> selected;
    for (auto first = bins_.begin(), end = first; first != bins_.end(); first = end) {
      splits_.back().assign(bin_count_, {0, 0, 0});  // bin 1 is copied, and bin 0 is not
      among_copies.clear();
      int64_t total = 0;
      for (; end != bins_.end() && total + end->count <= capacity_; total += end++->count) {
        splits_.back()[end->number].first_bin = 1;
        for (int64_t i = end->first_rank; i < end->end_rank; ++i) {
          among_copies.push_back(total + leader.wanted.data()[i] - end->below);
        }
      }
      copy_batch();
      selected.resize(among_copies.size());
      Lookahead idle;
      row_kernels<Key>().select(leader.copies, leader.spare, total, among_copies.data(),
                                std::ssize(among_copies), selected.data(), idle);
      const Key* next = selected.data();
      for (const Bin& bin : std::span(first, end)) {
        for (int64_t i = bin.first_rank; i < bin.end_rank; ++i) leader.found[i] = *next++;
      }
    }
  }

  void copy_batch() {
    std::atomic<int64_t> copied = 0;
    read([&](const Worker& worker, int64_t count) {
      Key* const keys = worker.keys;
      const uint32_t* const bins = worker.bins;
      int64_t kept = 0;
      for (int64_t i = 0; i < count; ++i) {
        const uint32_t is_kept = bins[i];
        keys[kept] = keys[i];
        kept += is_kept;
      }
      const int64_t at = copied.fetch_add(kept, std::memory_order_relaxed);
      if (at + kept <= capacity_) std::copy_n(keys, kept, crew_[0].copies + at);
    });
  }

  const Quantiles& job_;
  const SliceReader& reader_;
  Window slice_;
  KeyCoding coding_;
  int64_t capacity_;
  int64_t most_bins_;
  Crew<Worker> crew_;
  std::vector<Bin> bins_;                   // those that are wanted, in order
  std::vector<std::vector<Split>> splits_;  // for each reading so far
  uint32_t bin_count_ = 0;                  // of the last
};

}  // namespace

void by_histogram(const QuantileCall& call, const SelectOffsets& slice) {
  with_row_key(call.plan.key_bytes, [&]<class Key>(Key) { Driver<Key>(call, slice).run(); });
}

}  // namespace axfold::cpu
