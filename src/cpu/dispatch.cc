#include "cpu/dispatch.h"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <vector>

#include "tensor/text.h"

namespace axfold::cpu {

// clang-format off
namespace avx512 { extern const Kernels kKernels; }
namespace avx2 { extern const Kernels kKernels; }
namespace neon { extern const Kernels kKernels; }
namespace baseline { extern const Kernels kKernels; }
// clang-format on

namespace {

constexpr std::array<std::string_view, 4> kBestFirst = {"avx512", "avx2", "neon", "baseline"};

std::vector<Target> detect_targets() {
  std::vector<Target> targets;
#define AXFOLD_CPU_HAS(feature) __builtin_cpu_supports(feature)
#ifdef AXFOLD_HAS_AVX512
  if (AXFOLD_CPU_HAS("avx512vl") && AXFOLD_CPU_HAS("avx512bw") && AXFOLD_CPU_HAS("avx512dq")) {
    targets.push_back({"avx512", &avx512::kKernels});
  }
#endif
#ifdef AXFOLD_HAS_AVX2
  if (AXFOLD_CPU_HAS("avx2") && AXFOLD_CPU_HAS("fma") && AXFOLD_CPU_HAS("bmi2")) {
    targets.push_back({"avx2", &avx2::kKernels});
  }
#endif
#ifdef AXFOLD_HAS_NEON
  targets.push_back({"neon", &neon::kKernels});
#endif
#ifdef AXFOLD_HAS_BASELINE
  if (AXFOLD_CPU_HAS("sse4.2")) targets.push_back({"baseline", &baseline::kKernels});
#endif
#undef AXFOLD_CPU_HAS
  return targets;
}

// The best usable target that is no better than the one asked for, or else the least.
Target choose_target() {
  const std::span<const Target> targets = usable_targets();
  if (targets.empty()) fail<Error>("axfold: this build has no kernels that this processor can run");
  const char* const asked = std::getenv("AXFOLD_CPU_TARGET");
  if (asked == nullptr || *asked == '\0') return targets.front();
  const auto* const limit = std::ranges::find(kBestFirst, asked);
  if (limit == kBestFirst.end()) {
    fail("AXFOLD_CPU_TARGET is '", asked, "'; expected avx512, avx2, neon or baseline");
  }
  for (const Target& target : targets) {
    if (std::ranges::find(kBestFirst, target.name) >= limit) return target;
  }
  return targets.back();
}

Target& chosen_target() {
  static Target target = choose_target();
  return target;
}

}  // namespace

std::span<const Target> usable_targets() {
  static const std::vector<Target> targets = detect_targets();
  return targets;
}

const Target& active_target() { return chosen_target(); }

void activate_target(const Target& target) { chosen_target() = target; }

}  // namespace axfold::cpu
