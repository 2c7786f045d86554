"""What each reduction keeps of a chunk, and how those states merge.

The kernels do the work on a chunk. A state's arrays keep the reduced axes, with extent 1.
"""

import functools
import math
import operator
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _native
from .wide import Double, Extended

Chunk = NDArray[Any]
Block = tuple[int, ...]

_RESCALING = 600  # a power of two that brings the square of any extreme float64 into range
_SPARE_BITS = 2.0**20


@dataclass(frozen=True)
class Call:
    """A reduction's checked arguments."""

    name: str
    axes: tuple[int, ...]
    dtype: np.dtype[Any] | None
    correction: float | None
    result: np.dtype[Any]

    def run(self, x: Chunk) -> Chunk:
        return _kernel(self.name, x, self.axes, self.dtype, self.correction)


def _kernel(
    name: str, x: Chunk, axes: Sequence[int], dtype: Any = None, correction: float | None = None
) -> Chunk:
    return np.asarray(_native.reduce(name, x, axes, True, None, dtype, correction))


def _across(name: str, parts: Sequence[Chunk], dtype: Any = None) -> Chunk:
    """Reduces arrays of one shape, element by element."""
    return np.asarray(_native.reduce(name, np.stack(parts), 0, False, None, dtype, None))


def _total(parts: Sequence[Any]) -> Any:
    return functools.reduce(operator.add, parts)


@dataclass(frozen=True)
class Reducer(ABC):
    call: Call

    @abstractmethod
    def fold(self, x: Chunk, block: Block) -> Any: ...

    @abstractmethod
    def merge(self, states: list[Any]) -> Any: ...

    @abstractmethod
    def finish(self, state: Any) -> Chunk: ...

    def along(self, name: str, x: Chunk, dtype: Any = None) -> Chunk:
        return _kernel(name, x, self.call.axes, dtype)

    @property
    def skips_nan(self) -> bool:
        return self.call.name.startswith("nan")

    def in_kind(self, name: str) -> str:
        """The form of `name` that treats NaN as this reduction does."""
        return f"nan{name}" if self.skips_nan else name


class Exact(Reducer):
    """Extremes, and integer totals, which wrap: a chunk's result is all that there is to keep."""

    def fold(self, x: Chunk, block: Block) -> Chunk:
        return self.call.run(x)

    def merge(self, states: list[Chunk]) -> Chunk:
        name = self.call.name
        if name.endswith(("min", "max")):
            return _across(name.removeprefix("abs_"), states)
        return _across("prod" if name == "prod" else "sum", states, self.call.result)

    def finish(self, state: Chunk) -> Chunk:
        return state


class Whole(Exact):
    """For slices that each lie in one chunk."""

    def merge(self, states: list[Chunk]) -> Chunk:
        (only,) = states
        return only


@dataclass(frozen=True)
class Place(Reducer):
    """The extreme value, and its flat index within the reduced axes of the whole array."""

    starts: tuple[tuple[int, ...], ...]  # of each chunk along each reduced axis, then the end

    def fold(self, x: Chunk, block: Block) -> tuple[Chunk, Chunk]:
        axes = self.call.axes
        searched = x
        if self.skips_nan and (void := np.isnan(self.along("nanmax", x))).any():
            searched = np.where(void, np.zeros((), x.dtype), x)  # another chunk may have a number
        flat = self.along(self.call.name, searched)
        place: list[Chunk] = list(np.indices(flat.shape, sparse=True))
        index = np.zeros_like(flat)
        within = np.unravel_index(flat.ravel(), [x.shape[axis] for axis in axes])
        for axis, starts, offset in zip(axes, self.starts, within, strict=True):
            place[axis] = offset.reshape(flat.shape)
            index = index * starts[-1] + (starts[block[axis]] + place[axis])
        return x[tuple(place)], index

    def merge(self, states: list[tuple[Chunk, Chunk]]) -> tuple[Chunk, Chunk]:
        best = _across(self.call.name.replace("arg", ""), [value for value, _ in states])
        tied = [
            np.where((value == best) | (np.isnan(value) & np.isnan(best)), index, 2**63 - 1)
            for value, index in states
        ]
        return best, _across("min", tied)

    def finish(self, state: tuple[Chunk, Chunk]) -> Chunk:
        best, index = state
        self.call.run(best)  # refuses a slice with no number, as for any array
        return index


