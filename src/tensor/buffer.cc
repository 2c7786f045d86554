#include "tensor/buffer.h"

#include <sys/mman.h>

namespace axfold {

void Buffer::prefer_huge_pages() const {
#ifdef MADV_HUGEPAGE
  constexpr int64_t kAlignment = 64 << 10;  // of any size of page
  const auto skipped = static_cast<int64_t>(-reinterpret_cast<uintptr_t>(data()) % kAlignment);
  if (size_ > skipped + kAlignment)
    madvise(data() + skipped, (size_ - skipped) & -kAlignment, MADV_HUGEPAGE);
#endif
}

}  // namespace axfold
