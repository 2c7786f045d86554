#include "cpu/grouped/chunk_folder.h"

#include <algorithm>
#include <bit>
#include <numeric>

#include "cpu/dispatch.h"
#include "plan/tuning.h"
#include "tensor/buffer.h"
#include "tensor/layout.h"

namespace axfold::cpu::grouped {

using order::kLabelBlock;

ChunkFolder::ChunkFolder(const Job& job, const ColumnBand& band, const Slotting& slotting,
                         int64_t round, std::byte* table, int64_t* counts, std::byte* scratch)
    : job_(job),
      band_(band),
      slotting_(slotting),
      round_(round),
      table_(table),
      counts_(counts),
      slotted_(*new (scratch) SlottedBlock()),
      blocks_(reinterpret_cast<Span*>(&slotted_ + 1)),
      bounds_(reinterpret_cast<int64_t*>(blocks_ + round / kLabelBlock)),
      places_(bounds_ + (round > 0 ? slotting.labels + kForeignSlots + 2 : 0)),
      slots_(reinterpret_cast<uint16_t*>(places_ + round)) {}

int64_t ChunkFolder::scratch_bytes(int64_t round, int64_t groups) {
  const int64_t for_round =
      round / kLabelBlock * 16 + (groups + kForeignSlots + 2) * 8 + round * 10;
  return round_up(int64_t{sizeof(SlottedBlock)} + (round > 0 ? for_round : 0), kCacheLine);
}

bool ChunkFolder::fold(const Integers& labels, int64_t first, int64_t end) {
  alignas(kCacheLine) int64_t spare[kLabelBlock + 1];
  const int64_t stride = labels.view().byte_strides[0];
  for (int64_t done = 0; first + done < end; done += kLabelBlock) {
    if (round_ > 0 && done % round_ == 0) fold_postponed();
    const MemberBlock block{first + done, std::min(kLabelBlock, end - first - done)};
    kernels().find_slots(labels.read(block.first, round_up(block.count, 64) + 1, spare),
                         block.count, slotting_, slotted_);
    if (slotted_.greatest >= job_.groups()) return false;
    const int64_t last = block.count - 1;
    slotted_.changes[last / 64] |= uint64_t{1} << last % 64;
    int64_t runs = 0;
    for (int64_t word = 0; word <= last / 64; ++word) runs += std::popcount(slotted_.changes[word]);
    const bool has_runs = runs * order::kLeastMeanRun <= block.count;

    const int64_t later_block = std::min(block.first + kLabelBlock, end - block.count);
    const std::byte* const later = bytes_of(labels.view().data) + later_block * stride;
    if (slotted_.has_own && !has_runs && round_ == 0) {
      scatter(block, later, stride);
      continue;
    }
    for (int64_t i = 0; i < block.count; i += 8) __builtin_prefetch(later + i * stride);
    if (slotted_.has_own) has_runs ? fold_runs(block, runs) : postpone(block);
  }
  fold_postponed();
  return true;
}

void ChunkFolder::fold_runs(const MemberBlock& block, int64_t runs) {
  int64_t ends[kLabelBlock / order::kLeastMeanRun];
  uint64_t* const changes = slotted_.changes;
  for (int64_t run = 0, start = 0, word = 0; run < runs; start = ends[run++]) {
    while (changes[word] == 0) ++word;
    ends[run] = 64 * word + std::countr_zero(changes[word]) + 1;
    changes[word] &= changes[word] - 1;
    slotted_.records[run] = slotted_.records[start];
    if (counts_ != nullptr) counts_[slotted_.slots[start]] += ends[run] - start;
  }
  Lookahead idle;
  band_.fold(block, {ends, slotted_.records, runs},
             job_.prefers_vectors(band_.width(), block.count, runs), table_, idle);
}

void ChunkFolder::scatter(const MemberBlock& block, const std::byte* later_labels,
                          int64_t label_stride) {
  const bool is_large =
      slotting_.labels * slotting_.record_bytes >= tuning::kLeastFetchedTableBytes;
  band_.scatter(block, {slotted_.records, block.count, is_large, later_labels, label_stride},
                table_);
  int64_t* const counts = counts_;
  if (counts == nullptr) return;
#pragma GCC unroll 4
  for (const int64_t slot : std::span(slotted_.slots, block.count)) ++counts[slot];
}

// As in a Roster, a count is kept two places on.
void ChunkFolder::postpone(const MemberBlock& block) {
  if (waiting_blocks_ == 0) std::fill_n(bounds_, slotting_.labels + kForeignSlots + 2, 0);
  uint16_t* slots = slots_ + waiting_blocks_ * kLabelBlock;
  int64_t* const counts = bounds_ + 2;
  for (const int64_t slot : std::span(slotted_.slots, block.count)) {
    *slots++ = static_cast<uint16_t>(slot);
    ++counts[slot];
  }
  blocks_[waiting_blocks_++] = {block.first, block.count};
}

void ChunkFolder::fold_postponed() {
  if (waiting_blocks_ == 0) return;
  const int64_t groups = slotting_.labels;
  for (int64_t slot = 0; counts_ != nullptr && slot < groups; ++slot)
    counts_[slot] += bounds_[slot + 2];
  std::partial_sum(bounds_, bounds_ + groups + kForeignSlots + 2, bounds_);
  // The lists read the round in no order, so the next is fetched meanwhile.
  const Span last = blocks_[waiting_blocks_ - 1];
  Lookahead ahead;
  if (round_ * band_.width() * job_.element_bytes() <= tuning::kMostFetchedRoundBytes)
    band_.aim_beyond({last.start + last.extent - round_, round_}, ahead);
  int64_t* const next = bounds_ + 1;
  int64_t* const places = places_;
  const uint16_t* slot = slots_;
  for (const auto [first, count] : std::span(blocks_, std::exchange(waiting_blocks_, 0))) {
    for (int64_t place = first; place < first + count; ++place) places[next[*slot++]++] = place;
  }
  band_.fold_lists(bounds_, groups, Integers({places_, {bounds_[groups]}}), INT64_MAX, table_,
                   ahead);
}

}  // namespace axfold::cpu::grouped
