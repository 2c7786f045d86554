#include "reference.h"

#include <algorithm>
#include <cmath>

#include "tensor/text.h"

namespace axfold::test {
namespace {

constexpr Real kUlps = 4;

// 16-bit floats are held to float32's error, and then one rounding.
Real working_ulp(DType dtype, Real at) { return ulp(size_of(dtype) == 2 ? kFloat32 : dtype, at); }

Real identity(Real x) { return x; }
Real magnitude(Real x) { return std::abs(x); }
Real square(Real x) { return x * x; }
bool is_nan(Real x) { return std::isnan(x); }

// Compensated, so its error is that of one rounding to Real.
Real total(Slice x, const auto& term) {
  Real sum = 0;
  Real lost = 0;
  for (const Real element : x) {
    const Real value = term(element);
    const Real next = sum + value;
    lost += std::abs(sum) >= std::abs(value) ? (sum - next) + value : (value - next) + sum;
    sum = next;
  }
  return std::isfinite(sum) ? sum + lost : sum;
}

// Arithmetic on infinity and NaN is slow, and a sum that has one depends on those alone.
Real total_with_specials(Slice x, const auto& term) {
  double specials = 0;
  for (const Real element : x) {
    if (!std::isfinite(element)) specials += static_cast<double>(term(element));
  }
  return specials != 0 ? specials : total(x, term);
}

Real product(Slice x) {
  Real fraction = 1;
  int exponent = 0;
  double specials = 1;
  for (const Real element : x) {
    if (element == 0 || !std::isfinite(element)) {
      specials *= static_cast<double>(element);
    } else if (fraction *= element; std::abs(fraction) > 1e2000L || std::abs(fraction) < 1e-2000L) {
      int more = 0;
      fraction = std::frexp(fraction, &more);
      exponent += more;
    }
  }
  return std::ldexp(fraction * specials, exponent);
}

Real wrapped(Reduction reduction, DType result, Slice x) {
  uint64_t state = reduction == kProd ? 1 : 0;
  for (const Real element : x) {
    const uint64_t term = encode(kUint64, reduction == kNormL1 ? std::abs(element) : element);
    state =
        reduction == kProd ? state * term : state + (reduction == kSumSquares ? term : 1) * term;
  }
  return result == kBool ? state != 0 : decode(result, state);
}

// The first NaN, or else the first element with the greatest key.
int64_t place_of_best(Slice x, const auto& key) {
  int64_t best = 0;
  for (int64_t i = 0; i < std::ssize(x); ++i) {
    if (is_nan(x[i])) return i;
    if (key(x[i]) > key(x[best])) best = i;
  }
  return best;
}

int64_t place_of_extreme(Slice x, bool greatest) {
  return place_of_best(x, [&](Real value) { return greatest ? value : -value; });
}

Real extreme(Slice x, bool greatest) {
  const Real best = x[place_of_extreme(x, greatest)];
  const auto wins = [&](Real value) { return value == 0 && std::signbit(value) != greatest; };
  return best == 0 && std::ranges::any_of(x, wins) ? (greatest ? 0.0L : -0.0L) : best;
}

// Measured from an element, since Real has too few bits to hold a float64 mean and its offset.
struct Centre {
  Real origin;
  Real offset;

