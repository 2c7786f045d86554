#include "cpu/grouped/column_band.h"

#include <algorithm>
#include <cstring>

#include "cpu/grouped/take.h"
#include "cpu/move.h"
#include "plan/order.h"
#include "plan/tuning.h"
#include "tensor/buffer.h"
#include "tensor/layout.h"

namespace axfold::cpu::grouped {
namespace {

constexpr int64_t kMostBlockMembers = 2048;
constexpr int64_t kMostBlockRuns = 512;

// With room for kernels to run a vector or two past the end, in an odd number of lines.
int64_t area_for(int64_t count, int64_t bytes) {
  return (ceil_div((count + 2 * kMostVectorCells) * bytes, kCacheLine) | 1) * kCacheLine;
}

// Vectors want the members outermost, and one lane wants them innermost.
AxisList with_members(const AxisList& columns, const Axis& members, bool in_vectors) {
  AxisList axes;
  if (in_vectors) axes.push_back(members);
  for (const Axis& column : columns) axes.push_back(column);
  if (!in_vectors) axes.push_back(members);
  return axes;
}

Axis take_members(AxisList& axes, bool in_vectors) {
  return take(axes, in_vectors ? 0 : axes.size() - 1);
}

}  // namespace

BandAreas::BandAreas(const Job& job, int64_t width, int64_t staged_elements)
    : block_elements(std::max(staged_elements, tuning::kPassSteps * width)),
      batch_groups(std::clamp<int64_t>(tuning::thresholds.batch_bytes / job.record_for(width).bytes,
                                       1, job.groups())),
      batch_pitch(area_for(batch_groups * width, std::max<int64_t>(job.field_bytes, 8))),
      lists(0),
      offsets(area_for(2 * kMostBlockRuns + kMostBlockMembers + kSparePlaces, 8)),
      taken(offsets + area_for(kMostBlockMembers + kSparePlaces, 8)),
      staged(taken + area_for(block_elements, 8)),
      staging(staged + area_for(block_elements, 8)),
      sifting(staging + area_for(block_elements, kStagingBytes)),
      batch(sifting + (job.sifter ? Sifter::scratch_bytes(block_elements) : 0)),
      records(batch + (job.reducer.fields + 1) * batch_pitch),
      merged(records + area_for(batch_groups * job.record_for(width).bytes, 1)),
      spare(merged + job.reducer.fields * batch_pitch),
      end(spare + area_for(batch_groups * width, Batch::kSpareBytes)) {}

ColumnBand::ColumnBand(const Job& job, const Box& box, const RecordShape& record,
                       const BandAreas& areas, std::byte* scratch)
    : job_(job), record_(record), areas_(areas), scratch_(scratch), columns_(job.columns) {
  for (int i = 0; i < box.size(); ++i) {
    if (box[i].extent < columns_[i].extent) to_next_band_ = box[i].extent * columns_[i].strides[kX];
    columns_[i].extent = box[i].extent;
    width_ *= box[i].extent;
    for (int a = 0; a < kArrays; ++a) corner_[a] += box[i].start * columns_[i].strides[a];
  }
  is_dense_ = is_dense(axes_of(kX), &Axis::from, job.element_bytes());
}

AxisList ColumnBand::axes_of(Array array) const { return axes_in(columns_, array); }

const std::byte* ColumnBand::origin_of(Array array) const {
  return bytes_of(job_.arrays[array]->data) + corner_[array];
}

bool ColumnBand::reads_in_place(bool in_vectors, bool has_places) const {
  if (!job_.is_plain()) return false;
  if (!in_vectors) return !has_places;
  return is_dense_ && width_ >= job_.reducer.vector_cells &&
         (!has_places || job_.reducer.in_vectors.fold_runs != nullptr);
}

// Rows that lie at places are taken into `spare`, but for the axes along which they repeat.
const std::byte* ColumnBand::find(Array array, const MemberBlock& block, bool in_vectors,
                                  AxisList& axes, std::byte* spare) const {
  const int64_t stride = job_.stride(array);
  axes = with_members(axes_of(array), {block.count, stride, 0}, in_vectors);
  if (block.places == nullptr || stride == 0 || (array == kWeights && job_.weighs_members)) {
    return origin_of(array) + block.first * stride;
  }
  const int64_t bytes = size_of(job_.arrays[array]->dtype);
  AxisList moved = axes;
  for (Axis& axis : moved) axis.extent = axis.from == 0 ? 1 : axis.extent;
  make_dense(moved, &Axis::to, bytes);
  for (int i = 0; i < axes.size(); ++i) axes[i].from = axes[i].from == 0 ? 0 : moved[i].to;
  const Axis along = take_members(moved, in_vectors);
  take_rows(origin_of(array), spare, block.places, along, moved, bytes, kSparePlaces);
  return spare;
}

void ColumnBand::aim_beyond(const MemberBlock& block, Lookahead& ahead) const {
  if (!job_.is_large) return;
  const int64_t stride = job_.stride(kX);
  const int64_t end = block.first + block.count;
  ahead.aim_at_next(origin_of(kX) + (end < job_.length() ? end * stride : to_next_band_),
                    with_members(axes_of(kX), {block.count, stride, 0}, true),
                    size_of(job_.in.from.dtype));
}

// A vector may run on from a narrow row into those that follow it.
bool ColumnBand::may_overrun(const MemberBlock& block) const {
  if (!job_.is_plain() || !is_dense_ || job_.stride(kX) != width_ * job_.element_bytes())
    return false;
  const int64_t safe_end = job_.length() - job_.reducer.vector_cells;
  if (block.places == nullptr) return block.first + block.count <= safe_end;
  int64_t all_safe = -1;
  for (const int64_t place : std::span(block.places, block.count)) all_safe &= place - safe_end;
  return all_safe < 0 && job_.reducer.in_vectors.fold_runs != nullptr;
}

const int64_t* ColumnBand::list_offsets(const MemberBlock& block, const Ready& ready) const {
  auto* const offsets = reinterpret_cast<int64_t*>(scratch_ + areas_.offsets);
  const int64_t count = block.count + kSparePlaces;
  const int64_t* const places = ready.places;
  const auto stride = static_cast<uint64_t>(ready.members.stride);
  for (int64_t i = 0; i < count; ++i) offsets[i] = (places != nullptr ? places[i] : i) * stride;
  return offsets;
}

ColumnBand::Ready ColumnBand::prepare(const MemberBlock& block, bool in_vectors) const {
  const int64_t bytes = job_.element_bytes();
  const int64_t lanes = job_.reducer.vector_cells;
  const bool has_places = block.places != nullptr;
  const bool overruns = in_vectors && width_ < lanes;
  Ready ready;
  Members& members = ready.members;
  members = {origin_of(kX), job_.stride(kX), in_vectors ? std::max(width_, lanes) : 1, block.first,
             0};
  ready.columns = axes_of(kX);
  if (overruns ? may_overrun(block) : reads_in_place(in_vectors, has_places)) {
    ready.places = block.places;
    if (!has_places) members.in += block.first * members.stride;
    members.lead = tuning::rows_ahead(in_vectors ? width_ * bytes : std::abs(members.stride));
  } else {
    const Stage stage{
        job_.in, scratch_ + areas_.staged, areas_.block_elements, scratch_ + areas_.staging,
        nullptr, scratch_ + areas_.sifting};
    AxisList axes;
    members.in = find(kX, block, in_vectors, axes, scratch_ + areas_.taken);
    MoveAhead ahead;
    if (!has_places) aim_beyond(block, ahead.source);
    if (job_.sifter) {
      struct Beside final : Sifter::Finder {
        const ColumnBand* band;
        const MemberBlock* block;
        bool in_vectors;

        const std::byte* find(Sifter::Beside companion, AxisList& axes,
                              std::byte* spare) const override {
          return band->find(static_cast<Array>(companion), *block, in_vectors, axes, spare);
        }
      } finder;
      finder.band = this;
      finder.block = &block;
      finder.in_vectors = in_vectors;
      std::tie(members.in, members.to_weight) =
          job_.sifter->sift(members.in, axes, finder, !overruns, stage, ahead);
    } else if (members.in != scratch_ + areas_.taken || !job_.in.is_plain() ||
               !is_dense(axes, &Axis::from, bytes)) {
      make_dense(axes, &Axis::to, bytes);
      stage_block(members.in, stage.block, axes, job_.in, stage.scratch, ahead);
      members.in = stage.block;
    }
    members.stride = in_vectors ? width_ * bytes : bytes;
    make_dense(ready.columns, &Axis::from, in_vectors ? bytes : block.count * bytes);
  }
  make_dense(ready.columns, &Axis::to, 1);
  return ready;
}

void ColumnBand::start(std::byte* table, int64_t records) const {
  const ReducerKernels& reducer = job_.reducer;
  const States blank{scratch_ + areas_.merged, areas_.batch_pitch, 0};
  const int64_t cells = record_.pitch / job_.field_bytes;
  Lookahead idle;
  reducer.fold({scratch_, kUnitAxis, {0, 0, 0}, std::max(cells, reducer.vector_cells), 0, 0, true},
               blank, idle);
  for (int field = 0; field < reducer.fields; ++field) {
    std::memcpy(table + field * record_.pitch, blank.data + field * blank.pitch, record_.pitch);
  }
  const int64_t most_at_once = ceil_div(4 * tuning::kKiB, record_.bytes);
  for (int64_t done = 1; done < records;) {
    const int64_t count = std::min({done, records - done, most_at_once});
    std::memcpy(table + done * record_.bytes, table, count * record_.bytes);
    done += count;
  }
}

void ColumnBand::fold(const MemberBlock& block, const Runs& runs, bool in_vectors, std::byte* table,
                      Lookahead& ahead) const {
  if (block.count == 0) return;
  const ReducerKernels& reducer = job_.reducer;
  Ready ready = prepare(block, in_vectors);
  if (in_vectors) {
    // fold() has less to do for each group, and more for each run, and what is staged needs no
    // help.
    const bool is_at_hand = ready.members.lead == 0 && block.count >= runs.count * order::kGroup;
    const Table records{table, record_.pitch, 0};
    if (is_at_hand || reducer.in_vectors.fold_runs == nullptr) {
      return fold_by_panels(ready.members, runs, records, ahead);
    }
    ready.members.lead = std::min(ready.members.lead, kMostLead);
    ready.members.offsets = list_offsets(block, ready);
    return reducer.in_vectors.fold_runs(ready.members, runs, records, ahead);
  }
  Members column = ready.members;
  for_each_position(ready.columns, [&](Offsets at) {
    column.in = ready.members.in + at.from;
    reducer.in_one_lane.fold_runs(column, runs, {table, record_.pitch, at.to}, ahead);
  });
}

// A long run goes in passes, so that few of its rows are read at once.
void ColumnBand::fold_by_panels(const Members& members, const Runs& runs, const Table& table,
                                Lookahead& ahead) const {
  const ReducerKernels& reducer = job_.reducer;
  const int64_t row_bytes = width_ * job_.element_bytes();
  const int64_t pass =
      std::max(tuning::kPassSteps, tuning::thresholds.pass_bytes / row_bytes & -order::kGroup);
  const bool has_stints = reducer.fold_stints != nullptr && width_ >= reducer.stint_cells;
  Panel panel{members.in, kUnitAxis, {0, members.stride, 1}, members.width, 0, 0, false};
  panel.pass = tuning::kStintPassSteps;
  panel.fetches_rows = members.lead > 0;
  panel.to_weight = members.to_weight;
  for (int64_t run = 0, member = 0; run < runs.count; ++run) {
    const States record{table.data + runs.records[run], table.pitch, 0};
    for (; member < runs.ends[run]; member += panel.steps.extent) {
      const int64_t left = runs.ends[run] - member;
      const bool in_stints = has_stints && left >= tuning::kLeastStintSteps;
      panel.in = members.in + member * members.stride;
      panel.first_index = members.first_index + member;
      panel.steps.extent = in_stints ? left : std::min(left, pass);
      (in_stints ? reducer.fold_stints : reducer.fold)(panel, record, ahead);
    }
  }
}

void ColumnBand::scatter(const MemberBlock& block, const Scattering& scattering,
                         std::byte* table) const {
  const ReducerKernels& reducer = job_.reducer;
  const bool in_vectors = job_.prefers_vectors(width_, 1, 1);
  const Ready ready = prepare(block, in_vectors);
  if (in_vectors) {
    return reducer.in_vectors.scatter(ready.members, scattering, {table, record_.pitch, 0});
  }
  Members column = ready.members;
  for_each_position(ready.columns, [&](Offsets at) {
    column.in = ready.members.in + at.from;
    reducer.in_one_lane.scatter(column, scattering, {table, record_.pitch, at.to});
  });
}

// A block has whole lists, or whole groups of one.
void ColumnBand::fold_lists(const int64_t* bounds, int64_t lists,
                            const std::optional<Integers>& places, int64_t longest,
                            std::byte* table, Lookahead& ahead) const {
  const bool in_vectors = job_.prefers_vectors(width_, bounds[lists] - bounds[0], lists);
  const int64_t room =
      reads_in_place(in_vectors, places.has_value())
          ? kMostBlockMembers
          : std::min(areas_.block_elements / width_ & -order::kGroup, kMostBlockMembers);
  const auto is_long = [&](int64_t list) { return bounds[list + 1] - bounds[list] > longest; };
  auto* const ends = reinterpret_cast<int64_t*>(scratch_ + areas_.lists);
  int64_t* const records = ends + kMostBlockRuns;
  int64_t* const spare_places = records + kMostBlockRuns;
  for (int64_t list = 0, first = bounds[0]; list < lists;) {
    if (is_long(list)) {
      first = bounds[++list];
      continue;
    }
    int64_t runs = 0;
    records[0] = list * record_.bytes;
    for (; list < lists && runs < kMostBlockRuns && bounds[list + 1] - first <= room &&
           !is_long(list);
         ++list, ++runs) {
      ends[runs] = bounds[list + 1] - first;
      records[runs] = list * record_.bytes;
    }
    if (runs == 0) ends[runs++] = room;
    MemberBlock block{first, ends[runs - 1]};
    if (places && block.count > 0)
      block.places = places->read(first, block.count + kSparePlaces, spare_places);
    fold(block, {ends, records, runs}, in_vectors, table, ahead);
    first += block.count;
  }
}

States ColumnBand::pack(const std::byte* records, int64_t count, int64_t area) const {
  const States packed{scratch_ + area, areas_.batch_pitch, 0};
  for (int field = 0; field < job_.reducer.fields && records != packed.data; ++field) {
    const int64_t bytes = job_.reducer.field_bytes[field];
    AxisList axes{{count, record_.bytes, width_ * bytes}, {width_, bytes, bytes}};
    MoveAhead idle;
    move_block(records + field * record_.pitch, packed.data + field * packed.pitch, axes, bytes,
               idle);
  }
  return packed;
}

std::byte* ColumnBand::batch_records() const {
  return scratch_ + (record_.bytes == width_ * job_.field_bytes ? areas_.batch : areas_.records);
}

States ColumnBand::begin_batch(const std::byte* records, int64_t count) const {
  return pack(records, count, areas_.batch);
}

void ColumnBand::merge_into_batch(int64_t group, const std::byte* records, int64_t count) const {
  job_.reducer.merge({scratch_ + areas_.batch, areas_.batch_pitch, group * width_},
                     pack(records, count, areas_.merged), count * width_, 0);
}

void ColumnBand::deliver_batch(int64_t first_group, int64_t count, const int64_t* starts,
                               const Receiver& receiver) const {
  AxisList cells = with_members(axes_of(kOut), {count, job_.stride(kOut), 0}, true);
  for (Axis& axis : cells) std::swap(axis.from, axis.to);
  receiver.take({.states = {scratch_ + areas_.batch, areas_.batch_pitch, 0},
                 .first_group = first_group,
                 .groups = count,
                 .width = width_,
                 .starts = starts,
                 .cells = cells,
                 .out_offset = corner_[kOut] + first_group * job_.stride(kOut),
                 .spare = scratch_ + areas_.spare});
}

}  // namespace axfold::cpu::grouped