class Rounding(Reducer):
    """A reducer with a float result, which it rounds from something wider only at the end."""

    @property
    def wide(self) -> type[Double] | type[Extended]:
        return Extended if self.call.result == np.float64 else Double

    def converted(self, x: Chunk) -> Chunk:
        """`dtype=` converts each element first."""
        dtype = self.call.dtype
        if dtype is None or dtype in (x.dtype, np.float64):
            return x
        return _kernel("prod", x, (), dtype)

    def count(self, x: Chunk) -> Any:
        length = math.prod(x.shape[axis] for axis in self.call.axes)
        return length - self.along("sum", np.isnan(x)) if self.skips_nan else length

    def measure(self, name: str, x: Chunk, degree: int, dtype: Any = None) -> tuple[Chunk, Any]:
        """A kernel's result as (value, exponent), for x scaled where it would leave the range."""
        value = self.along(name, x, dtype)
        too_small = (value < np.finfo(value.dtype).tiny * _SPARE_BITS) & (degree > 1)
        doubts = (np.isinf(value), -_RESCALING), (too_small, _RESCALING)
        value, exponent = value.astype(np.float64, copy=False), None
        for doubtful, shift in doubts:
            if doubtful.any():
                shift *= x.itemsize == 8  # for narrower elements, float64 has the range
                again = self.along(name, np.multiply(x, 2.0**shift, dtype=np.float64))
                better = doubtful & np.isfinite(again)
                value = np.where(better, again, value)
                exponent = np.where(better, -degree * shift, 0 if exponent is None else exponent)
        return value, exponent

    def rounded(self, values: Chunk) -> Chunk:
        """By the kernels' conversion: NumPy's, to bfloat16, rounds twice."""
        return _kernel("prod", values, (), self.call.result)


class Sum(Rounding):
    """The total of the elements, their magnitudes or their squares; for a mean, their count."""

    def fold(self, x: Chunk, block: Block) -> tuple[Any, Any]:
        name = self.call.name
        x = self.converted(x)
        if name in ("norm_l2", "sum_squares"):
            total = self.measure("sum_squares", x.astype(np.float64, copy=False), 2)
        else:
            terms = np.abs(x) if name == "norm_l1" else x
            total = self.measure(self.in_kind("sum"), terms, 1, np.float64)
        return self.wide.of(*total), self.count(x) if name.endswith("mean") else 0

    def merge(self, states: list[tuple[Any, Any]]) -> tuple[Any, Any]:
        totals, counts = zip(*states, strict=True)
        return _total(totals), _total(counts)

    def finish(self, state: tuple[Any, Any]) -> Chunk:
        total, count = state
        if self.call.name.endswith("mean"):
            total = total.over(count)
        return self.rounded(total.root() if self.call.name == "norm_l2" else total.value())


class Variance(Rounding):
    """The count, the mean and M2, the sum of squared deviations; merged by Chan's formula."""

    def fold(self, x: Chunk, block: Block) -> tuple[Any, Any, Any]:
        if x.itemsize == 2 and self.wide is Double:
            x = x.astype(np.float32)
        count = self.count(x)
        mean = np.where(count > 0, self.along(self.in_kind("mean"), x, np.float64), 0)
        value, exponent = self.measure(self.in_kind("var"), x, 2)
        variance = self.wide.of(np.where(count > 0, value, 0), exponent)
        centre: Any = self.wide.of(mean)
        if self.wide is Extended:
            # Far from zero, the rounding of a float64 mean is large beside the deviations.
            is_far = np.abs(mean) > variance.root()
            if is_far.any():
                lost = self.along(self.in_kind("mean"), x - mean)
                centre += Extended.of(np.where(is_far & np.isfinite(lost), lost, 0))
        return count, centre, variance.times(count)

    def merge(self, states: list[tuple[Any, Any, Any]]) -> tuple[Any, Any, Any]:
        count, mean, m2 = states[0]
        for other_count, other_mean, other_m2 in states[1:]:
            share = other_count / np.maximum(count + other_count, 1)
            gap = other_mean + -mean
            m2 = m2 + other_m2 + gap.square().times(count * share)
            # From the larger part's mean, where the step is short and rounds the least.
            outweighs = other_count > count
            step = np.where(outweighs, -count, other_count) / np.maximum(count + other_count, 1)
            mean = mean.replaced(outweighs, other_mean) + gap.times(step)
            count = count + other_count
        return count, mean, m2

    def finish(self, state: tuple[Any, Any, Any]) -> Chunk:
        count, _, m2 = state
        freedom = count - (self.call.correction or 0)
        # As in NumPy, too few elements give x / 0 in the plain form and NaN in the other.
        if self.skips_nan:
            freedom = np.where((freedom > 0) & (count > 0), freedom, np.nan)
        variance = m2.over(np.maximum(freedom, 0))
        return self.rounded(variance.root() if self.call.name.endswith("std") else variance.value())


