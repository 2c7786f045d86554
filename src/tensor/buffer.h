// Memory that the library owns.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <new>

namespace axfold {

inline constexpr int64_t kCacheLine = 64;

// Uninitialized, and aligned to a cache line.
class Buffer {
 public:
  Buffer() = default;
  explicit Buffer(int64_t bytes)
      : data_(static_cast<std::byte*>(::operator new(static_cast<size_t>(bytes), kAlignment))),
        size_(bytes) {}

  std::byte* data() const { return data_.get(); }
  int64_t size() const { return size_; }

 private:
  static constexpr std::align_val_t kAlignment{kCacheLine};
  struct Free {
    void operator()(std::byte* data) const { ::operator delete(data, kAlignment); }
  };

  std::unique_ptr<std::byte, Free> data_;
  int64_t size_ = 0;
};

}  // namespace axfold
