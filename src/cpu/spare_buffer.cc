#include "cpu/spare_buffer.h"

#include <pthread.h>

#include <atomic>

namespace axfold::cpu {
namespace {

// Not a thread_local, whose destructor would make dlclose leave a plugin loaded and its pool alive.
// Calls work without the key, as they must while statics are being made or destroyed.
pthread_key_t key;
std::atomic<bool> has_key = false;

const struct KeyOwner {
  KeyOwner() {
    const auto destroy = [](void* buffer) { delete static_cast<Buffer*>(buffer); };
    has_key = pthread_key_create(&key, destroy) == 0;
  }
  ~KeyOwner() {
    take_spare_buffer();
    if (has_key.exchange(false)) pthread_key_delete(key);
  }
} kKeyOwner;

}  // namespace

std::unique_ptr<Buffer> take_spare_buffer() {
  if (!has_key) return nullptr;
  std::unique_ptr<Buffer> buffer(static_cast<Buffer*>(pthread_getspecific(key)));
  pthread_setspecific(key, nullptr);
  return buffer;
}

void keep_spare_buffer(std::unique_ptr<Buffer> buffer) {
  if (!has_key || pthread_getspecific(key) != nullptr) return;
  Buffer* const kept = buffer.release();
  if (pthread_setspecific(key, kept) != 0) delete kept;
}

}  // namespace axfold::cpu
