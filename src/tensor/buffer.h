// Memory that the library owns.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

namespace axfold {

inline constexpr int64_t kCacheLine = 64;

// Uninitialized, and aligned to a cache line. An aligned `new` would do, but glibc seldom reuses
// what that has freed, so a loop over slabs would grow the heap.
class Buffer {
 public:
  Buffer() = default;
  explicit Buffer(int64_t bytes) : memory_(new std::byte[bytes + kCacheLine - 1]), size_(bytes) {}

  std::byte* data() const {
    return memory_.get() + (-reinterpret_cast<uintptr_t>(memory_.get()) & (kCacheLine - 1));
  }
  int64_t size() const { return size_; }
  // For many megabytes that are used in no order, and would miss the TLB.
  void prefer_huge_pages() const;

 private:
  std::unique_ptr<std::byte[]> memory_;
  int64_t size_ = 0;
};

}  // namespace axfold
