"""Arrays of numbers with bits and range to spare, for partial results.

A float64 is wide enough for a result of float32 or less, and costs one operation where `Extended`
costs a dozen. Both have the same methods, so that each reducer is written once.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

_EXPONENT_OF_ZERO = -(2**40)  # a zero must never set the scale of a sum
_VANISHING_SHIFT = -2048


@dataclass(frozen=True)
class Double:
    number: Floats

    @classmethod
    def of(cls, values: Any, exponent: Any = None) -> Self:
        number = np.asarray(values, np.float64)
        return cls(number if exponent is None else np.ldexp(number, exponent))

    def __add__(self, other: Self) -> Self:
        return type(self)(self.number + other.number)

    def __neg__(self) -> Self:
        return type(self)(-self.number)

    def __sizeof__(self) -> int:  # how Dask knows what to spill
        return self.number.nbytes

    def replaced(self, where: Any, other: Self) -> Self:
        return type(self)(np.where(where, other.number, self.number))

    def times(self, factor: Any) -> Self:
        return type(self)(self.number * factor)

    def over(self, divisor: Any) -> Self:
        return type(self)(self.number / divisor)

    def square(self) -> Self:
        return self.times(self.number)

    def root(self) -> Floats:
        return np.sqrt(self.number)

    def value(self) -> Floats:
        return self.number


@dataclass(frozen=True)
class Extended:
    """(high + low) * 2^exponent. Sums keep what they round away, and nothing overflows."""

    high: Floats
    low: Floats | float
    exponent: NDArray[np.int64]

    @classmethod
    def of(cls, values: Any, exponent: Any = None) -> Self:
        fraction, own = np.frexp(np.asarray(values, np.float64))
        total = own.astype(np.int64) + (0 if exponent is None else exponent)
        return cls(fraction, 0.0, np.where(fraction == 0, _EXPONENT_OF_ZERO, total))

    def __add__(self, other: Self) -> Self:
        exponent = np.maximum(self.exponent, other.exponent)
        (a, a_low), (b, b_low) = self._parts_at(exponent), other._parts_at(exponent)
        high = a + b
        taken = high - a
        lost = (a - (high - taken)) + (b - taken)  # Knuth's two-sum
        return type(self)(high, lost + (a_low + b_low), exponent)

    def __neg__(self) -> Self:
        return type(self)(-self.high, -self.low, self.exponent)

    def __mul__(self, other: Self) -> Self:
        return self.of(self._fraction() * other._fraction(), self.exponent + other.exponent)

    def __sizeof__(self) -> int:
        return 3 * self.high.nbytes

    def replaced(self, where: Any, other: Self) -> Self:
        return type(self)(
            np.where(where, other.high, self.high),
            np.where(where, other.low, self.low),
            np.where(where, other.exponent, self.exponent),
        )

    def times(self, factor: Any) -> Self:
        return self.of(self._fraction() * factor, self.exponent)

    def over(self, divisor: Any) -> Self:
        return self.of(self._fraction() / divisor, self.exponent)

    def square(self) -> Self:
        return self * self

    def root(self) -> Floats:
        half, odd = np.divmod(self.exponent, 2)
        return np.asarray(np.ldexp(np.sqrt(np.ldexp(self._fraction(), odd)), half))

    def value(self) -> Floats:
        return np.asarray(np.ldexp(self._fraction(), self.exponent))

    def _parts_at(self, exponent: NDArray[np.int64]) -> tuple[Floats, Floats]:
        shift = np.maximum(self.exponent - exponent, _VANISHING_SHIFT).astype(np.int32)
        return np.ldexp(self.high, shift), np.ldexp(self.low, shift)

    def _fraction(self) -> Floats:
        """An infinite sum leaves NaN in `low`."""
        return np.where(np.isfinite(self.high) & (self.low != 0), self.high + self.low, self.high)
