"""`numpy.asarray`, but for what that would lose in silence: a mask, or the digits of integers."""

import array
from collections.abc import Iterable, Mapping
from itertools import chain
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._tables import with_gaps_checked
from ._types import Array

_MOST_AXES = 64
_PLAIN = (int, float, complex, str, bytes, bytearray, memoryview, range, array.array, np.generic)


def refuse_mask(operation: str, x: object) -> NoReturn:
    raise TypeError(
        f"{operation}: the input is a masked array, or brings one ({type(x).__name__}); expected "
        "plain values here: fill the masked places, as np.asanyarray(x).filled(0) does"
    )


def as_ndarray(operation: str, x: Array) -> NDArray[Any]:
    """Refuses a `numpy.ma` array, and anything else whose mask hides something."""
    values, mask = unmasked(operation, x)
    if mask is not None and (isinstance(x, np.ma.MaskedArray) or mask.any()):
        refuse_mask(operation, x)
    return values


def as_numpy(operation: str, x: Array) -> NDArray[Any]:
    """An ndarray, or a `numpy.ma` array if `x` brings a mask."""
    values, mask = unmasked(operation, x)
    return values if mask is None else np.ma.MaskedArray(values, mask)


def without_repeats(x: NDArray[Any]) -> NDArray[Any]:
    """Each axis that was broadcast is cut to an extent of 1."""
    return x[tuple(slice(None if step else 1) for step in x.strides)] if x.ndim else x


def unmasked(operation: str, x: Array) -> tuple[NDArray[Any], NDArray[np.bool_] | None]:
    """The values, and if `x` brings a mask, that too, with their shape. A list may hold none."""
    if type(x) is np.ndarray:
        return x, None
    try:
        if not _is_nesting(type(x)):
            return _parts_of(operation, x)
        _check_items(operation, [x], _MOST_AXES)
        return np.asarray(x), None
    except ValueError as error:
        raise ValueError(f"{operation}: the input is not an array: {error}") from None


def _speaks_to_numpy(x: object) -> bool:
    return hasattr(x, "__array__") or hasattr(x, "__array_interface__")


def _is_nesting(kind: type) -> bool:
    """Whether NumPy reads it item by item."""
    if _speaks_to_numpy(kind) or hasattr(kind, "__dlpack__"):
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
            as_ndarray(operation, item)
    if nested and depth > 0:
        _check_items(operation, [item for item in suspects if type(item) in nested], depth - 1)


def _parts_of(operation: str, x: Array) -> tuple[NDArray[Any], NDArray[np.bool_] | None]:
    """Of an object that converts itself."""
    library = type(x).__module__.partition(".")[0]
    # These three would drop the masks of what they hold, or fail.
    if library == "xarray" and hasattr(type(x), "data"):
        return _parts_of(operation, x.data)
    if library == "dask" and hasattr(type(x), "map_blocks"):
        from ._dask.chunks import in_numpy_chunks

        return _parts_of(operation, in_numpy_chunks(operation, x).compute())
    if library == "torch" and hasattr(x, "get_mask"):
        if x.requires_grad or not x.is_cpu or x.is_sparse:
            refuse_mask(operation, x)
        return x.get_data().numpy(), ~x.get_mask().numpy()
    only_dlpack = hasattr(x, "__dlpack__") and not _speaks_to_numpy(x)
    values = _from_dlpack(operation, x) if only_dlpack else np.asanyarray(x)
    mask = _mask_of(values, values.shape)
    if mask is None:
        mask = _mask_of(x, values.shape)
    return with_gaps_checked(operation, x, np.asarray(values)), mask


def _from_dlpack(operation: str, x: Array) -> NDArray[Any]:
    try:
        return np.from_dlpack(x)
    except (BufferError, RuntimeError) as error:
        bits: NDArray[Any] | None = _native.bfloat16_bits(x)
        if bits is None:
            raise TypeError(
                f"{operation}: DLPack cannot lend the {type(x).__name__} ({error}); expected an "
                "array of numbers in host memory"
            ) from None
    from ml_dtypes import bfloat16

    values: NDArray[Any] = bits.view(np.dtype(bfloat16))
    return values


def _mask_of(x: object, shape: tuple[int, ...]) -> NDArray[np.bool_] | None:
    """Other libraries name their masks as NumPy does. pandas' `mask` is a method."""
    mask = getattr(x, "mask", None)
    if not hasattr(mask, "__array__"):
        return None
    flags = np.asarray(mask)
    if flags.dtype.names:
        flags = np.logical_or.reduce([flags[name] for name in flags.dtype.names])
    if flags.shape not in (shape, ()):
        return None
    return np.broadcast_to(flags.astype(bool, copy=False), shape)
