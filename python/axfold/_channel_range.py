"""A streaming observer of each channel's minimum and maximum."""

import math
import operator
import os
from typing import Any, Self

import numpy as np
from numpy.exceptions import AxisError
from numpy.typing import NDArray

from . import _numpy
from ._atomic import replacing
from ._backends import backend_of, is_traced, own_backend
from ._conversion import as_ndarray
from ._dispatch import run
from ._reductions import minmax
from ._signature import dtype_name
from ._transpose import transpose
from ._types import Array

_FORMAT_VERSION = 1
_UPDATE = "ChannelRange.update"


class ChannelRange:
    """The least and greatest value of each channel along `axis`, over any number of batches.

    It holds two numbers a channel, on the device of its batches. NaN wins, as in `min` and `max`.
    `equalization_scale` takes one in place of `x`. Give each thread its own, and `merge` them.
    """

    def __init__(self, axis: int = -1) -> None:
        if not hasattr(axis, "__index__"):
            raise TypeError(f"ChannelRange: axis is {axis!r}; expected an integer")
        self._axis = operator.index(axis)
        self._bounds: Array = np.empty((0, 0), np.float32)  # with data, [min, max]

    def __repr__(self) -> str:
        seen = f"{self._bounds.shape[1]} channels" if self._bounds.shape[1] else "no data"
        return f"<ChannelRange(axis={self._axis}), {seen}>"

    @property
    def min(self) -> NDArray[Any]:
        """Each channel's least value, in NumPy's float32, or float64 if a batch was."""
        return np.array(_on_host(self._seen_bounds("ChannelRange.min"))[0])

    @property
    def max(self) -> NDArray[Any]:
        """Each channel's greatest value, in the dtype of `min`."""
        return np.array(_on_host(self._seen_bounds("ChannelRange.max"))[1])

    def update(self, x: Array, mask: Array = None) -> Self:
        """Takes in a batch of floats, of any rank, and returns this range.

        `mask` has the shape of `x` without the channel axis. As in an attention mask, it is true
        or 1 at data, and false or 0 at padding.
        """
        if own_backend(x) is None:
            x = as_ndarray(_UPDATE, x)
        if is_traced(x) or is_traced(mask):
            raise TypeError(
                f"{_UPDATE}: the input is a JAX tracer; expected an array that holds values, as a "
                "range outlives jax.jit, jax.grad and jax.vmap"
            )
        axis = self._channel_axis(x)
        self._check_channels(_UPDATE, x.shape[axis])
        kept, keeps_any = (None, True) if mask is None else _kept_positions(mask, x, axis)
        if math.prod(x.shape) > 0 and keeps_any:
            self._widen(_bounds_of(x, axis, kept))
        return self

    def merge(self, other: "ChannelRange") -> Self:
        """Takes in all that `other` has seen, and returns this range."""
        if not isinstance(other, ChannelRange):
            raise TypeError(
                f"ChannelRange.merge: other is a {type(other).__name__}; expected a ChannelRange"
            )
        if other._bounds.shape[1]:
            self._check_channels("ChannelRange.merge", other._bounds.shape[1])
            self._widen(other._bounds)
        return self

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes an .npz archive of `format_version`, `axis` and `bounds`, whole or not at all."""
        with replacing(path) as file:
            np.savez(
                file, format_version=_FORMAT_VERSION, axis=self._axis, bounds=_on_host(self._bounds)
            )

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """The range that `save` wrote to `path`, ready for more batches."""
        import zipfile  # it would slow `import axfold`

        with open(path, "rb") as file:
            try:
                if damaged := zipfile.ZipFile(file).testzip():  # NumPy can stop short of a checksum
                    raise ValueError(f"its {damaged} is damaged")
                archive = np.lib.npyio.NpzFile(file)
                if (version := archive["format_version"].item()) != _FORMAT_VERSION:
                    raise ValueError(f"its format version is {version}; expected {_FORMAT_VERSION}")
                loaded, bounds = cls(archive["axis"].item()), archive["bounds"]
                if bounds.size:
                    _check_stored(bounds)
                    loaded._widen(bounds)
            except Exception as error:  # zipfile and NumPy raise a dozen kinds at damage
                raise ValueError(
                    f"ChannelRange.load: cannot read {path} as a saved range: {error}"
                ) from None
        return loaded

    def _bounds_beside(self, operation: str, arrays: tuple[Array, ...]) -> Array:
        """On their device if the arrays are there too, and else on the host."""
        bounds = self._seen_bounds(operation)
        return bounds if all(_lie_together(bounds, a) for a in arrays) else _on_host(bounds)

    def _seen_bounds(self, operation: str) -> Array:
        if not self._bounds.shape[1]:
            raise ValueError(f"{operation}: the range has seen no data; expected an update first")
        return self._bounds

    def _channel_axis(self, x: Array) -> int:
        if dtype_name(x.dtype) not in ("float16", "bfloat16", "float32", "float64"):
            raise TypeError(
                f"{_UPDATE}: x has dtype {x.dtype}; expected float16, bfloat16, float32 or float64"
            )
        rank = len(x.shape)
        if not -rank <= self._axis < rank:
            raise AxisError(self._axis, rank, _UPDATE)
        return self._axis % rank

    def _check_channels(self, operation: str, channels: int) -> None:
        if self._bounds.shape[1] not in (0, channels):
            raise ValueError(
                f"{operation}: got {channels} channels; expected {self._bounds.shape[1]}, as before"
            )

    def _widen(self, bounds: Array) -> None:
        parts = [self._bounds, bounds] if self._bounds.shape[1] else [bounds]
        if not _lie_together(parts[0], parts[-1]):
            parts = [_on_host(part) for part in parts]
        xp = backend_of(parts[0]).xp
        on_this_thread = {"axis": 0, "serial": True}  # whatever the batches' library allows
        self._bounds = xp.stack(run("minmax", xp.concatenate(parts), on_this_thread, {}))


def _lie_together(a: Array, b: Array) -> bool:
    return backend_of(a) is backend_of(b) and getattr(a, "device", 0) == getattr(b, "device", 0)


def _on_host(small: Array) -> NDArray[Any]:
    """`tolist` is the one way out that every device and dtype has."""
    if backend_of(small) is _numpy or not hasattr(small, "tolist"):
        return as_ndarray(_UPDATE, small)
    dtype = np.float32 if dtype_name(small.dtype) == "float32" else None
    return np.array(small.tolist(), dtype).reshape(tuple(small.shape))


def _bounds_of(x: Array, axis: int, where: Array) -> Array:
    """Where `x` lies, but for a lazy array, which is computed."""
    if getattr(x, "requires_grad", False):
        x = x.detach()
    others = tuple(i for i in range(len(x.shape)) if i != axis)
    dtype = np.float64 if dtype_name(x.dtype) == "float64" else np.float32
    backend = backend_of(x)
    bounds = backend.xp.stack(minmax(x, others, where=where))
    if hasattr(bounds, "compute"):
        bounds = as_ndarray(_UPDATE, bounds.compute())
    bounds = transpose(bounds, (0, 1), dtype=dtype)
    # A tensor that was made in inference mode could not meet a weight that needs a gradient.
    return backend.host_view(_UPDATE, bounds) if hasattr(backend, "host_view") else bounds


def _kept_positions(mask: Array, x: Array, axis: int) -> tuple[Array, bool]:
    """A `where` for `x`, or None if all of it is data, and whether any is.

    A mask that lies with `x` stays there, and the host reads only three flags.
    """
    stays = backend_of(mask) is not _numpy and _lie_together(mask, x)
    if not stays or hasattr(mask, "compute"):
        mask = _on_host(mask)
    shape = tuple(x.shape)
    expected = shape[:axis] + shape[axis + 1 :]
    if tuple(mask.shape) != expected:
        raise ValueError(
            f"{_UPDATE}: mask has shape {tuple(mask.shape)}; expected {expected} for x of shape "
            f"{shape}"
        )
    kept = mask != 0
    strays = kept & (mask != 1)  # as in an additive mask, whose 0 means data
    flags = backend_of(mask).xp.stack([kept.any(), kept.all(), strays.any()])
    keeps_any, keeps_all, has_strays = flags.tolist()
    if has_strays:
        stray = _on_host(mask)[_on_host(strays)][0]
        raise ValueError(f"{_UPDATE}: mask holds {stray}; expected 1 at data and 0 at padding")
    return None if keeps_all else kept[(*[slice(None)] * axis, None)], keeps_any


def _check_stored(bounds: NDArray[Any]) -> None:
    if bounds.shape[:-1] != (2,) or bounds.dtype.name not in ("float32", "float64"):
        raise ValueError(
            f"its bounds are {bounds.dtype} {bounds.shape}; expected float32 or float64 (2, K)"
        )
