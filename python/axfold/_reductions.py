"""The reductions' names, defaults and docs."""

from typing import Any

import numpy as np
from numpy import ndarray

from ._backends import BACKENDS
from ._native import run_plain
from ._signature import Options
from ._types import Array, Axis, gives_array, gives_pair

__all__ = [
    "abs_max",
    "all",
    "any",
    "argmax",
    "argmin",
    "count",
    "count_nonzero",
    "logsumexp",
    "max",
    "mean",
    "min",
    "minmax",
    "moments",
    "nanargmax",
    "nanargmin",
    "nanmax",
    "nanmean",
    "nanmin",
    "nanminmax",
    "nanmoments",
    "nanprod",
    "nanstd",
    "nansum",
    "nanvar",
    "norm_l1",
    "norm_l2",
    "prod",
    "ptp",
    "std",
    "sum",
    "sum_squares",
    "var",
]

# What wrappers around NumPy pass for an option that their caller left out. It is true.
_UNSET: Any = np._NoValue


def _keeps(operation: str, keepdims: Any) -> bool:
    """What a true `keepdims` means."""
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


def _reduce(
    name: str,
    x: Array,
    axis: Axis,
    keepdims: bool,
    out: Array = None,
    dtype: Any = None,
    correction: float | None = None,
) -> Array:
    """The dicts are a fifth of a tiny call, so they hold only what is given, or are left out."""
    if type(x) is ndarray and keepdims is False and dtype is None and correction is None:
        return run_plain(name, x, axis, out)
    options: Options = {} if axis is None else {"axis": axis}
    if keepdims:
        options["keepdims"] = _keeps(name, keepdims)
    if dtype is not None:
        options["dtype"] = dtype
    if correction is not None:
        options["correction"] = correction
    return BACKENDS[type(x)].run(name, x, options, {} if out is None else {"out": out})


@gives_array
def sum(
    x: Array, axis: Axis = None, *, dtype: Any = None, keepdims: bool = False, out: Array = None
) -> Array:
    """The sum along `axis`, within 4 ulps at any length. Integers sum in 64 bits."""
    return _reduce("sum", x, axis, keepdims, out, dtype)


@gives_array
def mean(
    x: Array, axis: Axis = None, *, dtype: Any = None, keepdims: bool = False, out: Array = None
) -> Array:
    """The mean along `axis`; NaN for an empty slice. Integers give float64."""
    return _reduce("mean", x, axis, keepdims, out, dtype)


@gives_array
def prod(
    x: Array, axis: Axis = None, *, dtype: Any = None, keepdims: bool = False, out: Array = None
) -> Array:
    """The product along `axis`. A float product leaves the range only if the result does."""
    return _reduce("prod", x, axis, keepdims, out, dtype)


@gives_array
def min(x: Array, axis: Axis = None, *, keepdims: bool = False, out: Array = None) -> Array:
    """The least element along `axis`. NaN wins, and -0 is below +0."""
    return _reduce("min", x, axis, keepdims, out)


@gives_array
def max(x: Array, axis: Axis = None, *, keepdims: bool = False, out: Array = None) -> Array:
    """The greatest element along `axis`. NaN wins, and +0 is above -0."""
    return _reduce("max", x, axis, keepdims, out)


@gives_array
def abs_max(x: Array, axis: Axis = None, *, keepdims: bool = False, out: Array = None) -> Array:
    """The greatest magnitude along `axis`. Signed integers give the unsigned type."""
    return _reduce("abs_max", x, axis, keepdims, out)


@gives_array
def ptp(x: Array, axis: Axis = None, *, keepdims: bool = False, out: Array = None) -> Array:
    """`max` less `min`. Signed integers give the unsigned type, so it never wraps."""
    return _reduce("ptp", x, axis, keepdims, out)


@gives_array
def norm_l1(x: Array, axis: Axis = None, *, keepdims: bool = False, out: Array = None) -> Array:
    """The sum of magnitudes along `axis`."""
    return _reduce("norm_l1", x, axis, keepdims, out)


@gives_array
def norm_l2(x: Array, axis: Axis = None, *, keepdims: bool = False, out: Array = None) -> Array:
    """The Euclidean norm along `axis`, with no overflow or underflow on the way."""
    return _reduce("norm_l2", x, axis, keepdims, out)


@gives_array
def sum_squares(
    x: Array, axis: Axis = None, *, dtype: Any = None, keepdims: bool = False, out: Array = None
) -> Array:
    """The sum of squares along `axis`. Integers of 32 and 64 bits give float64."""
    return _reduce("sum_squares", x, axis, keepdims, out, dtype)


@gives_array
def logsumexp(x: Array, axis: Axis = None, *, keepdims: bool = False, out: Array = None) -> Array:
    """log(sum(exp(x))) along `axis`, in one pass and with no overflow."""
    return _reduce("logsumexp", x, axis, keepdims, out)


