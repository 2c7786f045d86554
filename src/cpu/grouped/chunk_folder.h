// Folds a chunk of the axis into a table, a block of labels at a time.
#pragma once

#include "cpu/grouped/column_band.h"

namespace axfold::cpu::grouped {

class ChunkFolder {
 public:
  // `round` is an order::label_round(), and then the table has one copy. If there are `counts`,
  // each slot's members are added to its own.
  ChunkFolder(const Job& job, const ColumnBand& band, const Slotting& slotting, int64_t round,
              std::byte* table, int64_t* counts, std::byte* scratch);

  static int64_t scratch_bytes(int64_t round, int64_t groups);

  // Returns false as soon as a label is too great.
  bool fold(const Integers& labels, int64_t first, int64_t end);

 private:
  void fold_runs(const MemberBlock& block, int64_t runs);
  void scatter(const MemberBlock& block, const std::byte* later_labels, int64_t label_stride);
  void postpone(const MemberBlock& block);
  void fold_postponed();

  const Job& job_;
  const ColumnBand& band_;
  Slotting slotting_;
  int64_t round_;
  std::byte* table_;
  int64_t* counts_;
  SlottedBlock& slotted_;
  // Of a round: the blocks that wait, their members' slots, and room to sort them.
  Span* blocks_;
  int64_t* bounds_;
  int64_t* places_;
  uint16_t* slots_;
  int64_t waiting_blocks_ = 0;
};

}  // namespace axfold::cpu::grouped