  explicit Centre(Slice x)
      : origin(x[0]), offset(total(x, [&](Real value) { return value - origin; }) / x.size()) {}
  Real deviation(Real value) const { return (value - origin) - offset; }
};

Real variance(Slice x, Real correction) {
  if (x.empty()) return correction < 0 ? 0 : kNan;
  if (!std::ranges::all_of(x, [](Real value) { return std::isfinite(value); })) return kNan;
  const Centre centre(x);
  return total(x, [&](Real value) { return square(centre.deviation(value)); }) /
         std::max<Real>(x.size() - correction, 0);
}

Expected log_sum_exp(DType result, Slice x) {
  if (x.empty()) return {-kInfinity};
  const int64_t place = place_of_extreme(x, true);
  const Real top = x[place];
  if (!std::isfinite(top)) return {top};
  const auto term = [&](Real value) -> Real {
    if (value - top < -800) return 0;
    return result == kFloat64 ? std::exp(value - top) : std::exp(static_cast<double>(value - top));
  };
  const Real rise = std::log1p(total(x.first(place), term) + total(x.subspan(place + 1), term));
  return {top + rise, kUlps * working_ulp(result, std::abs(top) + rise)};
}

Expected within_ulps(DType result, Real value, Real scale) {
  return {value, std::isfinite(value) ? kUlps * working_ulp(result, scale) : 0};
}

Expected within_share(DType result, Real value, Real share) {
  const bool is_exact = value == 0 || !std::isfinite(value);
  return {value, is_exact ? 0 : std::abs(value) * share + working_ulp(result, value)};
}

Expected exactly(Real value) { return {value, 0, true}; }

// By name, so that this does not lean on the table's word for it.
bool skips_nan(Reduction reduction) { return name_of(reduction).starts_with("nan"); }
Reduction plain_form(Reduction reduction) { return reduction_named(name_of(reduction).substr(3)); }

Values numbers_in(Slice x) {
  Values numbers;
  numbers.reserve(x.size());
  std::ranges::remove_copy_if(x, std::back_inserter(numbers), is_nan);
  return numbers;
}

// A form that skips NaN needs no case of its own, unless it differs from its plain form on the
// rest.
std::optional<Expected> skipping_nan(Reduction plain, DType result, Slice x, double correction) {
  const Values numbers = numbers_in(x);
  if ((plain == kVar || plain == kStd) && static_cast<double>(numbers.size()) <= correction) {
    return Expected{kNan};
  }
  const std::optional<Expected> found = exact(plain, result, numbers, correction);
  if (plain != kArgMin && plain != kArgMax) return found ? found : exact(plain, result, x);
  if (!found) return found;
  return exactly(std::ranges::find(x, numbers[static_cast<size_t>(found->value)]) - x.begin());
}

[[noreturn]] void lacks_a_case(Reduction reduction) {
  fail<std::logic_error>("tests/core/reference.cc lacks a case for ", name_of(reduction));
}

Real sign(Real x, Real threshold) { return (x > threshold) - (-x > threshold); }

}  // namespace

bool Expected::admits(DType dtype, Real actual) const {
  if (is_nan(value) || is_nan(actual)) return is_nan(value) == is_nan(actual);
  if (actual == value) return !sign_of_zero_counts || std::signbit(actual) == std::signbit(value);
  if (std::abs(actual - value) <= tolerance) return true;
  const bool may_round = is_float(dtype) && (size_of(dtype) == 2 || std::isinf(actual));
  return may_round && rounded(dtype, value - tolerance) <= actual &&
         actual <= rounded(dtype, value + tolerance);
}

std::optional<Expected> exact(Reduction reduction, DType result, Slice x, double correction) {
  if (skips_nan(reduction)) return skipping_nan(plain_form(reduction), result, x, correction);
  const auto total_of = [&](const auto& term, Real count = 1) {
    if (!is_float(result)) return Expected{wrapped(reduction, result, x)};
    const auto size = [&](Real value) { return std::abs(term(value)); };
    return within_ulps(result, total_with_specials(x, term) / count,
                       total_with_specials(x, size) / count);
  };
  const auto if_any = [&](const auto& find) {
    return x.empty() ? std::nullopt : std::optional(exactly(find()));
  };
  const Real variance_share = result == kFloat64 ? 1e-14 : 1e-6;

  switch (reduction) {
    case kSum:
      return total_of(identity);
    case kMean:
      return total_of(identity, x.size());
    case kNormL1:
      return total_of(magnitude);
    case kSumSquares:
      return total_of(square);
    case kNormL2: {
      const Real norm = std::sqrt(total_with_specials(x, square));
      return within_ulps(result, norm, norm);
    }
    case kProd:  // each factor rounds once, in float64
      if (!is_float(result)) return Expected{wrapped(reduction, result, x)};
      return within_share(result, product(x), x.size() * 0x1p-53L);
    case kLogSumExp:
      return log_sum_exp(result, x);
    case kVar:
      return within_share(result, variance(x, correction), variance_share);
    case kStd:
      return within_share(result, std::sqrt(variance(x, correction)), variance_share);
    case kMin:
    case kMax:
      return if_any([&] { return extreme(x, reduction == kMax); });
    case kAbsMax:
      return if_any([&] { return std::abs(x[place_of_best(x, magnitude)]); });
    case kPtp: {
      if (x.empty()) return std::nullopt;
      const Real range = extreme(x, true) - extreme(x, false);
      return is_float(result) ? within_share(result, range, 0) : exactly(range);
    }
    case kArgMin:
    case kArgMax:
      return if_any([&] { return place_of_extreme(x, reduction == kArgMax); });
    case kAny:
      return exactly(std::ranges::count(x, 0) < std::ssize(x));
    case kAll:
      return exactly(std::ranges::count(x, 0) == 0);
    case kCountNonzero:
      return exactly(std::ssize(x) - std::ranges::count(x, 0));
    case kCount:
      return exactly(numbers_in(x).size());
    default:
      lacks_a_case(reduction);
  }
}

std::vector<Expected> exact_gradient(Reduction reduction, DType dtype, Slice x, Real dy,
                                     const BackwardOptions& options) {
  if (skips_nan(reduction)) {
    const Values numbers = numbers_in(x);
    std::vector<Expected> dx(x.size(), {0});
    if (numbers.empty()) return dx;
    const auto rest = exact_gradient(plain_form(reduction), dtype, numbers, dy, options);
    for (size_t i = 0, next = 0; i < x.size(); ++i) {
      if (!is_nan(x[i])) dx[i] = rest[next++];
    }
    return dx;
  }

  // Never rounded to the dtype. For logsumexp, it is less the greatest element.
  const Real top = reduction == kLogSumExp ? extreme(x, true) : 0;
  const auto from_top = [&](Real value) { return value == top ? 1 : std::exp(value - top); };
  const Real y = reduction == kLogSumExp
                     ? std::log(total(x, from_top))
                     : exact(reduction, kFloat64, x, options.correction).value_or(Expected{}).value;
  const Real freedom = x.size() - static_cast<Real>(options.correction);
  // Shared among ties, a NaN result is traced to the NaNs.
  const bool shares = options.ties == Ties::kShare;
  const auto ties = [&](Real value, Real best) {
    return value == best || (shares && is_nan(value));
  };
  const auto is_best = [&](Real value) {
    return ties(reduction == kAbsMax ? std::abs(value) : value, y);
  };
  const Real sharers = shares ? std::ranges::count_if(x, is_best) : 1;
  const bool is_zero_norm = y == 0 || y < options.zero_threshold;
  const auto share_of = [&](bool greatest) {
    const Real peak = extreme(x, greatest);
    return [peak, count = std::ranges::count(x, peak)](Real value) {
      return value == peak ? Real{1} / count : 0;
    };
  };
  const auto of_greatest = share_of(true);
  const auto of_least = share_of(false);
  const Centre centre(x);
  const auto absorbs = [](Real value) { return value == 0 || !std::isfinite(value); };
  Values ordinary;
  std::ranges::remove_copy_if(x, std::back_inserter(ordinary), absorbs);
  const Real beside_absorber = ordinary.size() + 1 == x.size() ? product(ordinary) : y;

  const auto slope = [&](Real value) -> Real {
    switch (reduction) {
      case kSum:
        return 1;
      case kMean:
        return Real{1} / x.size();
      case kProd:
        return absorbs(value)
                   ? beside_absorber / (ordinary.size() + 1 < x.size() && value < 0 ? -1 : 1)
                   : y / value;
      case kNormL1:
        return sign(value, options.zero_threshold);
      case kNormL2:
        return is_zero_norm ? options.zero_norm == ZeroNorm::kPassThrough : value / y;
      case kSumSquares:
        return 2 * value;
      case kLogSumExp:
        return value == -kInfinity ? 0 : from_top(value) * std::exp(-y);
      case kVar:
        return 2 * centre.deviation(value) / freedom;
      case kStd:
        return y == 0 ? 0 : centre.deviation(value) / (y * freedom);
      case kMin:
      case kMax:
      case kAbsMax:
        return is_best(value) ? (reduction == kAbsMax ? sign(value, 0) : 1) / sharers : 0;
      case kPtp:
        return of_greatest(value) - of_least(value);
      default:
        lacks_a_case(reduction);
    }
  };

  std::vector<Expected> dx;
  Real largest = 0;
  for (const Real value : x) {
    dx.push_back({slope(value) * dy});
    largest = std::max(largest, std::abs(dx.back().value));
  }
  if (!is_float(dtype)) return dx;
  // A deviation cancels, so its error is in proportion to the slice's largest.
  const bool cancels = reduction == kVar || reduction == kStd;
  const Real drift = reduction == kProd || cancels ? x.size() * 0x1p-53L : 0;
  for (size_t i = 0; i < x.size(); ++i) {
    const Real scale = cancels ? largest : std::abs(dx[i].value);
    dx[i].tolerance =
        std::isfinite(scale) ? 2 * kUlps * working_ulp(dtype, scale) + drift * scale : 0;
  }
  return dx;
}

}  // namespace axfold::test
