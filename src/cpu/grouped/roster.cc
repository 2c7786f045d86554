#include "cpu/grouped/roster.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "cpu/staging.h"
#include "tensor/layout.h"

namespace axfold::cpu::grouped {

int64_t Integers::operator[](int64_t i) const {
  alignas(8) std::byte stored[8];
  const int64_t bytes = size_of(view_.dtype);
  const std::byte* const first = bytes_of(view_.data) + i * view_.byte_strides[0];
  for (int64_t k = 0; k < bytes; ++k) stored[k] = first[view_.byte_swapped ? bytes - 1 - k : k];
  int64_t value = view_.dtype == DType::kBool && stored[0] != std::byte{0} ? 1 : 0;
  with_type(view_.dtype, [&]<class T>(T integer) {
    if constexpr (std::is_integral_v<T> && !std::is_same_v<T, bool>) {
      __builtin_memcpy(&integer, stored, sizeof integer);
      value = static_cast<int64_t>(+integer);
    }
  });
  return value;
}

const int64_t* Integers::read(int64_t first, int64_t count, int64_t* spare) const {
  const int64_t stride = view_.byte_strides[0];
  const std::byte* const from = bytes_of(view_.data) + first * stride;
  const int64_t present = std::min(count, size() - first);
  Encoding stored = encoding_of(view_);
  if (size_of(stored.dtype) == 8) stored.dtype = DType::kInt64;
  const Conversion conversion{stored, {DType::kInt64}};
  if (conversion.is_plain() && stride == 8 && present == count &&
      reinterpret_cast<uintptr_t>(from) % 8 == 0) {
    return reinterpret_cast<const int64_t*>(from);
  }
  constexpr int64_t kPiece = 256;
  alignas(64) std::byte scratch[kPiece * kStagingBytes];
  for (int64_t done = 0; done < present; done += kPiece) {
    AxisList axes{{std::min(kPiece, present - done), stride, 8}};
    MoveAhead idle;
    stage_block(from + done * stride, bytes_of(spare + done), axes, conversion, scratch, idle);
  }
  std::fill(spare + present, spare + count, spare[present - 1]);
  return spare;
}

Roster::Roster(const Integers& labels, int64_t groups) : starts_(groups + 2) {
  // A count is kept two places on, so that dealing the members out leaves each start in its own.
  int64_t* const counts = starts_.data() + 2;
  int64_t previous = 0;
  bool is_sorted = true;
  labels.for_each([&](int64_t /*place*/, int64_t label) {
    if (label >= 0) ++counts[label];
    is_sorted &= std::exchange(previous, label) <= label;
  });
  std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
  if (is_sorted) {
    starts_.erase(starts_.begin());
    return;
  }
  sorted_.resize(starts_.back());
  int64_t* const next = starts_.data() + 1;
  labels.for_each([&](int64_t place, int64_t label) {
    if (label >= 0) sorted_[next[label]++] = place;
  });
  starts_.pop_back();
  places_.emplace(ConstView(sorted_.data(), {std::ssize(sorted_)}));
}

}  // namespace axfold::cpu::grouped
