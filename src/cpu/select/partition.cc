// Quantiles of slices that can be held whole.
#include "cpu/select/neighbours.h"

namespace axfold::cpu {
namespace {

template <class Key>
class Driver {
 public:
  explicit Driver(const QuantileCall& call)
      : job_(call.job),
        reader_(call.reader),
        coding_(ascending_keys(reader_.dtype())),
        pitch_(row_pitch<Key>(reader_.length())),
        crew_(call.plan, reader_.bands(), call.budget_bytes, call.context,
              [&](Arena& arena, int worker) {
                return make_worker(arena, worker, worker == 0 || !call.plan.shares_bands);
              }) {}

  void run() {
    crew_.for_each_band(4 * reader_.widest_band() * reader_.length() * int64_t{sizeof(Key)},
                        [&](const Team& team, int64_t band) { do_band(team, band); });
  }

 private:
  struct Worker {
    ReadBuffers buffers;
    Missing* missing;  // for each slice
    Key* spare;
    Key* found;
    WantedRanks wanted;
    // Only a team's first has these.
    Key* rows;
    Neighbours<Key> neighbours;
  };

  Worker make_worker(Arena& arena, int worker, bool leads) const {
    const int64_t slices = reader_.widest_band();
    const int64_t led = leads ? slices : 0;
    return {reader_.make_buffers(arena),
            arena.take<Missing>(slices),
            arena.take<Key>(leads || worker < slices ? reader_.length() : 0),
            arena.take<Key>(2 * job_.levels.size()),
            WantedRanks(job_, arena),
            arena.take<Key>(led * pitch_),
            Neighbours<Key>(arena, led * job_.levels.size())};
  }

  void copy_block(const Worker& worker, const Window& band, int64_t index, Key* rows,
                  Lookahead& ahead) const {
    const Window block = reader_.block(index);
    const Lines source = reader_.rows(band, block, worker.buffers);
    Key* keys = rows + reader_.start_of_block(index);
    for (int64_t slice = 0; slice < band.count; ++slice, keys += pitch_) {
      if (block.count >= kLeastKeyRow) {
        worker.missing[slice] += fill_row(source, slice, block.count, coding_, keys, ahead);
        continue;
      }
      Key few[kLeastKeyRow];  // a whole vector would spill into the next block
      worker.missing[slice] += fill_row(source, slice, block.count, coding_, few, ahead);
      std::copy_n(few, block.count, keys);
    }
  }

  void do_band(const Team& team, int64_t index) {
    const Window band = reader_.band(index);
    const Worker& leader = crew_[team.first];
    for (int i = 0; i < team.size; ++i)
      std::fill_n(crew_[team.first + i].missing, band.count, Missing());
    // Alone, a worker goes on fetching the next band while it selects.
    Lookahead own;
    const int64_t block_bytes = band.count * reader_.longest_block() * int64_t{sizeof(Key)};
    team.for_each_block(reader_.blocks(), block_bytes, [&](int worker, int64_t block) {
      Lookahead shared;
      Lookahead& ahead = team.size == 1 ? own : shared;
      reader_.aim_past(index, block, block + 1 < reader_.blocks() ? 1 : 2, ahead);
      copy_block(crew_[worker], band, block, leader.rows, ahead);
    });
    team.for_each(band.count, [&](int member, int64_t slice) {
      Worker& worker = crew_[member];
      Missing missing;
      for (int i = 0; i < team.size; ++i) missing += crew_[team.first + i].missing[slice];
      worker.wanted.aim(count_present(reader_.length(), missing, job_.skips_nan));
      Lookahead idle;
      row_kernels<Key>().select(leader.rows + slice * pitch_, worker.spare, reader_.length(),
                                worker.wanted.data(), worker.wanted.size(), worker.found,
                                team.size == 1 ? own : idle);
      worker.wanted.record(worker.found, leader.neighbours, slice, band.count);
    });
    leader.neighbours.write(job_, band, band.count, 0, job_.levels.size(), Mixing::kByFractions);
  }

  const Quantiles& job_;
  const SliceReader& reader_;
  KeyCoding coding_;
  int64_t pitch_;
  Crew<Worker> crew_;
};

}  // namespace

void by_partition(const QuantileCall& call) {
  with_row_key(call.plan.key_bytes, [&]<class Key>(Key) { Driver<Key>(call).run(); });
}

}  // namespace axfold::cpu
