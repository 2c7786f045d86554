#include "cpu/dispatch.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdlib>

#include "cpu/x86_level.h"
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

constexpr Target kCompiled[] = {
#ifdef AXFOLD_HAS_AVX512
    {"avx512", &avx512::kKernels, 4},
#endif
#ifdef AXFOLD_HAS_AVX2
    {"avx2", &avx2::kKernels, 3},
#endif
#ifdef AXFOLD_HAS_NEON
    {"neon", &neon::kKernels, 0},
#endif
#ifdef AXFOLD_HAS_BASELINE
    {"baseline", &baseline::kKernels, 2},
#endif
};

// The best usable target that is no better than the one asked for, or else the least.
const Target& choose_target() {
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

// Not a function's static, whose lock a forked child could inherit held.
std::atomic<const Target*> chosen = nullptr;

}  // namespace

std::span<const Target> usable_targets() {
  std::span<const Target> targets = kCompiled;
#ifdef __x86_64__
  const int level = x86_level(x86_features());
  while (!targets.empty() && targets.front().x86_level > level) targets = targets.subspan(1);
#endif
  return targets;
}

const Target& active_target() {
  if (chosen == nullptr) chosen = &choose_target();
  return *chosen;
}

ReducerKernels reducer_named(std::string_view name, DType reads) {
  ReducerKernels found;
  if (!kernels().reducer(name, reads, found)) {
    fail<Error>("axfold: no family lists '", name, "' for ", reads);
  }
  return found;
}

void activate_target(const Target& target) {
  chosen = std::ranges::find(kCompiled, target.name, &Target::name);
}

}  // namespace axfold::cpu
