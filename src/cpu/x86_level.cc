#include "cpu/x86_level.h"

#ifdef __x86_64__
#include <cpuid.h>
#endif

namespace axfold::cpu {
namespace {

constexpr uint32_t bits(auto... positions) { return ((uint32_t{1} << positions) | ...); }

// What each level adds to the one before it.
constexpr X86Features kLevels[] = {
    {.basic = bits(0, 9, 13, 19, 20, 23),  // SSE3, SSSE3, CMPXCHG16B, SSE4.1, SSE4.2, POPCNT
     .structured = 0,
     .extended = bits(0),  // LAHF
     .saved = 0},
    {.basic = bits(12, 22, 26, 27, 28, 29),  // FMA, MOVBE, XSAVE, OSXSAVE, AVX, F16C
     .structured = bits(3, 5, 8),            // BMI1, AVX2, BMI2
     .extended = bits(5),                    // LZCNT
     .saved = bits(1, 2)},                   // XMM, YMM
    {.basic = 0,
     .structured = bits(16, 17, 28, 30, 31),  // AVX-512 F, DQ, CD, BW, VL
     .extended = 0,
     .saved = bits(5, 6, 7)},  // the masks, and both parts of ZMM
};

}  // namespace

int x86_level(const X86Features& features) {
  int level = 1;
  for (const X86Features& needed : kLevels) {
    const uint32_t missing =
        (needed.basic & ~features.basic) | (needed.structured & ~features.structured) |
        (needed.extended & ~features.extended) | (needed.saved & ~features.saved);
    if (missing != 0) break;
    ++level;
  }
  return level;
}

#ifdef __x86_64__
X86Features x86_features() {
  X86Features features{};
  uint32_t a = 0, b = 0, c = 0, d = 0;
  if (__get_cpuid(1, &a, &b, &c, &d) != 0) features.basic = c;
  if (__get_cpuid_count(7, 0, &a, &b, &c, &d) != 0) features.structured = b;
  if (__get_cpuid(0x80000001, &a, &b, &c, &d) != 0) features.extended = c;
  if ((features.basic & bit_OSXSAVE) != 0) {
    asm volatile("xgetbv" : "=a"(features.saved), "=d"(d) : "c"(0));
  }
  return features;
}
#endif

}  // namespace axfold::cpu
