// Reads a block of labels: where its members go, and whether they come in runs.
#include "cpu/kernels/entries.h"
#include "cpu/kernels/fetcher.h"

namespace axfold::cpu::AXFOLD_TARGET {
namespace {

constexpr int64_t kLanes = kVectorBytes / 8;
constexpr hn::FixedTag<int64_t, kLanes> kTag;
constexpr int64_t kLeadBytes = 4096;

LabelFacts find_slots(const int64_t* labels, int64_t count, const Slotting& slotting,
                      int64_t* slots) {
  int64_t copy_starts[8];
  for (int i = 0; i < 8; ++i) copy_starts[i] = (i & (slotting.copies - 1)) * (slotting.labels + 1);
  const auto first = hn::Set(kTag, slotting.first_label);
  const auto foreign = hn::Set(kTag, slotting.labels);
  auto greatest = hn::Set(kTag, -1);
  auto least_slot = foreign;
  auto changes = hn::Zero(kTag);
  for (int64_t i = 0; i < count; i += kLanes) {
    fetch_into_l2(reinterpret_cast<const std::byte*>(labels + i), kLeadBytes);
    const auto label = hn::LoadU(kTag, labels + i);
    const auto slot =
        hn::IfThenElse(hn::Lt(label, first), foreign, hn::Min(hn::Sub(label, first), foreign));
    hn::StoreU(hn::Add(slot, hn::LoadU(kTag, copy_starts + (i & 7))), kTag, slots + i);
    greatest = hn::Max(greatest, label);
    least_slot = hn::Min(least_slot, slot);
    const auto stays = hn::Eq(label, hn::LoadU(kTag, labels + i + 1));
    changes = hn::Sub(changes, hn::VecFromMask(kTag, hn::Not(stays)));
  }
  return {hn::GetLane(hn::MaxOfLanes(kTag, greatest)), hn::GetLane(hn::SumOfLanes(kTag, changes)),
          !hn::AllTrue(kTag, hn::Eq(least_slot, foreign))};
}

int64_t find_changes(const int64_t* labels, int64_t count, int64_t* ends) {
  auto next = hn::Iota(kTag, 1);
  int64_t found = 0;
  for (int64_t i = 0; i < count; i += kLanes, next = hn::Add(next, hn::Set(kTag, kLanes))) {
    const auto changes =
        hn::Not(hn::Eq(hn::LoadU(kTag, labels + i), hn::LoadU(kTag, labels + i + 1)));
    hn::StoreU(hn::Compress(next, changes), kTag, ends + found);
    found += static_cast<int64_t>(hn::CountTrue(kTag, changes));
  }
  return found;
}

}  // namespace

constinit const LabelKernels kLabelKernels = {find_slots, find_changes};

}  // namespace axfold::cpu::AXFOLD_TARGET
