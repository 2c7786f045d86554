#include "cpu/prefetcher.h"

#ifdef __x86_64__
#include <cpuid.h>
#endif

namespace axfold::cpu {
namespace {

Prefetcher identify() {
  Prefetcher made{.follows_runs = false,
                  .gains_by_streams = true,
                  .loses_aliased_rows = false,
                  .lead_bytes = 2048};
#ifdef __x86_64__
  unsigned signature = 0;
  unsigned unused = 0;
  __builtin_cpu_init();
  if (!__builtin_cpu_is("amd") || __get_cpuid(1, &signature, &unused, &unused, &unused) == 0) {
    return made;
  }
  constexpr unsigned kZen5 = 0x1a;
  const unsigned family = (signature >> 8 & 0xf) + (signature >> 20 & 0xff);
  made.loses_aliased_rows = true;
  if (family < kZen5) {
    made.follows_runs = true;
  } else {
    made.gains_by_streams = false;
    made.lead_bytes = 8192;
  }
#endif
  return made;
}

}  // namespace

const Prefetcher& prefetcher() {
  static const Prefetcher kIdentified = identify();
  return kIdentified;
}

}  // namespace axfold::cpu
