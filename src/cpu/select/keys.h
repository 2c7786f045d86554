// Makes keys of what a SliceReader reads, and finds the kernels for them.
#pragma once

#include "cpu/dispatch.h"
#include "cpu/select/reader.h"

namespace axfold::cpu {

// For quantiles. NaN comes after +infinity, and what is absent after that.
KeyCoding ascending_keys(DType dtype);
// For top-k: the best element has the lowest key.
KeyCoding best_first_keys(DType dtype, bool largest);

template <class Key>
const RackKernels<Key>& rack_kernels() {
  return *kernels().select;
}
template <class Key>
const RowKernels<Key>& row_kernels() {
  return *kernels().select;
}

// From one row of keys to the next.
template <class Key>
int64_t row_pitch(int64_t count) {
  return round_up(count, kLeastKeyRow) + kKeySlackBytes / int64_t{sizeof(Key)};
}

template <class Key>
int64_t patch_of() {
  return kPatchVectors * kernels().vector_bytes / int64_t{sizeof(Key)};
}

template <class Key>
Missing fill_row(const Lines& source, int64_t line, int64_t count, const KeyCoding& coding,
                 Key* keys, Lookahead& ahead) {
  const uint8_t* const flags = source.flags ? source.flags + line * source.flag_stride : nullptr;
  return row_kernels<Key>().fill(source.elements + line * source.stride, flags, count, coding, keys,
                                 ahead);
}

// The keys of a sample of one slice.
template <class Key>
Missing fill_sample(const SliceReader& reader, const SelectOffsets& slice, int64_t size,
                    const KeyCoding& coding, const ReadBuffers& buffers, Key* keys) {
  Missing missing;
  Lookahead idle;
  for (int64_t first = 0; first < size; first += reader.longest_block()) {
    const int64_t count = std::min(reader.longest_block(), size - first);
    missing += fill_row(reader.sample(slice, size, first, count, buffers), 0, count, coding,
                        keys + first, idle);
  }
  return missing;
}

// Room for the racks of a band. They lie an odd number of cache lines apart, since all are filled
// side by side.
template <class Key>
Racks<Key> make_racks(const SliceReader& reader, Arena& arena) {
  const int64_t vector_bytes = kernels().vector_bytes;
  const int64_t steps = reader.length();
  const int64_t bytes = (steps <= kRackRun ? steps : round_up(steps, kRackRun)) * vector_bytes;
  const int64_t pitch = (ceil_div(bytes, kCacheLine) | 1) * kCacheLine / int64_t{sizeof(Key)};
  const int64_t count = ceil_div(reader.widest_band() * int64_t{sizeof(Key)}, vector_bytes);
  return {arena.take<Key>(count * pitch), pitch, count, steps};
}

// Calls visit(a zero of the signed type of that size).
void with_key(int64_t bytes, const auto& visit) {
  if (bytes == 1) return visit(int8_t());
  if (bytes == 2) return visit(int16_t());
  if (bytes == 4) return visit(int32_t());
  visit(int64_t());
}
void with_row_key(int64_t bytes, const auto& visit) {
  if (bytes == 4) return visit(int32_t());
  visit(int64_t());
}

}  // namespace axfold::cpu
