#include "api/partial.h"

#include <algorithm>
#include <cstring>

#include "tensor/buffer.h"
#include "tensor/layout.h"
#include "tensor/text.h"

namespace axfold {
namespace {

constexpr int64_t kWord = sizeof(int64_t);

}  // namespace

PartialHeader PartialHeader::read(std::span<const std::byte> bytes, int rank) {
  if (std::ssize(bytes) < (1 + rank) * kWord) {
    fail("merge: a partial result has ", bytes.size(), " bytes; expected one from fold or merge");
  }
  const auto word = [&](int index) {
    int64_t value;
    std::memcpy(&value, bytes.data() + index * kWord, kWord);
    return value;
  };
  PartialHeader header{word(0), {}};
  for (int i = 0; i < rank; ++i) header.shape.push_back(word(1 + i));
  return header;
}

PartialLayout::PartialLayout(const cpu::ReducerKernels& reducer, const Dims& shape)
    : reducer_(reducer), shape_(shape), cells_(element_count(shape)) {
  const int64_t widest =
      *std::max_element(reducer.field_bytes, reducer.field_bytes + reducer.fields);
  pitch_ = round_up((cells_ + cpu::kMostVectorCells) * widest, kCacheLine);
  fields_ = round_up((1 + shape.size()) * kWord, kCacheLine);
  scales_ = fields_ + reducer.fields * pitch_;
}

void PartialLayout::start(std::byte* partial, int64_t count) const {
  std::memset(partial, 0, fields_);
  std::memcpy(partial, &count, kWord);
  std::memcpy(partial + kWord, shape_.data(), shape_.size() * kWord);
  for (int field = 0; field < reducer_.fields; ++field) {
    const int64_t used = cells_ * reducer_.field_bytes[field];
    std::memset(partial + fields_ + field * pitch_ + used, 0, pitch_ - used);
  }
  std::memset(partial + scales_, 0, cells_);
}

void PartialLayout::copy_cells(const cpu::States& into, const cpu::States& from, int64_t first,
                               int64_t count) const {
  for (int field = 0; field < reducer_.fields; ++field) {
    const int64_t bytes = reducer_.field_bytes[field];
    const int64_t offset = field * pitch_ + first * bytes;
    std::memcpy(into.data + offset, from.data + offset, count * bytes);
  }
}

}  // namespace axfold
