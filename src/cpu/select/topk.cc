// Both methods find only indices. The values are then copied from x, with whatever sign or payload
// their keys have lost.
#include "cpu/select/topk.h"

#include <cmath>
#include <cstring>
#include <memory>

#include "cpu/select/winners.h"
#include "plan/select_tuning.h"

namespace axfold::cpu {
namespace {

struct Call {
  const Topk& job;
  const SliceReader& reader;
  const SelectPlan& plan;
  KeyCoding coding;
  int64_t budget_bytes;
  const Context& context;
};

template <class Bits>
class Writer {
 public:
  explicit Writer(const SliceReader& reader)
      : x_(reader.data(kX)),
        values_(reader.data(kOut)),
        indices_(reader.data(kSecond)),
        strides_(reader.whole_slice().axes[0].strides),
        swaps_values_(encoding_of(reader.view(kX)) != encoding_of(reader.view(kOut))),
        swaps_indices_(reader.view(kSecond).byte_swapped) {}

  void write(const SelectOffsets& slice, int64_t place, int64_t index) const {
    Bits value;
    std::memcpy(&value, x_ + slice[kX] + index * strides_[kX], sizeof value);
    put(value, values_ + slice[kOut] + place * strides_[kOut], swaps_values_);
    put(index, indices_ + slice[kSecond] + place * strides_[kSecond], swaps_indices_);
  }

 private:
  static void put(auto bits, std::byte* to, bool swaps) {
    if (swaps) [[unlikely]]
      bits = __builtin_bswap64(bits) >> (64 - 8 * sizeof bits);
    std::memcpy(to, &bits, sizeof bits);
  }

  const std::byte* x_;
  std::byte* values_;
  std::byte* indices_;
  SelectOffsets strides_;
  bool swaps_values_;
  bool swaps_indices_;
};

template <class Key>
void by_insertion(const Call& call) {
  const SliceReader& reader = call.reader;
  const int64_t k = call.job.k;
  const int64_t lanes = kernels().vector_bytes / int64_t{sizeof(Key)};
  const int64_t most_slices = round_up(reader.widest_band(), lanes);
  struct Worker {
    ReadBuffers buffers;
    Racks<Key> racks;
    Key* indices;
  };
  Crew<Worker> crew(call.plan, reader.bands(), call.budget_bytes, call.context,
                    [&](Arena& arena, int /*worker*/) {
                      return Worker{reader.make_buffers(arena), make_racks<Key>(reader, arena),
                                    arena.take<Key>(most_slices * k)};
                    });
  const int64_t band_bytes = most_slices * reader.length() * int64_t{sizeof(Key)};
  crew.for_each_band(2 * band_bytes, [&](const Team& team, int64_t index) {
    const Worker& worker = crew[team.first];
    const Window band = reader.band(index);
    Racks<Key> racks = worker.racks;
    racks.count = ceil_div(band.count, lanes);
    Lookahead idle;
    Lookahead ahead;
    reader.aim_past(index, 0, 1, ahead);
    rack_kernels<Key>().fill(reader.columns(band, lanes, worker.buffers), call.coding, racks, idle);
    rack_kernels<Key>().insert_best(racks, k, worker.indices, ahead);
    with_key(call.coding.element_bytes, [&]<class Bits>(Bits) {
      band.for_each([writer = Writer<Bits>(reader), all = worker.indices, k, lanes](
                        int64_t slice, const SelectOffsets& at) {
        const Key* const indices = all + (slice & -lanes) * k + (slice & (lanes - 1));
        for (int64_t place = 0; place < k; ++place) writer.write(at, place, indices[place * lanes]);
      });
    });
  });
}

// Workers that share a band each take one part of its slices, since ties need an order.
template <class Key>
class Filter {
 public:
  explicit Filter(const Call& call)
      : call_(call),
        reader_(call.reader),
        room_(Winners<Key>::room_for(call.plan.capacity)),
        crew_(call.plan, reader_.bands(), call.budget_bytes, call.context,
              [&](Arena& arena, int /*worker*/) { return make_worker(arena); }) {}

