"""Running totals."""

from typing import Any, SupportsIndex

from numpy import ndarray

from ._dispatch import run
from ._native import run_plain
from ._types import Array, gives_array


def _scan(name: str, x: Array, axis: SupportsIndex | str | None, dtype: Any, out: Array) -> Array:
    if type(x) is ndarray and dtype is None and x.dtype.kind != "c":
        return run_plain(name, x, axis, out)
    options = {"axis": axis} if dtype is None else {"axis": axis, "dtype": dtype}
    return run(name, x, options, {} if out is None else {"out": out})


@gives_array
def cumsum(
    x: Array, axis: SupportsIndex | str | None = None, *, dtype: Any = None, out: Array = None
) -> Array:
    """The running total along `axis`, or by default of all elements, as accurate as `sum`."""
    return _scan("cumsum", x, axis, dtype, out)


@gives_array
def nancumsum(
    x: Array, axis: SupportsIndex | str | None = None, *, dtype: Any = None, out: Array = None
) -> Array:
    """`cumsum`, with NaN taken as 0."""
    return _scan("nancumsum", x, axis, dtype, out)
