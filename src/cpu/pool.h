// axfold's own threads.
#pragma once

#include "axfold/context.h"

namespace axfold::cpu {

inline constexpr int kMostThreads = 1024;

// It serves one call at a time; a call that finds it busy runs on its own thread alone.
// A forked child starts a new one, and its threads end when the library is unloaded.
Executor& pool();

int pool_size();
// By resize_pool() or AXFOLD_NUM_THREADS, and not by default.
bool is_pool_size_chosen();
// 0 goes back to the default.
void resize_pool(int threads);

}  // namespace axfold::cpu
