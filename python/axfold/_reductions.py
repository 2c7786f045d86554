"""The reductions' names, defaults and docs."""

from typing import Any

import numpy as np

from ._backends import BACKENDS
from ._types import Array, Axis

# What wrappers around NumPy pass for an option that their caller left out. It is true.
_UNSET: Any = np._NoValue


def _keeps(operation: str, keepdims: Any) -> bool:
    """Called only for a true `keepdims`, so that the default costs nothing."""
    if keepdims is _UNSET:
        return False
    if not isinstance(keepdims, (int, np.integer, np.bool_)):
        raise TypeError(f"{operation}: keepdims is {keepdims!r}; expected True or False")
    return True


def _either(operation: str, correction: float | None, ddof: float) -> float:
    if correction is None or correction is _UNSET:
        return ddof
    if ddof != 0:
        raise ValueError(
            f"{operation}: correction is {correction} and ddof is {ddof}; expected only one"
        )
    return correction


def sum(
    x: Array, axis: Axis = None, *, dtype: Any = None, keepdims: bool = False, out: Array = None
) -> Array:
    """The sum along `axis`, within 4 ulps at any length. Integers sum in 64 bits."""
    keepdims = keepdims and _keeps("sum", keepdims)
    return BACKENDS[type(x)].reduce("sum", x, axis, keepdims, out, dtype, None)


def mean(
    x: Array, axis: Axis = None, *, dtype: Any = None, keepdims: bool = False, out: Array = None
) -> Array:
    """The mean along `axis`; NaN for an empty slice. Integers give float64."""
    keepdims = keepdims and _keeps("mean", keepdims)
    return BACKENDS[type(x)].reduce("mean", x, axis, keepdims, out, dtype, None)


def prod(
    x: Array, axis: Axis = None, *, dtype: Any = None, keepdims: bool = False, out: Array = None
) -> Array:
    """The product along `axis`. A float product leaves the range only if the result does."""
    keepdims = keepdims and _keeps("prod", keepdims)
    return BACKENDS[type(x)].reduce("prod", x, axis, keepdims, out, dtype, None)


def min(x: Array, axis: Axis = None, *, keepdims: bool = False, out: Array = None) -> Array:
    """The least element along `axis`. NaN wins, and -0 is below +0."""
    keepdims = keepdims and _keeps("min", keepdims)
    return BACKENDS[type(x)].reduce("min", x, axis, keepdims, out, None, None)


def max(x: Array, axis: Axis = None, *, keepdims: bool = False, out: Array = None) -> Array:
    """The greatest element along `axis`. NaN wins, and +0 is above -0."""
    keepdims = keepdims and _keeps("max", keepdims)
    return BACKENDS[type(x)].reduce("max", x, axis, keepdims, out, None, None)


def abs_max(x: Array, axis: Axis = None, *, keepdims: bool = False, out: Array = None) -> Array:
    """The greatest magnitude along `axis`. Signed integers give the unsigned type."""
    keepdims = keepdims and _keeps("abs_max", keepdims)
    return BACKENDS[type(x)].reduce("abs_max", x, axis, keepdims, out, None, None)


def norm_l1(x: Array, axis: Axis = None, *, keepdims: bool = False, out: Array = None) -> Array:
    """The sum of magnitudes along `axis`."""
    keepdims = keepdims and _keeps("norm_l1", keepdims)
    return BACKENDS[type(x)].reduce("norm_l1", x, axis, keepdims, out, None, None)


def norm_l2(x: Array, axis: Axis = None, *, keepdims: bool = False, out: Array = None) -> Array:
    """The Euclidean norm along `axis`, with no overflow or underflow on the way."""
    keepdims = keepdims and _keeps("norm_l2", keepdims)
    return BACKENDS[type(x)].reduce("norm_l2", x, axis, keepdims, out, None, None)


def sum_squares(
    x: Array, axis: Axis = None, *, dtype: Any = None, keepdims: bool = False, out: Array = None
) -> Array:
    """The sum of squares along `axis`. Integers of 32 and 64 bits give float64."""
    keepdims = keepdims and _keeps("sum_squares", keepdims)
    return BACKENDS[type(x)].reduce("sum_squares", x, axis, keepdims, out, dtype, None)


def logsumexp(x: Array, axis: Axis = None, *, keepdims: bool = False, out: Array = None) -> Array:
    """log(sum(exp(x))) along `axis`, in one pass and with no overflow."""
    keepdims = keepdims and _keeps("logsumexp", keepdims)
    return BACKENDS[type(x)].reduce("logsumexp", x, axis, keepdims, out, None, None)


def argmin(x: Array, axis: Axis = None, *, keepdims: bool = False, out: Array = None) -> Array:
    """The index of the first NaN or first minimum; over several axes, flat in C order."""
    keepdims = keepdims and _keeps("argmin", keepdims)
    return BACKENDS[type(x)].reduce("argmin", x, axis, keepdims, out, None, None)


