// Reads a block of labels: where its members go, and whether they come in runs.
#include "cpu/kernels/entries.h"

namespace axfold::cpu::AXFOLD_TARGET {

void find_slots(const int64_t* labels, int64_t count, const Slotting& slotting,
                SlottedBlock& block) {
  constexpr int kLanes = kVectorBytes / 8;
  constexpr hn::FixedTag<int64_t, kLanes> kTag;
  constexpr hn::FixedTag<uint64_t, kLanes> kUnsigned;
  int64_t copy_starts[kForeignSlots];
  int64_t foreign_slots[kForeignSlots];
  for (int i = 0; i < kForeignSlots; ++i) {
    copy_starts[i] = (i & (slotting.copies - 1)) * (slotting.labels + kForeignSlots);
    foreign_slots[i] = slotting.labels + i;
  }
  const auto first = hn::Set(kTag, slotting.first_label);
  const auto own_count = hn::Set(kUnsigned, slotting.labels);
  const auto record_bytes = hn::Set(kUnsigned, slotting.record_bytes);
  auto greatest = hn::Set(kTag, -1);
  auto has_own = hn::FirstN(kTag, 0);
  for (int64_t word = 0; word * 64 < count; ++word) {
    uint64_t stays = 0;
#pragma GCC unroll 8
    for (int bit = 0; bit < 64; bit += kLanes) {
      const int64_t i = word * 64 + bit;
      const auto label = hn::LoadU(kTag, labels + i);
      const auto number = hn::Sub(label, first);
      const auto is_own = hn::RebindMask(kTag, hn::Lt(hn::BitCast(kUnsigned, number), own_count));
      const auto slot =
          hn::Add(hn::IfThenElse(is_own, number, hn::LoadU(kTag, foreign_slots + bit % 8)),
                  hn::LoadU(kTag, copy_starts + bit % 8));
      hn::StoreU(slot, kTag, block.slots + i);
      hn::StoreU(hn::BitCast(kTag, hn::Mul(hn::BitCast(kUnsigned, slot), record_bytes)), kTag,
                 block.records + i);
      greatest = hn::Max(greatest, label);
      has_own = hn::Or(has_own, is_own);
      uint8_t bits[8];
      hn::StoreMaskBits(kTag, hn::Eq(label, hn::LoadU(kTag, labels + i + 1)), bits);
      stays |= uint64_t{bits[0]} << bit;
    }
    block.changes[word] = ~stays;
  }
  block.greatest = hn::GetLane(hn::MaxOfLanes(kTag, greatest));
  block.has_own = !hn::AllFalse(kTag, has_own);
}

}  // namespace axfold::cpu::AXFOLD_TARGET
