"""Hypothesis strategies for tensors."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, TypeAlias

import numpy as np
from hypothesis import strategies as st
from hypothesis.extra import numpy as numpy_strategies
from numpy.typing import DTypeLike

from caffe2.python._tensors import Array

Elements: TypeAlias = st.SearchStrategy[Any] | None


def floats(*args: Any, **kwargs: Any) -> st.SearchStrategy[float]:
    """`st.floats`, but of float32 values, with the bounds rounded, unless `width` is given."""
    if "width" in kwargs:
        return st.floats(*args, **kwargs)
    kwargs.update(zip(("min_value", "max_value"), args, strict=False))
    for bound in ("min_value", "max_value"):
        if kwargs.get(bound) is not None:
            kwargs[bound] = float(np.float32(kwargs[bound]))
    return st.floats(width=32, **kwargs)


def _default_elements(dtype: np.dtype[Any]) -> st.SearchStrategy[Any]:
    if dtype.kind == "f":
        return floats(-1, 1, width=8 * dtype.itemsize)
    if dtype.kind in "iu":
        return st.integers(0, np.iinfo(dtype).max)
    if dtype.kind == "b":
        return st.booleans()
    raise ValueError(f"there are no default elements of dtype {dtype}; pass `elements`")


def dims(min_value: int = 1, max_value: int = 5) -> st.SearchStrategy[int]:
    return st.integers(min_value, max_value)


def arrays(
    dims: int | Sequence[int],
    dtype: DTypeLike = np.float32,
    elements: Elements = None,
    unique: bool = False,
) -> st.SearchStrategy[Array]:
    if elements is None:
        elements = _default_elements(np.dtype(dtype))
    shape = tuple(np.atleast_1d(dims).tolist())
    return numpy_strategies.arrays(np.dtype(dtype), shape, elements=elements, unique=unique)


def tensor(
    min_dim: int = 1,
    max_dim: int = 4,
    dtype: DTypeLike = np.float32,
    elements: Elements = None,
    unique: bool = False,
    **kwargs: int,
) -> st.SearchStrategy[Array]:
    """Arrays of `min_dim` to `max_dim` axes, whose extents come from `dims(**kwargs)`."""
    shapes = st.lists(dims(**kwargs), min_size=min_dim, max_size=max_dim)
    return shapes.flatmap(lambda shape: arrays(shape, dtype, elements, unique))


def tensors(
    n: int,
    min_dim: int = 1,
    max_dim: int = 4,
    dtype: DTypeLike = np.float32,
    elements: Elements = None,
    **kwargs: int,
) -> st.SearchStrategy[list[Array]]:
    """Lists of `n` arrays of one shape."""
    shapes = st.lists(dims(**kwargs), min_size=min_dim, max_size=max_dim)
    return shapes.flatmap(
        lambda shape: st.lists(arrays(shape, dtype, elements), min_size=n, max_size=n)
    )


def tensor1d(
    min_len: int = 1, max_len: int = 64, dtype: DTypeLike = np.float32, elements: Elements = None
) -> st.SearchStrategy[Array]:
    return tensor(1, 1, dtype, elements, min_value=min_len, max_value=max_len)


def _draw_rows(draw: st.DrawFn, tensors: st.SearchStrategy[Array], allow_empty: bool) -> Array:
    data = draw(tensors)
    return data[:0] if allow_empty and draw(st.booleans()) else data


def _draw_indices(
    draw: st.DrawFn, tensors: st.SearchStrategy[Array], allow_empty: bool, itype: DTypeLike
) -> tuple[Array, Array]:
    data = draw(tensors.filter(lambda array: array.size > 0))
    count = draw(st.integers(0 if allow_empty else 1, len(data)))
    return data, draw(arrays(count, itype, st.integers(0, len(data) - 1)))


def _draw_lengths(
    draw: st.DrawFn, rows: int, min_segments: int | None, max_segments: int | None
) -> Array:
    fewest = max(min_segments or 0, 1 if rows else 0)
    count = draw(st.integers(fewest, max(fewest, rows) if max_segments is None else max_segments))
    if count == 0:
        return np.zeros(0, np.int32)
    cuts = draw(st.lists(st.integers(0, rows), min_size=count - 1, max_size=count - 1))
    return np.array([b - a for a, b in pairwise([0, *sorted(cuts), rows])], np.int32)


def _draw_ids(draw: st.DrawFn, rows: int, is_sorted: bool) -> Array:
    if not is_sorted:
        return draw(arrays(rows, np.int32, st.integers(0, 2 * rows)))
    rises = draw(arrays(rows, np.int32, st.integers(0, 1)))
    rises[:1] = 0
    return np.cumsum(rises, dtype=np.int32)


@st.composite
def lengths_tensor(
    draw: st.DrawFn,
    /,
    min_segments: int | None = None,
    max_segments: int | None = None,
    allow_empty: bool = False,
    **kwargs: Any,
) -> tuple[Array, Array]:
    """An array, and int32 lengths that add up to its first extent: maybe 0, if `allow_empty`."""
    data = _draw_rows(draw, tensor(**kwargs), allow_empty)
    return data, _draw_lengths(draw, len(data), min_segments, max_segments)


@st.composite
def segmented_tensor(
    draw: st.DrawFn,
    /,
    min_dim: int = 1,
    max_dim: int = 4,
    dtype: DTypeLike = np.float32,
    is_sorted: bool = True,
    elements: Elements = None,
    allow_empty: bool = False,
    **kwargs: Any,
) -> tuple[Array, Array]:
    """An array of N rows, and their int32 ids: rising from 0 by 0 or 1, or else any of 0 to 2N."""
    data = _draw_rows(draw, tensor(min_dim, max_dim, dtype, elements, **kwargs), allow_empty)
    return data, _draw_ids(draw, len(data), is_sorted)


@st.composite
def sparse_segmented_tensor(
    draw: st.DrawFn,
    /,
    min_dim: int = 1,
    max_dim: int = 4,
    dtype: DTypeLike = np.float32,
    is_sorted: bool = True,
    elements: Elements = None,
    allow_empty: bool = False,
    itype: DTypeLike = np.int64,
    **kwargs: Any,
) -> tuple[Array, Array, Array]:
    """An array that is never empty, indices of its rows, and an id for each index."""
    tables = tensor(min_dim, max_dim, dtype, elements, **kwargs)
    data, indices = _draw_indices(draw, tables, allow_empty, itype)
    return data, indices, _draw_ids(draw, len(indices), is_sorted)


@st.composite
def sparse_lengths_tensor(
    draw: st.DrawFn,
    /,
    *,
    is_sorted: bool = True,
    allow_empty: bool = False,
    itype: DTypeLike = np.int64,
    **kwargs: Any,
) -> tuple[Array, Array, Array]:
    """As `sparse_segmented_tensor`, with lengths in place of ids; `is_sorted` has no effect."""
    data, indices = _draw_indices(draw, tensor(**kwargs), allow_empty, itype)
    return data, indices, _draw_lengths(draw, len(indices), None, None)
