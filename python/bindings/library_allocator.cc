#include "library_allocator.h"

namespace axfold::python {

void* LibraryAllocator::allocate(size_t bytes, CUstream_st* /*stream*/) {
  for (Block& block : blocks_) {
    if (!block.is_free || block.array.size() < bytes) continue;
    block.is_free = false;
    return block.array.data();
  }
  const HeldGil held;
  std::erase_if(blocks_, [](const Block& block) { return block.is_free; });
  blocks_.push_back({new_bytes_(bytes)});
  return blocks_.back().array.data();
}

void LibraryAllocator::deallocate(void* data, size_t /*bytes*/, CUstream_st* /*stream*/) noexcept {
  for (Block& block : blocks_) {
    if (block.array.data() == data) block.is_free = true;
  }
}

}  // namespace axfold::python
