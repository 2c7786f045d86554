"""`numpy.asarray`, but for what that would lose in silence: a mask, or the digits of integers."""

import array
from collections.abc import Iterable, Mapping
from functools import partial
from itertools import chain
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from ._tables import with_gaps_checked
from ._types import Array

_MOST_AXES = 64
_PLAIN = (int, float, complex, str, bytes, bytearray, memoryview, range, array.array, np.generic)


def refuse_mask(operation: str, x: object) -> NoReturn:
    raise TypeError(
        f"{operation}: the input is a masked array, or brings one ({type(x).__name__}); expected "
        "plain values: put NaN in the masked places, as np.asanyarray(x).astype(float).filled(nan) "
        "does, and use a function that skips NaN"
    )


def as_ndarray(operation: str, x: Array) -> NDArray[Any]:
    try:
        if not _is_nesting(type(x)):
            return _whole(operation, x)
        _check_items(operation, [x], _MOST_AXES)
        return np.asarray(x)
    except ValueError as error:
        raise ValueError(f"{operation}: the input is not an array: {error}") from None


def _is_nesting(kind: type) -> bool:
    """Whether NumPy reads it item by item."""
    if hasattr(kind, "__array__") or hasattr(kind, "__array_interface__"):
        return False
    is_sequence = hasattr(kind, "__len__") and hasattr(kind, "__getitem__")
    return is_sequence and not issubclass(kind, (*_PLAIN, Mapping))


def _check_items(operation: str, nestings: Iterable[Any], depth: int) -> None:
    items = list(chain.from_iterable(nestings))
    kinds = {k for k in set(map(type, items)) if k is not np.ndarray and not issubclass(k, _PLAIN)}
    if not kinds:
        return
    nested = set(filter(_is_nesting, kinds))
    suspects = {id(item): item for item in items if type(item) in kinds}.values()
    for item in suspects:
        if type(item) not in nested:
            _whole(operation, item)
    if nested and depth > 0:
        _check_items(operation, [item for item in suspects if type(item) in nested], depth - 1)


def _whole(operation: str, x: Array) -> NDArray[Any]:
    if isinstance(x, np.ma.MaskedArray):
        refuse_mask(operation, x)
    return values_of(operation, x)


def values_of(operation: str, x: Array) -> NDArray[Any]:
    """Of an object that converts itself. It may bring a mask that hides nothing, as netCDF's do."""
    library = type(x).__module__.partition(".")[0]
    # These two drop the masks of what they hold.
    if library == "xarray" and hasattr(type(x), "data"):
        return values_of(operation, x.data)
    if library == "dask" and hasattr(type(x), "map_blocks"):
        x = in_numpy_chunks(operation, x)
    values = np.asanyarray(x)
    if _hides(x, values.shape) or _hides(values, values.shape):
        refuse_mask(operation, x)
    return with_gaps_checked(operation, x, np.asarray(values))


def in_numpy_chunks(operation: str, x: Array) -> Array:
    """Dask only guesses its chunks' type, and would drop some masks in joining them."""
    return x.map_blocks(partial(values_of, operation), meta=np.empty((0,) * x.ndim, x.dtype))


def _hides(x: object, shape: tuple[int, ...]) -> bool:
    """Other libraries name their masks as NumPy does. pandas' `mask` is a method."""
    mask = getattr(x, "mask", None)
    if not hasattr(mask, "__array__"):
        return False
    flags = np.asarray(mask)
    fields = [flags[name] for name in flags.dtype.names] if flags.dtype.names else [flags]
    return flags.shape in (shape, ()) and any(field.any() for field in fields)
