// What the parts of the emulation share.
#pragma once

#include <deque>
#include <mutex>
#include <optional>
#include <vector>

#include "emulation.h"

// None is ever deleted, so that a stale handle is recognized and its work can still finish.
struct CUstream_st {
  int device = 0;
  bool is_destroyed = false;
  std::deque<emulation::Work> work = {};
  int64_t done = 0;
  std::optional<std::vector<emulation::Work>> captured = {};
};

namespace emulation {

using Stream = CUstream_st;

// Everything below needs it, but for the calling thread's own state.
std::unique_lock<std::recursive_mutex> lock_machine();

// driver.cc

// Records the thread's last error.
cudaError_t failure(cudaError_t status);
// Fails in a child that was forked after the driver had started.
cudaError_t start_driver();
// What most calls of the runtime begin with: a thread that has no context gets one.
cudaError_t start_context();
int current_device();

// streams.cc

// `device` is that of a default stream. A handle that was never made or is destroyed is a fault.
Stream& stream_of(cudaStream_t handle, int device);
// So is one that is not on the current device.
Stream& stream_here(cudaStream_t handle);
Stream& new_stream(int device);
void enqueue(Stream& stream, Work work);
void finish(Stream& stream);
void begin_capture(Stream& stream);
Work end_capture(Stream& stream);
bool is_any_capturing();

// memory.cc

// Only the memory of these devices may be touched, until the end of the scope.
class Reach {
 public:
  explicit Reach(unsigned device_bits);
  Reach(const Reach&) = delete;
  Reach& operator=(const Reach&) = delete;
  ~Reach();

 private:
  unsigned outer_bits_;
};

// Null if it does not fit.
void* allocate(size_t bytes, int device);
void free_in_order(void* data, Stream& stream);
void copy_in_order(void* to, const void* from, size_t bytes, Stream& stream);
// To free an allocation before the stream has come this far is then a fault.
void read_in_order(const void* data, Stream& stream);

// Host memory that counts as a device's. Loans may overlap.
void begin_loan(const void* data, size_t bytes, int device);
void end_loan(const void* data, size_t bytes);

}  // namespace emulation