@gives_array
def argmin(x: Array, axis: Axis = None, *, keepdims: bool = False, out: Array = None) -> Array:
    """The index of the first NaN or first minimum; over several axes, flat in C order."""
    return _reduce("argmin", x, axis, keepdims, out)


@gives_array
def argmax(x: Array, axis: Axis = None, *, keepdims: bool = False, out: Array = None) -> Array:
    """The index of the first NaN or first maximum; over several axes, flat in C order."""
    return _reduce("argmax", x, axis, keepdims, out)


@gives_array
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
    return _reduce("var", x, axis, keepdims, out, correction=_either("var", correction, ddof))


@gives_array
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
    return _reduce("std", x, axis, keepdims, out, correction=_either("std", correction, ddof))


@gives_pair
def minmax(x: Array, axis: Axis = None, *, keepdims: bool = False) -> Array:
    """`min` and `max`, from one trip to memory."""
    return _reduce("minmax", x, axis, keepdims)


@gives_pair
def moments(
    x: Array,
    axis: Axis = None,
    *,
    correction: float | None = None,
    ddof: float = 0,
    keepdims: bool = False,
) -> Array:
    """`mean` and `var`, from one trip to memory."""
    return _reduce("moments", x, axis, keepdims, correction=_either("moments", correction, ddof))


@gives_array
def any(x: Array, axis: Axis = None, *, keepdims: bool = False, out: Array = None) -> Array:
    """Whether some element along `axis` is not zero. NaN is not zero."""
    return _reduce("any", x, axis, keepdims, out)


@gives_array
def all(x: Array, axis: Axis = None, *, keepdims: bool = False, out: Array = None) -> Array:
    """Whether no element along `axis` is zero; true for an empty slice."""
    return _reduce("all", x, axis, keepdims, out)


@gives_array
def count_nonzero(
    x: Array, axis: Axis = None, *, keepdims: bool = False, out: Array = None
) -> Array:
    """How many elements along `axis` are not zero, as int64."""
    return _reduce("count_nonzero", x, axis, keepdims, out)


@gives_array
def count(x: Array, axis: Axis = None, *, keepdims: bool = False, out: Array = None) -> Array:
    """How many elements along `axis` are not NaN, as int64."""
    return _reduce("count", x, axis, keepdims, out)


@gives_array
def nansum(
    x: Array, axis: Axis = None, *, dtype: Any = None, keepdims: bool = False, out: Array = None
) -> Array:
    """`sum`, skipping NaN."""
    return _reduce("nansum", x, axis, keepdims, out, dtype)


@gives_array
def nanmean(
    x: Array, axis: Axis = None, *, dtype: Any = None, keepdims: bool = False, out: Array = None
) -> Array:
    """`mean`, skipping NaN; NaN for a slice with no number."""
    return _reduce("nanmean", x, axis, keepdims, out, dtype)


@gives_array
def nanprod(
    x: Array, axis: Axis = None, *, dtype: Any = None, keepdims: bool = False, out: Array = None
) -> Array:
    """`prod`, skipping NaN."""
    return _reduce("nanprod", x, axis, keepdims, out, dtype)


@gives_array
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
    return _reduce("nanvar", x, axis, keepdims, out, correction=_either("nanvar", correction, ddof))


@gives_array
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
    return _reduce("nanstd", x, axis, keepdims, out, correction=_either("nanstd", correction, ddof))


@gives_array
def nanmin(x: Array, axis: Axis = None, *, keepdims: bool = False, out: Array = None) -> Array:
    """`min`, skipping NaN; NaN for a slice with no number."""
    return _reduce("nanmin", x, axis, keepdims, out)


@gives_array
def nanmax(x: Array, axis: Axis = None, *, keepdims: bool = False, out: Array = None) -> Array:
    """`max`, skipping NaN; NaN for a slice with no number."""
    return _reduce("nanmax", x, axis, keepdims, out)


@gives_array
def nanargmin(x: Array, axis: Axis = None, *, keepdims: bool = False, out: Array = None) -> Array:
    """`argmin`, skipping NaN. A slice with no number is a ValueError."""
    return _reduce("nanargmin", x, axis, keepdims, out)


@gives_array
def nanargmax(x: Array, axis: Axis = None, *, keepdims: bool = False, out: Array = None) -> Array:
    """`argmax`, skipping NaN. A slice with no number is a ValueError."""
    return _reduce("nanargmax", x, axis, keepdims, out)


@gives_pair
def nanminmax(x: Array, axis: Axis = None, *, keepdims: bool = False) -> Array:
    """`nanmin` and `nanmax`, from one trip to memory."""
    return _reduce("nanminmax", x, axis, keepdims)


@gives_pair
def nanmoments(
    x: Array,
    axis: Axis = None,
    *,
    correction: float | None = None,
    ddof: float = 0,
    keepdims: bool = False,
) -> Array:
    """`nanmean` and `nanvar`, from one trip to memory."""
    return _reduce(
        "nanmoments", x, axis, keepdims, correction=_either("nanmoments", correction, ddof)
    )
