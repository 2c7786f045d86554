"""The reductions' names, defaults and docs."""

from typing import Any

from ._backends import BACKENDS
from ._types import Array, Axis


def _either(operation: str, correction: float, ddof: float) -> float:
    if correction != 0 and ddof != 0:
        raise ValueError(
            f"{operation}: correction is {correction} and ddof is {ddof}; expected only one"
        )
    return correction if ddof == 0 else ddof


def sum(
    x: Array, axis: Axis = None, *, dtype: Any = None, keepdims: bool = False, out: Array = None
) -> Array:
    """The sum along `axis`, within 4 ulps at any length. Integers sum in 64 bits."""
    return BACKENDS[type(x)].reduce("sum", x, axis, keepdims, out, dtype, None)


def mean(
    x: Array, axis: Axis = None, *, dtype: Any = None, keepdims: bool = False, out: Array = None
) -> Array:
    """The mean along `axis`; NaN for an empty slice. Integers give float64."""
    return BACKENDS[type(x)].reduce("mean", x, axis, keepdims, out, dtype, None)


def prod(
    x: Array, axis: Axis = None, *, dtype: Any = None, keepdims: bool = False, out: Array = None
) -> Array:
    """The product along `axis`. A float product leaves the range only if the result does."""
    return BACKENDS[type(x)].reduce("prod", x, axis, keepdims, out, dtype, None)


def min(x: Array, axis: Axis = None, *, keepdims: bool = False, out: Array = None) -> Array:
    """The least element along `axis`. NaN wins, and -0 is below +0."""
    return BACKENDS[type(x)].reduce("min", x, axis, keepdims, out, None, None)


def max(x: Array, axis: Axis = None, *, keepdims: bool = False, out: Array = None) -> Array:
    """The greatest element along `axis`. NaN wins, and +0 is above -0."""
    return BACKENDS[type(x)].reduce("max", x, axis, keepdims, out, None, None)


def abs_max(x: Array, axis: Axis = None, *, keepdims: bool = False, out: Array = None) -> Array:
    """The greatest magnitude along `axis`. Signed integers give the unsigned type."""
    return BACKENDS[type(x)].reduce("abs_max", x, axis, keepdims, out, None, None)


def norm_l1(x: Array, axis: Axis = None, *, keepdims: bool = False, out: Array = None) -> Array:
    """The sum of magnitudes along `axis`."""
    return BACKENDS[type(x)].reduce("norm_l1", x, axis, keepdims, out, None, None)


def norm_l2(x: Array, axis: Axis = None, *, keepdims: bool = False, out: Array = None) -> Array:
    """The Euclidean norm along `axis`, with no overflow or underflow on the way."""
    return BACKENDS[type(x)].reduce("norm_l2", x, axis, keepdims, out, None, None)


def sum_squares(x: Array, axis: Axis = None, *, keepdims: bool = False, out: Array = None) -> Array:
    """The sum of squares along `axis`."""
    return BACKENDS[type(x)].reduce("sum_squares", x, axis, keepdims, out, None, None)


def logsumexp(x: Array, axis: Axis = None, *, keepdims: bool = False, out: Array = None) -> Array:
    """log(sum(exp(x))) along `axis`, in one pass and with no overflow."""
    return BACKENDS[type(x)].reduce("logsumexp", x, axis, keepdims, out, None, None)


def argmin(x: Array, axis: Axis = None, *, keepdims: bool = False, out: Array = None) -> Array:
    """The index of the first NaN or first minimum; over several axes, flat in C order."""
    return BACKENDS[type(x)].reduce("argmin", x, axis, keepdims, out, None, None)


def argmax(x: Array, axis: Axis = None, *, keepdims: bool = False, out: Array = None) -> Array:
    """The index of the first NaN or first maximum; over several axes, flat in C order."""
    return BACKENDS[type(x)].reduce("argmax", x, axis, keepdims, out, None, None)


