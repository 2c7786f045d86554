// Where a call runs: its threads, its scratch memory and its instruction set.
#pragma once

#include <cstddef>
#include <span>
#include <string_view>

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

struct Context {
  Executor* executor = nullptr;  // null: axfold's pool
  // Working memory for one call at a time; a plan says how much it needs. If empty, axfold uses a
  // buffer that belongs to the calling thread.
  std::span<std::byte> scratch = {};
};

// The size of axfold's pool, the calling thread included: 1 to 1024. The default is
// AXFOLD_NUM_THREADS, else OMP_NUM_THREADS, else the number of cores that the process may use.
// Results never depend on it.
void set_num_threads(int count);
int get_num_threads();

// "avx512", "avx2", "neon" or "baseline". AXFOLD_CPU_TARGET selects a lower one than the best.
std::string_view cpu_target();

std::string_view version();

}  // namespace axfold
