#include "cpu/prefetcher.h"

namespace axfold::cpu {

bool follows_runs_unaided() {
#ifdef __x86_64__
  return __builtin_cpu_is("amd");
#else
  return false;
#endif
}

}  // namespace axfold::cpu
