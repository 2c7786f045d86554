// A method that jumps turns one rounding into a whole rank. So these round where NumPy does.
#include "cpu/select/positions.h"

#include <cmath>
#include <limits>

namespace axfold::cpu {
namespace {

using enum QuantileMethod;

// Counted from 0, and not yet kept within the slice.
template <class Real>
double place_of(QuantileMethod method, Real q, Real count) {
  // Hyndman and Fan (1996) have the k-th element at (k - alpha) / (count + 1 - alpha - beta).
  const auto plotted = [&](double alpha, double beta) -> double {
    return count * q + (static_cast<Real>(alpha) + q * static_cast<Real>(1 - alpha - beta)) - 1;
  };
  const auto is_odd = [](double whole) { return static_cast<int64_t>(whole) % 2 != 0; };
  const double between_ends = (count - 1) * q;
  const double along_cdf = count * q - 1;
  switch (method) {
    case kLinear:
      return between_ends;
    case kLower:
      return std::floor(between_ends);
    case kHigher:
      return std::ceil(between_ends);
    case kMidpoint:
      return (std::floor(between_ends) + std::ceil(between_ends)) / 2;
    case kNearest: {
      const double below = std::floor(between_ends);
      return below + (between_ends == below + 0.5 ? is_odd(below) : between_ends > below + 0.5);
    }
    case kInvertedCdf:
      return std::ceil(along_cdf);
    case kAveragedInvertedCdf:
      return (std::ceil(along_cdf) + std::floor(along_cdf) + 1) / 2;
    case kClosestObservation: {
      const double place = count * q - 1 - Real{0.5};
      const double below = std::floor(place);
      return place == below && is_odd(below) ? below : below + 1;
    }
    case kInterpolatedInvertedCdf:
      return plotted(0, 1);
    case kHazen:
      return plotted(0.5, 0.5);
    case kWeibull:
      return plotted(0, 0);
    case kMedianUnbiased:
      return plotted(1 / 3.0, 1 / 3.0);
    case kNormalUnbiased:
      return plotted(3 / 8.0, 3 / 8.0);
  }
  return between_ends;
}

}  // namespace

Position Levels::position(int64_t level, int64_t count) const {
  if (count == 0) return {0, std::numeric_limits<double>::quiet_NaN()};
  // Beyond this a float32 cannot name every rank.
  const bool fits_single = is_single && count <= 1 << std::numeric_limits<float>::digits;
  const double place = fits_single ? place_of<float>(method, q[level], count)
                                   : place_of<double>(method, q[level], count);
  if (place <= 0) return {0, 0};
  if (place >= count - 1) return {count - 1, 0};
  const auto rank = static_cast<int64_t>(place);
  return {rank, place - rank};
}

bool only_picks(QuantileMethod method) {
  return method == kLower || method == kHigher || method == kNearest || method == kInvertedCdf ||
         method == kClosestObservation;
}

}  // namespace axfold::cpu