  void run() {
    crew_.for_each_band(reader_.widest_band() * reader_.length() * int64_t{sizeof(Key)},
                        [&](const Team& team, int64_t band) { do_band(team, band); });
  }

 private:
  struct Progress {
    int64_t written = 0;
    std::optional<typename Winners<Key>::Last> last;
    bool trusts_sample = true;
  };
  struct Worker {
    ReadBuffers buffers;
    Key* block;
    Bench<Key> bench;
    // For each slice.
    Key* keys;
    int64_t* indices;
    Winners<Key>* winners;
    Progress* progress;
  };

  Worker make_worker(Arena& arena) const {
    const int64_t slices = reader_.widest_band();
    return {reader_.make_buffers(arena),
            arena.take<Key>(reader_.longest_block()),
            {arena.take<Key>(room_), arena.take<Key>(room_)},
            arena.take<Key>(slices * room_),
            arena.take<int64_t>(slices * room_),
            arena.take<Winners<Key>>(slices),
            arena.take<Progress>(slices)};
  }

  // A key that very probably has that many at or below it.
  std::optional<Key> limit_from_sample(const Worker& worker, const SelectOffsets& slice,
                                       int64_t count) const {
    const int64_t size = call_.plan.sample;
    const double share = static_cast<double>(count) / reader_.length();
    const auto rank =
        static_cast<int64_t>(size * share + 3 * std::sqrt(size * share * (1 - share)) + 2);
    if (rank >= size) return std::nullopt;
    fill_sample(reader_, slice, size, call_.coding, worker.buffers, worker.bench.keys);
    Key limit;
    Lookahead idle;
    kernels_.select(worker.bench.keys, worker.bench.spare, size, &rank, 1, &limit, idle);
    return limit;
  }

  int64_t wanted_by(const Progress& progress) const {
    return std::min(call_.plan.capacity, call_.job.k - progress.written);
  }

  void start_round(const Team& team, const Window& band) {
    const Worker& leader = crew_[team.first];
    band.for_each([&](int64_t slice, const SelectOffsets& at) {
      const Progress& progress = leader.progress[slice];
      const int64_t wanted = wanted_by(progress);
      std::optional<Key> limit;
      if (call_.plan.sample > 0 && progress.trusts_sample && wanted > 0) {
        limit = limit_from_sample(leader, at, progress.written + wanted);
      }
      for (int part = 0; part < team.size; ++part) {
        const Worker& owner = crew_[team.first + part];
        std::construct_at(
            owner.winners + slice,
            Entries<Key>{owner.keys + slice * room_, owner.indices + slice * room_, 0}, wanted,
            progress.last, limit);
      }
    });
  }

  void take_line(const Worker& owner, const Lines& source, int64_t slice, int64_t count,
                 int64_t first_index, Lookahead& ahead) const {
    const std::byte* const elements = source.elements + slice * source.stride;
    Winners<Key>& winners = owner.winners[slice];
    // It stays clear of the end, so that it reads nothing beyond.
    const auto take = [&](int64_t first, int64_t size, Key* keys, Lookahead& fetched) {
      const int64_t back = first > 0 ? std::max<int64_t>(kLeastKeyRow - size, 0) : 0;
      kernels_.fill(elements + (first - back) * call_.coding.element_bytes, nullptr, size + back,
                    call_.coding, keys, fetched);
      winners.take(keys + back, size, first_index + first, owner.bench, fetched);
    };
    if (!reader_.has_plain_floats() || count < call_.job.k * tuning::kScreenedPerWinner) {
      return take(0, count, owner.block, ahead);
    }
    const int64_t patch = patch_of<Key>();
    const int64_t patches = count / patch;
    const int64_t screened = patches * patch / kPatchVectors;
    auto* const best = reinterpret_cast<std::byte*>(owner.block + screened + kLeastKeyRow);
    Lookahead idle;
    kernels_.screen_floats(elements, patches, call_.job.largest, best, ahead);
    kernels_.fill(best, nullptr, screened, call_.coding, owner.block, idle);
    Key* const keys = owner.block + screened;
    winners.screen(owner.block, screened, owner.bench,
                   [&](int64_t hit) { take(hit * patch, patch, keys, idle); });
    if (count > patches * patch) take(patches * patch, count - patches * patch, keys, idle);
  }

