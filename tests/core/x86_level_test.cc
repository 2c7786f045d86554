// A target is chosen only if the processor has all that its -march lets a compiler use.

#include "cpu/x86_level.h"

#include <gtest/gtest.h>

#ifdef __x86_64__
#include <cpuid.h>

namespace axfold::cpu {
namespace {

TEST(X86Level, OneMissingFeatureRulesOutItsLevelAndThoseAbove) {
  constexpr uint32_t kLzcnt = 1 << 5;  // which the compilers' headers name differently
  const struct {
    uint32_t X86Features::*word;
    uint32_t needed_by_level[3];
  } words[] = {
      {&X86Features::basic,
       {bit_SSE3 | bit_SSSE3 | bit_SSE4_1 | bit_SSE4_2 | bit_POPCNT | bit_CMPXCHG16B,
        bit_AVX | bit_F16C | bit_FMA | bit_MOVBE | bit_XSAVE | bit_OSXSAVE, 0}},
      {&X86Features::structured,
       {0, bit_AVX2 | bit_BMI | bit_BMI2,
        bit_AVX512F | bit_AVX512CD | bit_AVX512DQ | bit_AVX512BW | uint32_t(bit_AVX512VL)}},
      {&X86Features::extended, {bit_LAHF_LM, kLzcnt, 0}},
      {&X86Features::saved, {0, 0x06, 0xe0}},
  };
  for (const auto& [word, needed] : words) {
    for (uint32_t bit = 1; bit != 0; bit <<= 1) {
      X86Features features{~0U, ~0U, ~0U, ~0U};
      features.*word &= ~bit;
      const int expected = needed[0] & bit ? 1 : (needed[1] & bit ? 2 : (needed[2] & bit ? 3 : 4));
      EXPECT_EQ(x86_level(features), expected) << "without bit " << bit;
    }
  }
}

TEST(X86Level, ThisProcessorIsAsTheCompilerSeesIt) {
  const int level = x86_level(x86_features());
  EXPECT_EQ(level >= 3, __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"));
  EXPECT_EQ(level >= 4, __builtin_cpu_supports("avx512vl") != 0);
}

}  // namespace
}  // namespace axfold::cpu
#endif
