// The axis is cut into chunks, each with a table of its own, and the tables merge in order. A task
// takes a band of columns and a chunk. Where those are too few for the threads, it takes only a
// range of the groups, and passes over the other labels.
#include <algorithm>
#include <atomic>
#include <numeric>
#include <vector>

#include "cpu/float_mode.h"
#include "cpu/grouped/chunk_folder.h"
#include "cpu/tasks.h"
#include "plan/order.h"
#include "plan/tuning.h"

namespace axfold::cpu::grouped {
namespace {

using order::kLabelBlock;
using tuning::thresholds;

bool has_dense_rows(const Job& job) {
  return job.is_plain() && job.columns.back().strides[kX] == job.element_bytes();
}

int64_t block_length(const Job& job) { return std::clamp<int64_t>(job.length(), 1, kLabelBlock); }

// A table should fit L2, and so should a block that is staged.
int64_t band_width(const Job& job) {
  const int64_t bytes = job.element_bytes();
  const int64_t least = tuning::kLeastBandBytes / bytes;
  const int64_t fitting = tuning::kMostStateBytes / job.state_bytes() / job.groups();
  const int64_t most =
      has_dense_rows(job) ? std::max(thresholds.column_run_bytes / bytes, least) : least;
  const int64_t block = thresholds.staged_block_bytes / bytes / block_length(job);
  return std::max({std::min(job.inner_columns, std::clamp(fitting, least, most)),
                   std::min(block, fitting), job.reducer.vector_cells});
}

// A part of a dense row is staged only if it is less than a vector.
int64_t staged_elements(const Job& job, const Partition& bands) {
  const bool is_in_row = has_dense_rows(job) && bands[bands.rank() - 1].piece == bands.volume();
  return block_length(job) * (is_in_row ? job.reducer.vector_cells : bands.volume());
}

class Tables {
 public:
  Tables(const Job& job, const Integers& labels, const Receiver& receiver, const Context& context)
      : job_(job),
        labels_(labels),
        receiver_(receiver),
        bands_(job.cut_bands(band_width(job))),
        record_(job.record_for(bands_.volume())),
        areas_(job, bands_.volume(), staged_elements(job, bands_)),
        round_(order::label_round(std::abs(job.stride(kX)), job.groups(), job.reducer.fields)),
        worker_bytes_(areas_.end + ChunkFolder::scratch_bytes(round_, job.groups())),
        copies_(round_ > 0 ? 1 : order::table_copies(job.length(), job.groups())),
        chunk_length_(order::table_chunk(job.length(), job.groups())),
        chunks_(std::max<int64_t>(ceil_div(job.length(), chunk_length_), 1)) {
    const int64_t elements = (job.length() + job.groups()) * job.column_count;
    workers_ = tuning::workers_within_budget(
        tuning::workers_for(elements * job.element_bytes(), threads_of(context)), worker_bytes_,
        elements);
    const int64_t band_bytes = chunks_ * copies_ * (job.groups() + kForeignSlots) * record_.bytes;
    wave_ = std::min(std::max(thresholds.wave_bytes / band_bytes, ceil_div(workers_, chunks_)),
                     bands_.count());
    const int64_t wanted_ranges = std::max<int64_t>(workers_ / (wave_ * chunks_), 1);
    range_groups_ =
        std::min(std::max(ceil_div(job.groups(), wanted_ranges), thresholds.least_range_groups),
                 job.groups());
    ranges_ = ceil_div(job.groups(), range_groups_);
    records_ = copies_ * (range_groups_ + kForeignSlots);
    table_bytes_ = round_up(records_ * record_.bytes, kCacheLine) + kCacheLine;
  }