  void read_part(const Team& team, int64_t part, int64_t index, const Window& band) {
    const Worker& owner = crew_[team.first + part];
    const int64_t blocks = reader_.blocks();
    for (int64_t i = blocks * part / team.size; i < blocks * (part + 1) / team.size; ++i) {
      const Window block = reader_.block(i);
      Lookahead ahead;
      reader_.aim_past(index, i, reader_.has_plain_floats() ? 1 : 2, ahead);
      const Lines source = reader_.rows(band, block, owner.buffers);
      for (int64_t slice = 0; slice < band.count; ++slice) {
        take_line(owner, source, slice, block.count, reader_.start_of_block(i), ahead);
      }
    }
  }

  // Returns whether the slice has all its winners.
  bool end_round(const Team& team, int64_t slice, const SelectOffsets& at) {
    const Worker& leader = crew_[team.first];
    Progress& progress = leader.progress[slice];
    Winners<Key>& winners = leader.winners[slice];
    for (int part = 1; part < team.size; ++part) {
      winners.absorb(crew_[team.first + part].winners[slice], leader.bench);
    }
    const Entries<Key> best = winners.sorted(leader.bench);
    with_key(call_.coding.element_bytes, [&, first = progress.written]<class Bits>(Bits) {
      const Writer<Bits> writer(reader_);
      for (int64_t i = 0; i < best.count; ++i) writer.write(at, first + i, best.indices[i]);
    });
    progress.trusts_sample = best.count == wanted_by(progress);
    progress.written += best.count;
    if (best.count > 0) progress.last = {best.keys[best.count - 1], best.indices[best.count - 1]};
    return progress.written == call_.job.k;
  }

  void do_band(const Team& team, int64_t index) {
    const Window band = reader_.band(index);
    std::uninitialized_fill_n(crew_[team.first].progress, band.count, Progress());
    for (bool is_done = false; !is_done;) {
      start_round(team, band);
      team.for_each(team.size,
                    [&](int /*worker*/, int64_t part) { read_part(team, part, index, band); });
      is_done = true;
      band.for_each(
          [&](int64_t slice, const SelectOffsets& at) { is_done &= end_round(team, slice, at); });
    }
  }

  const Call& call_;
  const SliceReader& reader_;
  const RowKernels<Key>& kernels_ = row_kernels<Key>();
  int64_t room_;
  Crew<Worker> crew_;
};

}  // namespace

void find_topk(const Topk& job, const Context& context) {
  const ConstView values = job.values;
  const ConstView indices = job.indices;
  // Any byte but 0 is true, and all of them tie.
  const DType dtype = job.x.dtype == DType::kBool ? DType::kUint8 : job.x.dtype;
  SliceReader reader({&values, &indices, nullptr, nullptr, &job.x}, AxisSet().set(job.axis), dtype);
  const SelectShape shape = reader.shape(threads_of(context));
  const SelectPlan plan = plan_topk(shape, job.k);
  reader.cut(plan);
  const Call call{job,    reader, plan, best_first_keys(dtype, job.largest), shape.budget_bytes(),
                  context};
  if (plan.method == SelectMethod::kInsertion) {
    return with_key(plan.key_bytes, [&]<class Key>(Key) { by_insertion<Key>(call); });
  }
  with_row_key(plan.key_bytes, [&]<class Key>(Key) { Filter<Key>(call).run(); });
}

}  // namespace axfold::cpu
