// Which of -march=x86-64-v2, v3 and v4 a processor can run.
#pragma once

#include <cstdint>

namespace axfold::cpu {

struct X86Features {
  uint32_t basic;       // CPUID leaf 1, ECX
  uint32_t structured;  // leaf 7, EBX
  uint32_t extended;    // leaf 0x80000001, ECX
  uint32_t saved;       // XCR0: the registers that the operating system preserves
};

// 1 to 4. A compiler may use any instruction of a level, so one that is missing rules it out.
int x86_level(const X86Features& features);

#ifdef __x86_64__
X86Features x86_features();
#endif

}  // namespace axfold::cpu