  // Bands go in waves, which bound the memory.
  std::optional<Escapes> run(const Context& context) {
    const int64_t parts = chunks_ * ranges_;
    const int64_t wave_bytes = wave_ * parts * table_bytes_;
    const bool is_small = wave_bytes <= tuning::kMostPartialBytes;  // a thread keeps its scratch
    const Scratch scratch(context, workers_ * worker_bytes_ + (is_small ? wave_bytes : 0));
    const Buffer large(is_small ? 0 : wave_bytes);
    large.prefer_huge_pages();
    tables_ = is_small ? scratch.data() + workers_ * worker_bytes_ : large.data();
    const int64_t count_pitch = round_up(records_, 16) + 16;  // no two threads share a line
    std::vector<int64_t> counts(receiver_.count ? parts * count_pitch : 0);
    std::vector<int64_t> starts;
    std::atomic<Escapes> escapes = 0;
    std::atomic<bool> is_valid = true;

    for (int64_t first_band = 0; first_band < bands_.count(); first_band += wave_) {
      const int64_t bands = std::min(wave_, bands_.count() - first_band);
      // Calls work(a band, its number in the wave, a part of the work, more scratch) for each pair.
      const auto share = [&](int64_t each, int64_t bytes, const auto& work) {
        for_each_block(context, workers_, bands * each, bytes, [&](int worker, int64_t task) {
          std::byte* const own = scratch.data() + worker * worker_bytes_;
          const RangeWatch watch(job_.reducer, job_.in.from.dtype);
          const ColumnBand band(job_, bands_.box(first_band + task / each), record_, areas_, own);
          work(band, task / each, task % each, own + areas_.end);
          if (const Escapes seen = watch.escapes(); seen != 0) escapes |= seen;
        });
      };
      const auto fold = [&](const ColumnBand& band, int64_t number, int64_t part,
                            std::byte* spare) {
        const bool counts_too = receiver_.count && first_band + number == 0;
        const int64_t first = part / ranges_ * chunk_length_;
        band.start(table(number, part), records_);
        ChunkFolder folder(job_, band,
                           {part % ranges_ * range_groups_, range_groups_, copies_, record_.bytes},
                           round_, table(number, part),
                           counts_too ? counts.data() + part * count_pitch : nullptr, spare);
        if (!folder.fold(labels_, first, std::min(first + chunk_length_, job_.length())))
          is_valid = false;
      };
      share(parts, chunk_length_ * bands_.volume() * job_.element_bytes(), fold);
      if (!is_valid) return std::nullopt;
      if (receiver_.count && first_band == 0) {
        starts = starts_from(counts, count_pitch);
        receiver_.count(starts.data());
      }
      const int64_t batches = ceil_div(range_groups_, areas_.batch_groups);
      share(ranges_ * batches, chunks_ * copies_ * areas_.batch_groups * record_.bytes,
            [&](const ColumnBand& band, int64_t number, int64_t batch, std::byte* /*spare*/) {
              finish(band, number, batch / batches, batch % batches * areas_.batch_groups,
                     starts.data());
            });
    }
    return escapes;
  }

 private:
  std::byte* table(int64_t band, int64_t part) const {
    return tables_ + (band * chunks_ * ranges_ + part) * table_bytes_;
  }

  std::vector<int64_t> starts_from(const std::vector<int64_t>& counts, int64_t pitch) const {
    std::vector<int64_t> starts(ranges_ * range_groups_ + 1);
    for (int64_t part = 0; part < chunks_ * ranges_; ++part) {
      int64_t* const totals = starts.data() + 1 + part % ranges_ * range_groups_;
      for (int64_t copy = 0; copy < copies_; ++copy) {
        const int64_t* const own =
            counts.data() + part * pitch + copy * (range_groups_ + kForeignSlots);
        for (int64_t slot = 0; slot < range_groups_; ++slot) totals[slot] += own[slot];
      }
    }
    std::partial_sum(starts.begin(), starts.end(), starts.begin());
    return starts;
  }

  void finish(const ColumnBand& band, int64_t number, int64_t range, int64_t slot,
              const int64_t* starts) const {
    const int64_t first = range * range_groups_ + slot;
    const int64_t count =
        std::min({areas_.batch_groups, range_groups_ - slot, job_.groups() - first});
    if (count <= 0) return;
    for (int64_t chunk = 0; chunk < chunks_; ++chunk) {
      for (int64_t copy = 0; copy < copies_; ++copy) {
        const std::byte* const records =
            table(number, chunk * ranges_ + range) +
            (copy * (range_groups_ + kForeignSlots) + slot) * record_.bytes;
        if (chunk + copy == 0) {
          band.begin_batch(records, count);
        } else {
          band.merge_into_batch(0, records, count);
        }
      }
    }
    band.deliver_batch(first, count, starts, receiver_);
  }

  const Job& job_;
  const Integers& labels_;
  const Receiver& receiver_;
  Partition bands_;
  RecordShape record_;
  BandAreas areas_;
  int64_t round_;
  int64_t worker_bytes_;
  int64_t copies_;
  int64_t chunk_length_;
  int64_t chunks_;
  int workers_;
  int64_t wave_;  // bands
  int64_t range_groups_;
  int64_t ranges_;
  int64_t records_;  // in a table
  int64_t table_bytes_;
  std::byte* tables_ = nullptr;
};

}  // namespace

std::optional<Escapes> fold_tables(const Job& job, const Integers& labels, const Receiver& receiver,
                                   const Context& context) {
  const ExactComparisons exact(job.reducer.order_free);
  return Tables(job, labels, receiver, context).run(context);
}

}  // namespace axfold::cpu::grouped
