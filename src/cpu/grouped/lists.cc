// A task takes a band of columns and some groups, and folds each one's list of members into a
// record that stays in L1. A long list is first cut into pieces, which are tasks of their own.
#include <algorithm>
#include <atomic>
#include <numeric>
#include <ranges>
#include <vector>

#include "cpu/float_mode.h"
#include "cpu/grouped/column_band.h"
#include "cpu/tasks.h"
#include "plan/order.h"
#include "plan/tuning.h"
#include "tensor/layout.h"

namespace axfold::cpu::grouped {
namespace {

using tuning::thresholds;

// Wide rows are read a page at a time, if they have tasks enough. Columns that lie apart are as
// many as fill a staged block, or a vector.
int64_t band_width(const Job& job, int64_t members, int workers) {
  const int64_t bytes = job.element_bytes();
  const int64_t lanes = job.reducer.vector_cells;
  const int64_t most = std::max(thresholds.state_bytes / job.state_bytes(), lanes);
  const int64_t shared =
      job.column_count / ceil_div(tuning::kTasksPerWorker * workers, job.groups());
  const int64_t run =
      std::clamp(shared, tuning::kLeastBandBytes / bytes,
                 std::max(thresholds.column_run_bytes, tuning::kLeastBandBytes) / bytes);
  const int64_t block = thresholds.staged_block_bytes / bytes / std::max<int64_t>(members, 1);
  return std::min(most, std::max({std::min(job.inner_columns, run), block, lanes}));
}

class Lists {
 public:
  Lists(const Job& job, const Roster& roster, const Receiver& receiver, const Context& context)
      : job_(job),
        roster_(roster),
        receiver_(receiver),
        starts_(roster.starts().data()),
        members_(roster.starts().back()),
        bytes_((members_ + job.groups()) * job.column_count * job.element_bytes()),
        workers_(tuning::workers_for(bytes_, threads_of(context))),
        bands_(job.cut_bands(band_width(job, members_, workers_))),
        record_(job.record_for(bands_.volume())),
        areas_(job, bands_.volume(), thresholds.staged_block_bytes / job.element_bytes()),
        // The order is free where a state is large, and its pieces must not outweigh the input.
        piece_members_(
            std::max(order::list_piece(std::abs(job.stride(kX))), 32 * job.field_bytes)) {
    workers_ = tuning::workers_within_budget(workers_, areas_.end, bytes_ / job.element_bytes());
    for (int64_t group = 0; members_ > piece_members_ && group < job.groups(); ++group) {
      if (starts_[group + 1] - starts_[group] <= piece_members_) continue;
      for (int64_t first = starts_[group]; first < starts_[group + 1]; first += piece_members_) {
        pieces_.push_back({group, {first, std::min(first + piece_members_, starts_[group + 1])}});
      }
    }
  }

  Escapes run(const Context& context) {
    const Scratch scratch(context, workers_ * areas_.end);
    const int64_t bands = bands_.count();
    const int64_t pieces = std::ssize(pieces_);
    partial_bytes_ = round_up(record_.bytes, kCacheLine);
    partials_ = Buffer(bands * pieces * partial_bytes_);
    std::atomic<Escapes> escapes = 0;
    // Calls work(a band, its number, a part of the work, room for a batch's records) for each pair.
    const auto share = [&](int64_t parts, const auto& work) {
      for_each_task(context, workers_, parts * bands, [&](int worker, int64_t task) {
        std::byte* const own = scratch.data() + worker * areas_.end;
        const RangeWatch watch(job_.reducer, job_.in.from.dtype);
        const ColumnBand band(job_, bands_.box(task % bands), record_, areas_, own);
        work(band, task % bands, task / bands, band.batch_records());
        if (const Escapes seen = watch.escapes(); seen != 0) escapes |= seen;
      });
    };
    if (pieces > 0) {
      share(pieces, [&](const ColumnBand& band, int64_t number, int64_t piece, std::byte* records) {
        fold(band, pieces_[piece].bounds, 1, records);
        std::copy_n(records, record_.bytes, partial(number, piece));
      });
    }
    const int64_t tasks = tuning::tasks_for(bytes_, workers_) * (workers_ > 1 ? 2 : 1);
    const int64_t ranges = std::min(ceil_div(tasks, bands), job_.groups());
    share(ranges, [&](const ColumnBand& band, int64_t number, int64_t range, std::byte* records) {
      const int64_t end = range_start(range + 1, ranges);
      for (int64_t group = range_start(range, ranges); group < end; group += areas_.batch_groups) {
        finish(band, number, group, std::min(areas_.batch_groups, end - group), records);
      }
    });
    return escapes;
  }

 private:
  struct Piece {
    int64_t group;
    int64_t bounds[2];
  };

  std::byte* partial(int64_t band, int64_t piece) const {
    return partials_.data() + (band * std::ssize(pieces_) + piece) * partial_bytes_;
  }

  // Ranges have equal work, of which a group takes as much as a few members.
  int64_t range_start(int64_t range, int64_t ranges) const {
    const auto work_before = [&](const int64_t& start) { return start + 4 * (&start - starts_); };
    const int64_t* const end = starts_ + job_.groups();
    const int64_t wanted = ceil_div(work_before(*end), ranges) * range;
    return std::partition_point(starts_, end,
                                [&](const int64_t& start) { return work_before(start) < wanted; }) -
           starts_;
  }

  void fold(const ColumnBand& band, const int64_t* bounds, int64_t lists,
            std::byte* records) const {
    band.start(records, lists);
    Lookahead idle;
    band.fold_lists(bounds, lists, roster_.places(), piece_members_, records, idle);
  }

  void finish(const ColumnBand& band, int64_t number, int64_t first, int64_t count,
              std::byte* records) const {
    fold(band, starts_ + first, count, records);
    const States states = band.begin_batch(records, count);
    for (auto piece = std::ranges::lower_bound(pieces_, first, {}, &Piece::group);
         piece != pieces_.end() && piece->group < first + count; ++piece) {
      band.merge_into_batch(piece->group - first, partial(number, piece - pieces_.begin()), 1);
    }
    if (job_.reducer.indexed && roster_.places()) {
      std::byte* const indices = states.data + states.pitch;
      const int64_t cells = count * band.width();
      job_.reducer.field_bytes[1] == 4 ? make_places(reinterpret_cast<int32_t*>(indices), cells)
                                       : make_places(reinterpret_cast<int64_t*>(indices), cells);
    }
    band.deliver_batch(first, count, starts_, receiver_);
  }

  // From members' numbers. A state that has had no member has a greater one.
  template <class Index>
  void make_places(Index* indices, int64_t count) const {
    const std::optional<Integers>& places = roster_.places();
    for (Index& index : std::span(indices, count)) {
      if (places && index < members_) index = static_cast<Index>((*places)[index]);
    }
  }

  const Job& job_;
  const Roster& roster_;
  const Receiver& receiver_;
  const int64_t* starts_;
  int64_t members_;
  int64_t bytes_;
  int workers_;
  Partition bands_;
  RecordShape record_;
  BandAreas areas_;
  int64_t piece_members_;
  std::vector<Piece> pieces_;
  int64_t partial_bytes_ = 0;
  Buffer partials_;
};

}  // namespace

Escapes fold_lists(const Job& job, const Roster& roster, const Receiver& receiver,
                   const Context& context) {
  if (receiver.count) receiver.count(roster.starts().data());
  const ExactComparisons exact(job.reducer.order_free);
  return Lists(job, roster, receiver, context).run(context);
}

}  // namespace axfold::cpu::grouped
