"""What is done to each chunk by itself. Any chunk may turn out to bring a mask."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, NoReturn

import dask.array as da
import numpy as np

from .. import _dispatch, _native, _numpy
from .._conversion import as_numpy, unmasked
from .._signature import Options
from .._types import Array


def refuse_unknown_sizes(operation: str, x: da.Array) -> NoReturn:
    raise ValueError(
        f"{operation}: the chunks have unknown sizes, {x.chunks}; "
        "expected known ones, which x.compute_chunk_sizes() finds"
    )


def meta_of(x: da.Array, rank: int, dtype: Any) -> Array:
    """For a result, which is masked if the chunks of `x` are known to be."""
    is_masked = isinstance(da.utils.meta_from_array(x), np.ma.MaskedArray)
    return (np.ma.empty if is_masked else np.empty)((0,) * rank, dtype)


def has_many_chunks(x: da.Array) -> bool:
    """With one for each core, axfold's threads would only take turns with Dask's."""
    return bool(math.prod(x.numblocks) >= _native.get_num_threads())


def run_on_chunk(name: str, options: Options, chunk: Array, *masks: Array) -> Array:
    return _dispatch.run(name, chunk, options, {"where": masks[0]} if masks else {})


def in_numpy_chunks(operation: str, x: da.Array) -> da.Array:
    """These are all that Dask can join without losing a mask."""
    return x.map_blocks(partial(as_numpy, operation), meta=meta_of(x, x.ndim, x.dtype))


def in_whole_slices(operation: str, x: da.Array, axes: list[int]) -> da.Array:
    """With one chunk along each of the axes."""
    if all(x.numblocks[axis] == 1 for axis in axes):
        return x
    if math.isnan(math.prod(x.shape)):
        refuse_unknown_sizes(operation, x)
    chunks = {i: -1 if i in axes else "auto" for i in range(x.ndim)}
    return in_numpy_chunks(operation, x).rechunk(chunks)


def aligned(companion: da.Array, x: da.Array) -> da.Array:
    """A mask or weights with a chunk for each of `x`, but along the axes where it broadcasts."""
    full = companion[(None,) * (x.ndim - companion.ndim)] if companion.ndim < x.ndim else companion
    chunks = tuple((1,) if n == 1 else own for n, own in zip(full.shape, x.chunks, strict=True))
    # The text is equal where unknown sizes, which are NaN, are not.
    return full if str(full.chunks) == str(chunks) else full.rechunk(chunks)


def _keeping_mask(change: Callable[[Array], Array], chunk: Array) -> Array:
    values, mask = unmasked("a chunk", chunk)
    changed = change(values)
    if mask is None:
        return changed
    if np.ndim(changed) != mask.ndim:  # by the axis of pairs
        mask = mask[..., None] if np.ndim(changed) > mask.ndim else mask[..., 0]
    return np.ma.MaskedArray(changed, np.broadcast_to(mask, np.shape(changed)))[()]


def as_pairs(x: da.Array) -> da.Array:
    change = partial(_keeping_mask, _numpy.as_pairs)
    meta = meta_of(x, x.ndim + 1, np.empty(0, x.dtype).real.dtype)
    axes = tuple(range(x.ndim))
    return da.blockwise(change, (*axes, x.ndim), x, axes, new_axes={x.ndim: 2}, meta=meta)


def _joined(chunks: list[Array]) -> Array:
    (chunk,) = chunks
    return _keeping_mask(lambda pairs: _numpy.from_pairs(np.ascontiguousarray(pairs)), chunk)


def from_pairs(pairs: da.Array) -> da.Array:
    whole = pairs if pairs.numblocks[-1] == 1 else pairs.rechunk({pairs.ndim - 1: 2})
    axes = tuple(range(pairs.ndim))
    meta = meta_of(pairs, pairs.ndim - 1, f"c{2 * pairs.dtype.itemsize}")
    return da.blockwise(_joined, axes[:-1], whole, axes, meta=meta)


def ones_like(x: da.Array) -> da.Array:
    return x.map_blocks(partial(_keeping_mask, _numpy.ones_like), meta=meta_of(x, x.ndim, bool))


def viewed(x: da.Array, dtype: np.dtype[Any]) -> da.Array:
    change = partial(_keeping_mask, partial(_numpy.viewed, dtype=dtype))
    return x.map_blocks(change, meta=meta_of(x, x.ndim, dtype))
