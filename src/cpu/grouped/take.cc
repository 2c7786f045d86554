#include "cpu/grouped/take.h"

#include <algorithm>
#include <cstring>

#include "cpu/record_kernels.h"
#include "plan/tuning.h"
#include "tensor/buffer.h"

namespace axfold::cpu::grouped {
namespace {

// A size of 0 stands for `bytes`.
template <int kBytes>
void take_runs(const std::byte* from, std::byte* to, const int64_t* places, Axis along,
               int64_t bytes, int64_t later) {
  const int64_t size = kBytes > 0 ? kBytes : bytes;
  const int64_t lead = std::min(tuning::rows_ahead(size), kMostLead);
  const auto fetch = [&](int64_t i) {
    const std::byte* const run = from + places[i] * along.from;
    for (int64_t at = 0; at < size; at += kCacheLine) __builtin_prefetch(run + at);
    if (kBytes == 0) __builtin_prefetch(run + size - 1);
  };
  for (int64_t i = 0; i < along.extent; ++i) {
    if (i + lead < along.extent + later) fetch(i + lead);
    std::memcpy(to + i * along.to, from + places[i] * along.from, size);
  }
}

}  // namespace

void take_rows(const std::byte* from, std::byte* to, const int64_t* places, Axis along,
               AxisList columns, int64_t bytes, int64_t later) {
  merge_neighbours(columns);
  if (!columns.empty() && columns.back().from == bytes && columns.back().to == bytes) {
    bytes *= take_innermost(columns).extent;
  }
  const auto take = bytes == 1   ? take_runs<1>
                    : bytes == 2 ? take_runs<2>
                    : bytes == 4 ? take_runs<4>
                    : bytes == 8 ? take_runs<8>
                                 : take_runs<0>;
  for_each_position(
      columns, [&](Offsets at) { take(from + at.from, to + at.to, places, along, bytes, later); });
}

}  // namespace axfold::cpu::grouped
