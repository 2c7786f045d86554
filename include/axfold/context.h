// Where a call runs: its device, its threads, its scratch memory and its instruction set.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

struct CUstream_st;  // what a cudaStream_t points to

namespace axfold {

// The caller's own threads, in place of axfold's pool.
class Executor {
 public:
  using Job = void (*)(void* argument, int index);

  virtual ~Executor() = default;

  // The most jobs that are worth running at once.
  virtual int concurrency() const = 0;

  // Calls job(argument, i) once for each i in [0, count), on any threads and in any order, and
  // returns when all have finished. Jobs never throw and never wait for each other.
  virtual void parallel_for(int count, Job job, void* argument) = 0;
};

// The caller's own GPU memory, in place of axfold's pool. A call gives back all that it took before
// it returns.
class Allocator {
 public:
  virtual ~Allocator() = default;

  // On the current device, aligned to 16 bytes, and ready for work that is next queued on `stream`.
  // If there is none it throws, and the call passes that on.
  virtual void* allocate(size_t bytes, CUstream_st* stream) = 0;

  // Work that is already queued on `stream` may still use the memory.
  virtual void deallocate(void* data, size_t bytes, CUstream_st* stream) noexcept = 0;
};

// The numbers are those that stored nets use.
enum class Device : int32_t {  // NOLINT(performance-enum-size)
  kCpu = 0,
  kCuda = 1,  // the calling thread's current CUDA device
};

struct Context {
  Executor* executor = nullptr;  // null: axfold's pool
  // Working memory for one call at a time; a plan says how much it needs. If empty, as it should
  // be with no plan, axfold uses a buffer that belongs to the calling thread.
  std::span<std::byte> scratch = {};

  // Where the arrays and the scratch lie. On a GPU a call queues its work on `stream` and returns
  // without waiting; if it has no scratch, it allocates in the stream's order.
  Device device = Device::kCpu;
  CUstream_st* stream = nullptr;
  Allocator* allocator = nullptr;  // on a GPU; null: axfold's pool
};

// 0 if there is no GPU or no driver, or axfold was built without CUDA.
int cuda_device_count();

// The size of axfold's pool, the calling thread included: 1 to 1024. The default is
// AXFOLD_NUM_THREADS, else OMP_NUM_THREADS, else the number of cores that the process may use,
// within its CPU quota. Results never depend on it.
void set_num_threads(int count);
int get_num_threads();

// "avx512", "avx2", "neon" or "baseline". AXFOLD_CPU_TARGET selects a lower one than the best.
std::string_view cpu_target();

std::string_view version();

}  // namespace axfold
