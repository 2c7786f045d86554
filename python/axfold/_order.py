"""Order statistics: medians, quantiles and the top k."""

from typing import Any, SupportsIndex

from numpy import ndarray

from . import _native
from ._backends import is_traced
from ._conversion import as_ndarray
from ._dispatch import run
from ._options import is_set
from ._signature import Options, given, mask_given
from ._types import Array, Axis, gives_array, gives_pair

__all__ = [
    "median",
    "nanmedian",
    "nanpercentile",
    "nanquantile",
    "percentile",
    "quantile",
    "topk",
]


def _stays_in_sight(name: str, q: Any, x: Array) -> bool:
    """Whether `q` is an array that may have no values, under a compiler or a transform."""
    if not hasattr(q, "requires_grad"):
        return is_traced(q)
    if q.requires_grad:
        raise TypeError(f"{name}: q requires a gradient; expected one that does not")
    return hasattr(x, "requires_grad")


def _plain_q(name: str, q: Any) -> Any:
    if hasattr(q, "requires_grad"):
        from ._torch import host_view

        q = host_view(name, q.cpu())
    try:
        values = as_ndarray(name, q)
        if values.dtype.kind in "biuf" or values.dtype.name == "bfloat16":
            return values
    except (TypeError, ValueError):
        pass
    raise TypeError(f"{name}: q is {q!r}; expected a real number, or an array of them with no mask")


def _quantile(
    name: str, x: Array, axis: Axis, keepdims: bool, out: Array, where: Array, **own: Any
) -> Array:
    options: Options = {
        "axis": axis,
        "keepdims": bool(keepdims) and is_set(name, "keepdims", keepdims),
    }
    arrays = given(out=out, where=mask_given(where))
    if own:
        q, options["method"] = own["q"], own["method"]
        if not isinstance(own["method"], str):
            raise ValueError(
                f"{name}: method is {own['method']!r}; expected a name, such as 'linear'"
            )
        if all(type(item) in (int, float) for item in (q if type(q) in (list, tuple) else [q])):
            options["q"] = q  # a lone number stays weak
        elif _stays_in_sight(name, q, x):
            arrays["q"] = q
        else:
            options["q"] = _plain_q(name, q)
    if type(x) is ndarray and where is None and "q" not in arrays and x.dtype.kind not in "cmM":
        return _native.run(name, x, options, arrays)  # there is nothing to unwrap
    return run(name, x, options, arrays)


@gives_array
def median(
    x: Array, axis: Axis = None, *, keepdims: bool = False, out: Array = None, where: Array = None
) -> Array:
    """The middle element, or the mean of the middle two. NaN wins."""
    return _quantile("median", x, axis, keepdims, out, where)


@gives_array
def nanmedian(
    x: Array, axis: Axis = None, *, keepdims: bool = False, out: Array = None, where: Array = None
) -> Array:
    """`median`, skipping NaN."""
    return _quantile("nanmedian", x, axis, keepdims, out, where)


@gives_array
def quantile(
    x: Array,
    q: Array,
    axis: Axis = None,
    *,
    method: str = "linear",
    keepdims: bool = False,
    out: Array = None,
    where: Array = None,
) -> Array:
    """For each `q` from 0 to 1, by any of NumPy's methods. The axes of `q` come first. NaN wins."""
    return _quantile("quantile", x, axis, keepdims, out, where, q=q, method=method)


@gives_array
def nanquantile(
    x: Array,
    q: Array,
    axis: Axis = None,
    *,
    method: str = "linear",
    keepdims: bool = False,
    out: Array = None,
    where: Array = None,
) -> Array:
    """`quantile`, skipping NaN."""
    return _quantile("nanquantile", x, axis, keepdims, out, where, q=q, method=method)


@gives_array
def percentile(
    x: Array,
    q: Array,
    axis: Axis = None,
    *,
    method: str = "linear",
    keepdims: bool = False,
    out: Array = None,
    where: Array = None,
) -> Array:
    """`quantile`, with `q` from 0 to 100."""
    return _quantile("percentile", x, axis, keepdims, out, where, q=q, method=method)


@gives_array
def nanpercentile(
    x: Array,
    q: Array,
    axis: Axis = None,
    *,
    method: str = "linear",
    keepdims: bool = False,
    out: Array = None,
    where: Array = None,
) -> Array:
    """`percentile`, skipping NaN."""
    return _quantile("nanpercentile", x, axis, keepdims, out, where, q=q, method=method)


@gives_pair
def topk(
    x: Array, k: SupportsIndex, axis: SupportsIndex | str = -1, *, largest: bool = True
) -> tuple[Array, Array]:
    """The `k` largest or smallest values along `axis`, best first, and their int64 indices.

    A tie goes to the lower index. NaN ranks above infinity.
    """
    options = {
        "k": k,
        "axis": axis,
        "largest": is_set("topk", "largest", largest) and bool(largest),
    }
    result: tuple[Array, Array] = run("topk", x, options, {})
    return result
