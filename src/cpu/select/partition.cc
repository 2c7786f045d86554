// Quantiles of slices that a worker can hold whole.
#include "cpu/select/neighbours.h"

namespace axfold::cpu {
namespace {

template <class Key>
void run(const QuantileCall& call) {
  const Quantiles& job = call.job;
  const SliceReader& reader = call.reader;
  const KeyCoding coding = ascending_keys(reader.dtype());
  const int64_t length = reader.length();
  const int64_t pitch = round_up(length, kLeastKeyRow) + kLeastKeyRow;
  struct Worker {
    ReadBuffers buffers;
    Key* rows;
    Key* spare;
    Key* found;
    Missing* missing;
    WantedRanks wanted;
    Neighbours<Key> neighbours;
  };
  const auto make_worker = [&](Arena& arena, int /*worker*/) {
    const int64_t slices = reader.most_grouped();
    return Worker{reader.make_buffers(arena),
                  arena.take<Key>(slices * pitch),
                  arena.take<Key>(length),
                  arena.take<Key>(2 * job.levels.size()),
                  arena.take<Missing>(slices),
                  WantedRanks(job.levels, arena),
                  Neighbours<Key>(arena, slices * job.levels.size())};
  };
  Crew<Worker> crew(call.plan, reader.groups(), call.budget_bytes, call.context, make_worker);

  crew.for_each_group(
      4 * reader.most_grouped() * length * int64_t{sizeof(Key)},
      [&](const Team& team, int64_t index) {
        Worker& worker = crew[team.first];
        const Window group = reader.group(index);
        std::fill_n(worker.missing, group.count, Missing());
        Lookahead ahead;
        for (int64_t i = 0, done = 0; i < reader.pieces(); ++i) {
          const Window piece = reader.piece(i);
          reader.aim_past(index, i, i + 1 < reader.pieces() ? 1 : 2, ahead);
          const Lines source = reader.rows(group, piece, worker.buffers);
          for (int64_t slice = 0; slice < group.count; ++slice) {
            worker.missing[slice] += fill_row(source, slice, piece.count, coding,
                                              worker.rows + slice * pitch + done, ahead);
          }
          done += piece.count;
        }
        for (int64_t slice = 0; slice < group.count; ++slice) {
          worker.wanted.aim(count_present(length, worker.missing[slice], job.skips_nan));
          row_kernels<Key>().select(worker.rows + slice * pitch, worker.spare, length,
                                    worker.wanted.data(), worker.wanted.size(), worker.found,
                                    ahead);
          worker.wanted.record(worker.found, worker.neighbours, slice, group.count);
        }
        worker.neighbours.write(job, group, group.count, 0, job.levels.size(), true);
      });
}

}  // namespace

void by_partition(const QuantileCall& call) {
  with_row_key(call.plan.key_bytes, [&]<class Key>(Key) { run<Key>(call); });
}

}  // namespace axfold::cpu
