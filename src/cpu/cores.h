// The cores that this process may use.
#pragma once

#include <sched.h>

namespace axfold::cpu {

// Linux keeps a mask for each thread and none for the process. This is the main thread's, which is
// what `taskset` sets, with the caller's. Where an OpenMP runtime has bound the main thread to its
// first place, all its places count. Empty on a machine that has more cores than the type holds.
cpu_set_t usable_cores();

}  // namespace axfold::cpu
