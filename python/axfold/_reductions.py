"""The reductions' names, defaults and docs."""

from typing import Any

from ._options import either, reduce
from ._specs import AVERAGE, TOTAL_WEIGHT
from ._types import Array, Axis, gives_array, gives_pair

__all__ = [
    "abs_max",
    "all",
    "any",
    "argmax",
    "argmin",
    "average",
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


@gives_array
def sum(
    x: Array,
    axis: Axis = None,
    *,
    dtype: Any = None,
    keepdims: bool = False,
    out: Array = None,
    where: Array = None,
    weights: Array = None,
    initial: Any = None,
    exact: bool = False,
) -> Array:
    """The sum along `axis`, within 4 ulps at any length. Integers sum in 64 bits."""
    return reduce("sum", x, axis, keepdims, where, out, dtype, weights, initial, exact)


@gives_array
def mean(
    x: Array,
    axis: Axis = None,
    *,
    dtype: Any = None,
    keepdims: bool = False,
    out: Array = None,
    where: Array = None,
    weights: Array = None,
    exact: bool = False,
) -> Array:
    """The mean along `axis`; NaN for an empty slice. Integers give float64."""
    return reduce("mean", x, axis, keepdims, where, out, dtype, weights, exact=exact)


def average(
    x: Array,
    axis: Axis = None,
    weights: Array = None,
    *,
    returned: bool = False,
    keepdims: bool = False,
    where: Array = None,
) -> Array:
    """`mean`, whose `weights` may have the shape of the reduced axes, as in NumPy.

    With `returned`, it gives the weights' total too.
    """
    try:
        result = reduce(
            "mean" if weights is None else AVERAGE, x, axis, keepdims, where, weights=weights
        )
    except (TypeError, ValueError) as error:
        error.args = (str(error).replace("mean:", "average:", 1), *error.args[1:])
        raise
    if not returned:
        return result
    return result, reduce(TOTAL_WEIGHT, x, axis, keepdims, where, None, result.real.dtype, weights)


@gives_array
def prod(
    x: Array,
    axis: Axis = None,
    *,
    dtype: Any = None,
    keepdims: bool = False,
    out: Array = None,
    where: Array = None,
    initial: Any = None,
) -> Array:
    """The product along `axis`. A float product leaves the range only if the result does."""
    return reduce("prod", x, axis, keepdims, where, out, dtype, initial=initial)


@gives_array
def min(
    x: Array,
    axis: Axis = None,
    *,
    keepdims: bool = False,
    out: Array = None,
    where: Array = None,
    initial: Any = None,
) -> Array:
    """The least element along `axis`. NaN wins, and -0 is below +0."""
    return reduce("min", x, axis, keepdims, where, out, initial=initial)


@gives_array
def max(
    x: Array,
    axis: Axis = None,
    *,
    keepdims: bool = False,
    out: Array = None,
    where: Array = None,
    initial: Any = None,
) -> Array:
    """The greatest element along `axis`. NaN wins, and +0 is above -0."""
    return reduce("max", x, axis, keepdims, where, out, initial=initial)


@gives_array
def abs_max(
    x: Array, axis: Axis = None, *, keepdims: bool = False, out: Array = None, where: Array = None
) -> Array:
    """The greatest magnitude along `axis`. Signed integers give the unsigned type."""
    return reduce("abs_max", x, axis, keepdims, where, out)


@gives_array
def ptp(
    x: Array, axis: Axis = None, *, keepdims: bool = False, out: Array = None, where: Array = None
) -> Array:
    """`max` less `min`. Signed integers give the unsigned type, so it never wraps."""
    return reduce("ptp", x, axis, keepdims, where, out)


@gives_array
def norm_l1(
    x: Array,
    axis: Axis = None,
    *,
    dtype: Any = None,
    keepdims: bool = False,
    out: Array = None,
    where: Array = None,
) -> Array:
    """The sum of magnitudes along `axis`."""
    return reduce("norm_l1", x, axis, keepdims, where, out, dtype)


@gives_array
def norm_l2(
    x: Array,
    axis: Axis = None,
    *,
    dtype: Any = None,
    keepdims: bool = False,
    out: Array = None,
    where: Array = None,
) -> Array:
    """The Euclidean norm along `axis`, with no overflow or underflow on the way."""
    return reduce("norm_l2", x, axis, keepdims, where, out, dtype)


@gives_array
def sum_squares(
    x: Array,
    axis: Axis = None,
    *,
    dtype: Any = None,
    keepdims: bool = False,
    out: Array = None,
    where: Array = None,
) -> Array:
    """The sum of squares along `axis`. Integers of 32 and 64 bits give float64."""
    return reduce("sum_squares", x, axis, keepdims, where, out, dtype)


@gives_array
def logsumexp(
    x: Array,
    axis: Axis = None,
    *,
    dtype: Any = None,
    keepdims: bool = False,
    out: Array = None,
    where: Array = None,
) -> Array:
    """log(sum(exp(x))) along `axis`, in one pass and with no overflow."""
    return reduce("logsumexp", x, axis, keepdims, where, out, dtype)


@gives_array
def argmin(
    x: Array, axis: Axis = None, *, keepdims: bool = False, out: Array = None, where: Array = None
) -> Array:
    """The index of the first NaN or first minimum; over several axes, flat in C order."""
    return reduce("argmin", x, axis, keepdims, where, out)


@gives_array
def argmax(
    x: Array, axis: Axis = None, *, keepdims: bool = False, out: Array = None, where: Array = None
) -> Array:
    """The index of the first NaN or first maximum; over several axes, flat in C order."""
    return reduce("argmax", x, axis, keepdims, where, out)


@gives_array
def var(
    x: Array,
    axis: Axis = None,
    *,
    correction: float | None = None,
    ddof: float = 0,
    dtype: Any = None,
    keepdims: bool = False,
    out: Array = None,
    where: Array = None,
    weights: Array = None,
) -> Array:
    """The variance along `axis`, divided by the count less `correction` (or `ddof`)."""
    correction = either("var", correction, ddof)
    return reduce("var", x, axis, keepdims, where, out, dtype, weights, correction=correction)


@gives_array
def std(
    x: Array,
    axis: Axis = None,
    *,
    correction: float | None = None,
    ddof: float = 0,
    dtype: Any = None,
    keepdims: bool = False,
    out: Array = None,
    where: Array = None,
    weights: Array = None,
) -> Array:
    """The square root of `var`; exactly 0 for a constant."""
    correction = either("std", correction, ddof)
    return reduce("std", x, axis, keepdims, where, out, dtype, weights, correction=correction)


@gives_pair
def minmax(x: Array, axis: Axis = None, *, keepdims: bool = False, where: Array = None) -> Array:
    """`min` and `max`, from one trip to memory."""
    return reduce("minmax", x, axis, keepdims, where)


@gives_pair
def moments(
    x: Array,
    axis: Axis = None,
    *,
    correction: float | None = None,
    ddof: float = 0,
    dtype: Any = None,
    keepdims: bool = False,
    where: Array = None,
) -> Array:
    """`mean` and `var`, from one trip to memory."""
    correction = either("moments", correction, ddof)
    return reduce("moments", x, axis, keepdims, where, dtype=dtype, correction=correction)


@gives_array
def any(
    x: Array, axis: Axis = None, *, keepdims: bool = False, out: Array = None, where: Array = None
) -> Array:
    """Whether some element along `axis` is not zero. NaN is not zero."""
    return reduce("any", x, axis, keepdims, where, out)


@gives_array
def all(
    x: Array, axis: Axis = None, *, keepdims: bool = False, out: Array = None, where: Array = None
) -> Array:
    """Whether no element along `axis` is zero; true for an empty slice."""
    return reduce("all", x, axis, keepdims, where, out)


@gives_array
def count_nonzero(
    x: Array, axis: Axis = None, *, keepdims: bool = False, out: Array = None, where: Array = None
) -> Array:
    """How many elements along `axis` are not zero, as int64."""
    return reduce("count_nonzero", x, axis, keepdims, where, out)


@gives_array
def count(
    x: Array, axis: Axis = None, *, keepdims: bool = False, out: Array = None, where: Array = None
) -> Array:
    """How many elements along `axis` are not NaN, as int64."""
    return reduce("count", x, axis, keepdims, where, out)


@gives_array
def nansum(
    x: Array,
    axis: Axis = None,
    *,
    dtype: Any = None,
    keepdims: bool = False,
    out: Array = None,
    where: Array = None,
    weights: Array = None,
    initial: Any = None,
    exact: bool = False,
) -> Array:
    """`sum`, skipping NaN."""
    return reduce("nansum", x, axis, keepdims, where, out, dtype, weights, initial, exact)


@gives_array
def nanmean(
    x: Array,
    axis: Axis = None,
    *,
    dtype: Any = None,
    keepdims: bool = False,
    out: Array = None,
    where: Array = None,
    weights: Array = None,
    exact: bool = False,
) -> Array:
    """`mean`, skipping NaN; NaN for a slice with no number."""
    return reduce("nanmean", x, axis, keepdims, where, out, dtype, weights, exact=exact)


@gives_array
def nanprod(
    x: Array,
    axis: Axis = None,
    *,
    dtype: Any = None,
    keepdims: bool = False,
    out: Array = None,
    where: Array = None,
    initial: Any = None,
) -> Array:
    """`prod`, skipping NaN."""
    return reduce("nanprod", x, axis, keepdims, where, out, dtype, initial=initial)


@gives_array
def nanvar(
    x: Array,
    axis: Axis = None,
    *,
    correction: float | None = None,
    ddof: float = 0,
    dtype: Any = None,
    keepdims: bool = False,
    out: Array = None,
    where: Array = None,
    weights: Array = None,
) -> Array:
    """`var`, skipping NaN; NaN for a slice with too few numbers."""
    correction = either("nanvar", correction, ddof)
    return reduce("nanvar", x, axis, keepdims, where, out, dtype, weights, correction=correction)


@gives_array
def nanstd(
    x: Array,
    axis: Axis = None,
    *,
    correction: float | None = None,
    ddof: float = 0,
    dtype: Any = None,
    keepdims: bool = False,
    out: Array = None,
    where: Array = None,
    weights: Array = None,
) -> Array:
    """`std`, skipping NaN; NaN for a slice with too few numbers."""
    correction = either("nanstd", correction, ddof)
    return reduce("nanstd", x, axis, keepdims, where, out, dtype, weights, correction=correction)


@gives_array
def nanmin(
    x: Array,
    axis: Axis = None,
    *,
    keepdims: bool = False,
    out: Array = None,
    where: Array = None,
    initial: Any = None,
) -> Array:
    """`min`, skipping NaN; NaN for a slice with no number."""
    return reduce("nanmin", x, axis, keepdims, where, out, initial=initial)


@gives_array
def nanmax(
    x: Array,
    axis: Axis = None,
    *,
    keepdims: bool = False,
    out: Array = None,
    where: Array = None,
    initial: Any = None,
) -> Array:
    """`max`, skipping NaN; NaN for a slice with no number."""
    return reduce("nanmax", x, axis, keepdims, where, out, initial=initial)


@gives_array
def nanargmin(
    x: Array, axis: Axis = None, *, keepdims: bool = False, out: Array = None, where: Array = None
) -> Array:
    """`argmin`, skipping NaN. A slice with no number is a ValueError."""
    return reduce("nanargmin", x, axis, keepdims, where, out)


@gives_array
def nanargmax(
    x: Array, axis: Axis = None, *, keepdims: bool = False, out: Array = None, where: Array = None
) -> Array:
    """`argmax`, skipping NaN. A slice with no number is a ValueError."""
    return reduce("nanargmax", x, axis, keepdims, where, out)


@gives_pair
def nanminmax(x: Array, axis: Axis = None, *, keepdims: bool = False, where: Array = None) -> Array:
    """`nanmin` and `nanmax`, from one trip to memory."""
    return reduce("nanminmax", x, axis, keepdims, where)


@gives_pair
def nanmoments(
    x: Array,
    axis: Axis = None,
    *,
    correction: float | None = None,
    ddof: float = 0,
    dtype: Any = None,
    keepdims: bool = False,
    where: Array = None,
) -> Array:
    """`nanmean` and `nanvar`, from one trip to memory."""
    correction = either("nanmoments", correction, ddof)
    return reduce("nanmoments", x, axis, keepdims, where, dtype=dtype, correction=correction)
