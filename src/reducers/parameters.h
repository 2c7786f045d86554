// The plain values that pass between reducers and the code that drives them.
#pragma once

namespace axfold::reducers {

struct Counts {
  double elements;  // in a slice
  double correction;
};

// The steps of a stint can be counted in an int8, and their bytes added in an int16.
inline constexpr int kStintSteps = 128;

// float64 has no wider type, so its totals may leave the range on the way to a result that fits.
// Such a result is *doubtful*. It is *rescued*: computed again from input that is scaled by two to
// plus or minus this power, which brings any total into range.
inline constexpr int kRescueExponent = 600;
inline constexpr double kRescueScale = 0x1p600;

// How to undo that scale.
struct Scaling {
  int power = 0;  // the result goes as scale^power; 0 if it never needs this
  bool underflows = false;

  // Below this, squares of the elements may have been subnormal.
  constexpr double least_trusted() const {
    if (!underflows) return 0;
    return power == 1 ? 0x1p-450 : 0x1p-900;
  }
};

inline constexpr int kDerivativeOperands = 7;  // x, y, dy and four facts

struct DerivativeOptions {
  double divisor;  // the count, less the correction
  double correction;
  double zero_threshold;
  bool zero_passes;
};

}  // namespace axfold::reducers
