// Devices, memory and streams, for the rest of the library. No CUDA header shows through it, and a
// build without CUDA has it too. A failure is a DeviceError, or std::bad_alloc.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "axfold/context.h"

namespace axfold::cuda {

using Stream = CUstream_st*;  // null is the legacy default stream

bool is_built();
int device_count();
int64_t cudnn_version();  // 0 if it is not installed

// Folders to try before the loader's path. It counts until cuDNN is first asked for.
void look_for_cudnn_in(const std::vector<std::string>& folders);

// Neither makes a context. A default stream is on the current device.
void check_exists(int device);
int device_of(Stream stream);

// Makes a device current on this thread, until the end of the scope. A thread that had chosen none
// then has none again.
class DeviceScope {
 public:
  explicit DeviceScope(int device);
  DeviceScope(const DeviceScope&) = delete;
  DeviceScope& operator=(const DeviceScope&) = delete;
  ~DeviceScope();

 private:
  bool has_switched_ = false;
};

// On the current device, in the stream's order: work queued on `stream` before the last owner lets
// go may still use it. The stream must live until then. Without memory pools, to let go waits.
using Memory = std::shared_ptr<std::byte>;
Memory allocate(int64_t bytes, Stream stream);
// A temporary of one call, from the context's allocator if it has one.
Memory allocate(int64_t bytes, const Context& context);

void zero(void* data, int64_t bytes, Stream stream);

// Up to 8 bytes of the host's, put on the GPU with no waiting.
Memory constant(uint64_t bits, const Context& context);

// Between any two of the host and the devices. It waits for the stream, and so for the copy.
void transfer(void* to, const void* from, int64_t bytes, Stream stream);

void synchronize(Stream stream);

// Later work on `second` waits for what is now queued on `first`. The host does not wait.
void order(Stream first, Stream second);

// Refuses memory that a kernel on the current device would fault on, which would spoil the process.
void check_reachable(std::string_view operation, std::string_view name, const void* data,
                     Stream stream);

}  // namespace axfold::cuda