def var(
    x: Array,
    axis: Axis = None,
    *,
    correction: float = 0,
    ddof: float = 0,
    keepdims: bool = False,
    out: Array = None,
) -> Array:
    """The variance along `axis`, divided by the count less `correction` (or `ddof`)."""
    correction = _either("var", correction, ddof)
    return BACKENDS[type(x)].reduce("var", x, axis, keepdims, out, None, correction)


def std(
    x: Array,
    axis: Axis = None,
    *,
    correction: float = 0,
    ddof: float = 0,
    keepdims: bool = False,
    out: Array = None,
) -> Array:
    """The square root of `var`; exactly 0 for a constant."""
    correction = _either("std", correction, ddof)
    return BACKENDS[type(x)].reduce("std", x, axis, keepdims, out, None, correction)


def minmax(x: Array, axis: Axis = None, *, keepdims: bool = False) -> tuple[Array, Array]:
    """`min` and `max`, from one trip to memory."""
    return BACKENDS[type(x)].reduce_twice("minmax", x, axis, keepdims)


def moments(x: Array, axis: Axis = None, *, keepdims: bool = False) -> tuple[Array, Array]:
    """`mean` and `var`, from one trip to memory."""
    return BACKENDS[type(x)].reduce_twice("moments", x, axis, keepdims)


def nansum(
    x: Array, axis: Axis = None, *, dtype: Any = None, keepdims: bool = False, out: Array = None
) -> Array:
    """`sum`, skipping NaN."""
    return BACKENDS[type(x)].reduce("nansum", x, axis, keepdims, out, dtype, None)


def nanmean(
    x: Array, axis: Axis = None, *, dtype: Any = None, keepdims: bool = False, out: Array = None
) -> Array:
    """`mean`, skipping NaN; NaN for a slice with no number."""
    return BACKENDS[type(x)].reduce("nanmean", x, axis, keepdims, out, dtype, None)


def nanvar(
    x: Array,
    axis: Axis = None,
    *,
    correction: float = 0,
    ddof: float = 0,
    keepdims: bool = False,
    out: Array = None,
) -> Array:
    """`var`, skipping NaN; NaN for a slice with too few numbers."""
    correction = _either("nanvar", correction, ddof)
    return BACKENDS[type(x)].reduce("nanvar", x, axis, keepdims, out, None, correction)


def nanstd(
    x: Array,
    axis: Axis = None,
    *,
    correction: float = 0,
    ddof: float = 0,
    keepdims: bool = False,
    out: Array = None,
) -> Array:
    """`std`, skipping NaN; NaN for a slice with too few numbers."""
    correction = _either("nanstd", correction, ddof)
    return BACKENDS[type(x)].reduce("nanstd", x, axis, keepdims, out, None, correction)


def nanmin(x: Array, axis: Axis = None, *, keepdims: bool = False, out: Array = None) -> Array:
    """`min`, skipping NaN; NaN for a slice with no number."""
    return BACKENDS[type(x)].reduce("nanmin", x, axis, keepdims, out, None, None)


def nanmax(x: Array, axis: Axis = None, *, keepdims: bool = False, out: Array = None) -> Array:
    """`max`, skipping NaN; NaN for a slice with no number."""
    return BACKENDS[type(x)].reduce("nanmax", x, axis, keepdims, out, None, None)


def nanargmin(x: Array, axis: Axis = None, *, keepdims: bool = False, out: Array = None) -> Array:
    """`argmin`, skipping NaN. A slice with no number is a ValueError."""
    return BACKENDS[type(x)].reduce("nanargmin", x, axis, keepdims, out, None, None)


def nanargmax(x: Array, axis: Axis = None, *, keepdims: bool = False, out: Array = None) -> Array:
    """`argmax`, skipping NaN. A slice with no number is a ValueError."""
    return BACKENDS[type(x)].reduce("nanargmax", x, axis, keepdims, out, None, None)
