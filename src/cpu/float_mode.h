// The thread's rounding and flush-to-zero settings.
#pragma once

#include <cstdint>

namespace axfold::cpu {

#ifdef __x86_64__
inline constexpr uint64_t kReadsSubnormalsAsZero = 1 << 6;
inline constexpr uint64_t kFlushesResults = 1 << 15;
inline constexpr uint64_t kRoundsOtherwise = 3 << 13;
inline uint64_t float_mode() { return __builtin_ia32_stmxcsr(); }
inline void set_float_mode(uint64_t mode) { __builtin_ia32_ldmxcsr(static_cast<unsigned>(mode)); }
#else
inline constexpr uint64_t kReadsSubnormalsAsZero = 1 << 24;
inline constexpr uint64_t kFlushesResults = 1 << 24;
inline constexpr uint64_t kRoundsOtherwise = 3 << 22;
inline uint64_t float_mode() {
  uint64_t mode;
  asm volatile("mrs %0, fpcr" : "=r"(mode));
  return mode;
}
inline void set_float_mode(uint64_t mode) { asm volatile("msr fpcr, %0" : : "r"(mode)); }
#endif

// Turns some settings off for a scope. Workers take the mode from the thread that holds this.
class WithoutFloatSettings {
 public:
  explicit WithoutFloatSettings(uint64_t settings)
      : settings_(settings), earlier_(settings != 0 ? float_mode() : 0) {
    if (changes()) set_float_mode(earlier_ & ~settings_);
  }
  WithoutFloatSettings(const WithoutFloatSettings&) = delete;
  WithoutFloatSettings& operator=(const WithoutFloatSettings&) = delete;
  ~WithoutFloatSettings() {
    if (changes()) set_float_mode(earlier_);
  }

 private:
  bool changes() const { return (earlier_ & settings_) != 0; }

  uint64_t settings_;
  uint64_t earlier_;
};

// A reducer whose order is free compares some groups as floats and others as integers, so the two
// must agree on subnormals.
struct ExactComparisons : WithoutFloatSettings {
  explicit ExactComparisons(bool is_needed)
      : WithoutFloatSettings(is_needed ? kReadsSubnormalsAsZero : 0) {}
};

// Error-free arithmetic needs the default mode.
struct ExactArithmetic : WithoutFloatSettings {
  ExactArithmetic()
      : WithoutFloatSettings(kReadsSubnormalsAsZero | kFlushesResults | kRoundsOtherwise) {}
};

}  // namespace axfold::cpu
