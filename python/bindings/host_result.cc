#include "host_result.h"

#include <algorithm>
#include <atomic>
#include <new>

#include "plan/axis.h"

namespace axfold::python {
namespace {

// Most of the time for a large result goes to its page faults. NumPy draws the line here too.
constexpr int64_t kBytesWorthHugePages = 4 << 20;

int64_t bytes_for(const Dims& shape, int64_t element_bytes) {
  if (std::ranges::count(shape, 0) > 0) return 0;
  int64_t bytes = element_bytes;
  for (const int64_t extent : shape) {
    if (__builtin_mul_overflow(bytes, extent, &bytes) || bytes > INT64_MAX / 2)
      throw std::bad_alloc();
  }
  return bytes;
}

// glibc returns the top of its heap to the system once two blocks of these sizes lie free there, as
// a result and its gradient do after each step. Their page faults would take five times as long as
// a softmax. The bounds are those between which glibc moves its threshold for mmap.
bool is_worth_keeping(int64_t bytes) { return bytes >= 128 << 10 && bytes <= 32 << 20; }

std::atomic<HostResult*> spare;

Buffer reused_or_new(int64_t bytes) {
  if (HostResult* const kept = is_worth_keeping(bytes) ? spare.exchange(nullptr) : nullptr) {
    Buffer memory = std::move(kept->memory);
    if (memory.size() == bytes) return memory;
  }
  Buffer memory(bytes);
  if (bytes >= kBytesWorthHugePages) memory.prefer_huge_pages();
  return memory;
}

}  // namespace

HostResult* HostResult::make(const Dims& shape, const Dims& strides,
                             nanobind::dlpack::dtype element) {
  const int rank = shape.size();
  const int64_t header_bytes =
      round_up(sizeof(HostResult) + sizeof(int64_t) * 2 * rank, kCacheLine);
  Buffer memory = reused_or_new(header_bytes + bytes_for(shape, element.bits / 8));
  std::byte* const start = memory.data();
  auto* const numbers = reinterpret_cast<int64_t*>(start + sizeof(HostResult));
  std::ranges::copy(strides, std::ranges::copy(shape, numbers).out);
  const nanobind::dlpack::dltensor description{.data = start + header_bytes,
                                               .device = {nanobind::device::cpu::value, 0},
                                               .ndim = rank,
                                               .dtype = element,
                                               .shape = numbers,
                                               .strides = numbers + rank};
  return new (start) HostResult{{.release = drop, .description = description}, std::move(memory)};
}

void HostResult::drop(OwnedArray* self) noexcept {
  auto* result = static_cast<HostResult*>(self);
  if (is_worth_keeping(result->memory.size())) result = spare.exchange(result);
  if (result != nullptr) const Buffer dropped = std::move(result->memory);
}

}  // namespace axfold::python
