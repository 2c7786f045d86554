// One worker's work on one band of a Job's columns: it brings members to the kernels, where they
// lie or staged, and takes the records on to the Receiver.
#pragma once

#include "cpu/grouped/job.h"

namespace axfold::cpu::grouped {

// Where the parts of a worker's scratch start.
struct BandAreas {
  // For bands of up to `width` columns, which stage that many elements at once, or a few rows.
  BandAreas(const Job& job, int64_t width, int64_t staged_elements);

  int64_t block_elements;
  int64_t batch_groups;
  int64_t batch_pitch;
  int64_t lists, offsets, taken, staged, staging, sifting, batch, records, merged, spare, end;
};

// Members whose numbers follow each other.
struct MemberBlock {
  int64_t first;
  int64_t count;
  const int64_t* places = nullptr;  // and kSparePlaces more; with none, a number is a place
};

class ColumnBand {
 public:
  // `record` is that of the widest band.
  ColumnBand(const Job& job, const Box& box, const RecordShape& record, const BandAreas& areas,
             std::byte* scratch);

  int64_t width() const { return width_; }

  // At as many places as the block has, after it, or at the start of the next band.
  void aim_beyond(const MemberBlock& block, Lookahead& ahead) const;

  // A table is given by its first record.
  void start(std::byte* table, int64_t records) const;
  void fold(const MemberBlock& block, const Runs& runs, bool in_vectors, std::byte* table,
            Lookahead& ahead) const;
  void scatter(const MemberBlock& block, const Scattering& scattering, std::byte* table) const;
  // List i has the members from bounds[i] to the next, and goes to record i. One with more than
  // `longest` is passed over.
  void fold_lists(const int64_t* bounds, int64_t lists, const std::optional<Integers>& places,
                  int64_t longest, std::byte* table, Lookahead& ahead) const;

  // Where `batch_groups` records may be folded: if it can be, where their batch will lie.
  std::byte* batch_records() const;
  // A batch of up to `batch_groups` begins as some records, and others may be merged into it.
  States begin_batch(const std::byte* records, int64_t count) const;
  void merge_into_batch(int64_t group, const std::byte* records, int64_t count) const;
  void deliver_batch(int64_t first_group, int64_t count, const int64_t* starts,
                     const Receiver& receiver) const;

 private:
  // A block as the kernels read it.
  struct Ready {
    Members members;
    AxisList columns;                 // from: bytes; to: cells
    const int64_t* places = nullptr;  // if the members still lie at them
  };

  // If so, a block may have any length.
  bool reads_in_place(bool in_vectors, bool has_places) const;
  AxisList axes_of(Array array) const;
  const std::byte* origin_of(Array array) const;
  const std::byte* find(Array array, const MemberBlock& block, bool in_vectors, AxisList& axes,
                        std::byte* spare) const;
  bool may_overrun(const MemberBlock& block) const;
  const int64_t* list_offsets(const MemberBlock& block, const Ready& ready) const;
  Ready prepare(const MemberBlock& block, bool in_vectors) const;
  void fold_by_panels(const Members& members, const Runs& runs, const Table& table,
                      Lookahead& ahead) const;
  States pack(const std::byte* records, int64_t count, int64_t area) const;

  const Job& job_;
  RecordShape record_;
  const BandAreas& areas_;
  std::byte* scratch_;
  PerAxis<SharedAxis<kArrays>> columns_;
  std::array<int64_t, kArrays> corner_ = {};
  int64_t width_ = 1;
  int64_t to_next_band_ = 0;  // in x
  bool is_dense_;
};

}  // namespace axfold::cpu::grouped
