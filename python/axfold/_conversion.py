"""`numpy.asarray`, but for what that would lose in silence: a mask, or the digits of integers."""

import array
import re
from collections.abc import Iterable, Mapping
from itertools import chain
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from ._types import Array

_MOST_AXES = 64
_EXACT_INTEGERS = 2**53  # float64 tells apart all below this
_PLAIN = (int, float, complex, str, bytes, bytearray, memoryview, range, array.array, np.generic)


def refuse_mask(operation: str, x: object) -> NoReturn:
    raise TypeError(
        f"{operation}: the input is a masked array, or brings one ({type(x).__name__}); expected "
        "plain values: put NaN in the masked places, as numpy.asanyarray(x).filled(nan) does for "
        "floats, and use a function that skips NaN"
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
    """An object that converts itself. A netCDF variable always brings a mask, if an empty one."""
    values = np.asanyarray(x)
    if isinstance(x, np.ma.MaskedArray) or _hides(x, values.shape) or _hides(values, values.shape):
        refuse_mask(operation, x)
    values = np.asarray(values)
    if values.dtype.kind == "f":
        _check_digits(operation, x, values)
    return values


def _hides(x: object, shape: tuple[int, ...]) -> bool:
    """Other libraries name their masks as NumPy does. pandas' `mask` is a method."""
    mask = getattr(x, "mask", None)
    if not isinstance(mask, (np.ndarray, np.bool_)) or mask.shape not in (shape, ()):
        return False
    return bool(np.ma.flatten_mask(mask).any() if mask.dtype.names else mask.any())


def _check_digits(operation: str, x: Array, values: NDArray[Any]) -> None:
    """pandas, Polars and Arrow turn integers into floats in order to put NaN in their gaps."""
    is_integer = [bool(re.search(r"[Ii]nt\d", repr(kind))) for kind in _column_types(x)]
    if not any(is_integer):
        return
    integers = values if all(is_integer) else values[..., is_integer]
    if np.isnan(integers).any() and (abs(integers) >= _EXACT_INTEGERS).any():
        raise TypeError(
            f"{operation}: the input has missing values beside integers of 2^53 or more, which "
            "would be rounded to floats; expected the missing values to be dropped or filled"
        )


def _column_types(x: Array) -> Iterable[object]:
    """Asks the class, since a table's columns may be attributes too."""
    kind = type(x)
    if hasattr(kind, "dtype"):
        return [x.dtype]
    if hasattr(kind, "dtypes"):
        return list(x.dtypes)
    if hasattr(kind, "schema"):
        return list(getattr(x.schema, "types", ()))
    return [x.type] if hasattr(kind, "type") else []
