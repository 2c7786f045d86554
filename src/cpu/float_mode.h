// The thread's rounding and flush-to-zero settings.
#pragma once

#include <cstdint>

namespace axfold::cpu {

#ifdef __x86_64__
inline constexpr uint64_t kReadsSubnormalsAsZero = 1 << 6;
inline constexpr uint64_t kFlushesResults = 1 << 15;
inline uint64_t float_mode() { return __builtin_ia32_stmxcsr(); }
inline void set_float_mode(uint64_t mode) { __builtin_ia32_ldmxcsr(static_cast<unsigned>(mode)); }
#else
inline constexpr uint64_t kReadsSubnormalsAsZero = 1 << 24;
inline constexpr uint64_t kFlushesResults = 1 << 24;
inline uint64_t float_mode() {
  uint64_t mode;
  asm volatile("mrs %0, fpcr" : "=r"(mode));
  return mode;
}
inline void set_float_mode(uint64_t mode) { asm volatile("msr fpcr, %0" : : "r"(mode)); }
#endif

// A reducer whose order is free compares some groups as floats and others as integers, so the two
// must agree on subnormals. Workers take the mode from the thread that holds this.
class ExactComparisons {
 public:
  explicit ExactComparisons(bool is_needed) : earlier_(is_needed ? float_mode() : 0) {
    if (flushes()) set_float_mode(earlier_ & ~kReadsSubnormalsAsZero);
  }
  ExactComparisons(const ExactComparisons&) = delete;
  ExactComparisons& operator=(const ExactComparisons&) = delete;
  ~ExactComparisons() {
    if (flushes()) set_float_mode(earlier_);
  }

 private:
  bool flushes() const { return (earlier_ & kReadsSubnormalsAsZero) != 0; }

  uint64_t earlier_;
};

}  // namespace axfold::cpu