class Product(Rounding):
    """A fraction and an exponent, so that only the result can leave the range."""

    _RUN = 1000  # so many fractions, each at least 1/2, cannot underflow

    def fold(self, x: Chunk, block: Block) -> Extended:
        x = self.converted(x)
        product = self.along("prod", x, np.float64)
        doubtful = np.isinf(product) | (np.abs(product) < np.finfo(np.float64).tiny)
        if not doubtful.any():
            return Extended.of(product)
        fractions, exponents = np.frexp(x.astype(np.float64, copy=False))
        exponent = self.along("sum", exponents)
        for axis in self.call.axes:
            while fractions.shape[axis] > 1:
                runs = np.arange(0, fractions.shape[axis], self._RUN)
                fractions, exponents = np.frexp(np.multiply.reduceat(fractions, runs, axis))
                exponent += self.along("sum", exponents)
        return Extended.of(np.where(doubtful, fractions, product), exponent * doubtful)

    def merge(self, states: list[Extended]) -> Extended:
        return functools.reduce(operator.mul, states)

    def finish(self, state: Extended) -> Chunk:
        return self.rounded(state.value())


class LogSumExp(Rounding):
    """The greatest element, and the sum of exp(x - top) over all the others."""

    @staticmethod
    def _level(x: Chunk, axes: Sequence[int], rests: Chunk | None = None) -> tuple[Chunk, Chunk]:
        top = _kernel("max", x, axes)
        # This gradient is the softmax: exp(x - top), times what it is at the top.
        terms = _native.reduce_backward("logsumexp", x, axes, top, np.ones_like(top), None, None)
        at_top = _kernel("max", terms, axes)
        carried = 0 if rests is None else _kernel("sum", terms * rests, axes)
        ties = x == top
        terms[ties] = 0
        others = (_kernel("sum", terms, axes) + carried) / np.where(at_top == 0, 1, at_top)
        return top, (_kernel("sum", ties, axes) - 1) + others

    def fold(self, x: Chunk, block: Block) -> tuple[Chunk, Chunk]:
        return self._level(x.astype(np.float64, copy=False), self.call.axes)

    def merge(self, states: list[tuple[Chunk, Chunk]]) -> tuple[Chunk, Chunk]:
        tops, rests = map(np.stack, zip(*states, strict=True))
        top, rest = self._level(tops, [0], rests)
        return top[0], rest[0]

    def finish(self, state: tuple[Chunk, Chunk]) -> Chunk:
        top, rest = state
        return self.rounded(top + np.log1p(rest))


def reducer_for(call: Call, chunks: Sequence[Sequence[float]]) -> Reducer:
    if all(len(chunks[axis]) == 1 for axis in call.axes):
        return Whole(call)
    name = call.name.removeprefix("nan")
    if name.startswith("arg"):
        if any(math.isnan(n) for axis in call.axes for n in chunks[axis]):
            raise ValueError(
                f"{call.name}: the chunks have unknown sizes, {chunks}; "
                "expected known ones, which x.compute_chunk_sizes() finds"
            )
        return Place(call, tuple((0, *np.cumsum(chunks[axis]).tolist()) for axis in call.axes))
    if name.endswith(("min", "max")) or call.result.kind in "biu":
        return Exact(call)
    if name in ("var", "std"):
        return Variance(call)
    if name == "prod":
        return Product(call)
    return LogSumExp(call) if name == "logsumexp" else Sum(call)