def argmax(x: Array, axis: Axis = None, *, keepdims: bool = False, out: Array = None) -> Array:
    """The index of the first NaN or first maximum; over several axes, flat in C order."""
    keepdims = keepdims and _keeps("argmax", keepdims)
    return BACKENDS[type(x)].reduce("argmax", x, axis, keepdims, out, None, None)


def var(
    x: Array,
    axis: Axis = None,
    *,
    correction: float | None = None,
    ddof: float = 0,
    keepdims: bool = False,
    out: Array = None,
) -> Array:
    """The variance along `axis`, divided by the count less `correction` (or `ddof`)."""
    correction = _either("var", correction, ddof)
    keepdims = keepdims and _keeps("var", keepdims)
    return BACKENDS[type(x)].reduce("var", x, axis, keepdims, out, None, correction)


def std(
    x: Array,
    axis: Axis = None,
    *,
    correction: float | None = None,
    ddof: float = 0,
    keepdims: bool = False,
    out: Array = None,
) -> Array:
    """The square root of `var`; exactly 0 for a constant."""
    correction = _either("std", correction, ddof)
    keepdims = keepdims and _keeps("std", keepdims)
    return BACKENDS[type(x)].reduce("std", x, axis, keepdims, out, None, correction)


def minmax(x: Array, axis: Axis = None, *, keepdims: bool = False) -> tuple[Array, Array]:
    """`min` and `max`, from one trip to memory."""
    keepdims = keepdims and _keeps("minmax", keepdims)
    return BACKENDS[type(x)].reduce_twice("minmax", x, axis, keepdims)


def moments(x: Array, axis: Axis = None, *, keepdims: bool = False) -> tuple[Array, Array]:
    """`mean` and `var`, from one trip to memory."""
    keepdims = keepdims and _keeps("moments", keepdims)
    return BACKENDS[type(x)].reduce_twice("moments", x, axis, keepdims)


def nansum(
    x: Array, axis: Axis = None, *, dtype: Any = None, keepdims: bool = False, out: Array = None
) -> Array:
    """`sum`, skipping NaN."""
    keepdims = keepdims and _keeps("nansum", keepdims)
    return BACKENDS[type(x)].reduce("nansum", x, axis, keepdims, out, dtype, None)


def nanmean(
    x: Array, axis: Axis = None, *, dtype: Any = None, keepdims: bool = False, out: Array = None
) -> Array:
    """`mean`, skipping NaN; NaN for a slice with no number."""
    keepdims = keepdims and _keeps("nanmean", keepdims)
    return BACKENDS[type(x)].reduce("nanmean", x, axis, keepdims, out, dtype, None)


def nanvar(
    x: Array,
    axis: Axis = None,
    *,
    correction: float | None = None,
    ddof: float = 0,
    keepdims: bool = False,
    out: Array = None,
) -> Array:
    """`var`, skipping NaN; NaN for a slice with too few numbers."""
    correction = _either("nanvar", correction, ddof)
    keepdims = keepdims and _keeps("nanvar", keepdims)
    return BACKENDS[type(x)].reduce("nanvar", x, axis, keepdims, out, None, correction)


def nanstd(
    x: Array,
    axis: Axis = None,
    *,
    correction: float | None = None,
    ddof: float = 0,
    keepdims: bool = False,
    out: Array = None,
) -> Array:
    """`std`, skipping NaN; NaN for a slice with too few numbers."""
    correction = _either("nanstd", correction, ddof)
    keepdims = keepdims and _keeps("nanstd", keepdims)
    return BACKENDS[type(x)].reduce("nanstd", x, axis, keepdims, out, None, correction)


def nanmin(x: Array, axis: Axis = None, *, keepdims: bool = False, out: Array = None) -> Array:
    """`min`, skipping NaN; NaN for a slice with no number."""
    keepdims = keepdims and _keeps("nanmin", keepdims)
    return BACKENDS[type(x)].reduce("nanmin", x, axis, keepdims, out, None, None)


def nanmax(x: Array, axis: Axis = None, *, keepdims: bool = False, out: Array = None) -> Array:
    """`max`, skipping NaN; NaN for a slice with no number."""
    keepdims = keepdims and _keeps("nanmax", keepdims)
    return BACKENDS[type(x)].reduce("nanmax", x, axis, keepdims, out, None, None)


def nanargmin(x: Array, axis: Axis = None, *, keepdims: bool = False, out: Array = None) -> Array:
    """`argmin`, skipping NaN. A slice with no number is a ValueError."""
    keepdims = keepdims and _keeps("nanargmin", keepdims)
    return BACKENDS[type(x)].reduce("nanargmin", x, axis, keepdims, out, None, None)


def nanargmax(x: Array, axis: Axis = None, *, keepdims: bool = False, out: Array = None) -> Array:
    """`argmax`, skipping NaN. A slice with no number is a ValueError."""
    keepdims = keepdims and _keeps("nanargmax", keepdims)
    return BACKENDS[type(x)].reduce("nanargmax", x, axis, keepdims, out, None, None)
