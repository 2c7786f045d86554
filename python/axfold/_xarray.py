"""xarray's DataArray: names stand for axes, and the result keeps the labels that still apply."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import xarray as xr

from ._signature import (
    Arrays,
    Options,
    Run,
    grouped_name,
    is_grouped,
    listed_axes,
    mapped,
    resolved_axes,
)
from ._specs import SCANS, SOFTMAXES
from ._types import Array


def run(inner: Run, name: str, x: xr.DataArray, options: Options, arrays: Arrays) -> Array:
    if is_grouped(arrays):
        return _run_groups(inner, name, x, options, arrays)
    axis = _numbered(name, x, options.get("axis"))
    axes = listed_axes(name, axis, x.ndim)
    dims, lost = _result_dims(name, x, axes, bool(options.get("keepdims")))
    new = {"quantile": _quantile_labels(name, options["q"], dims)} if "q" in options else {}
    dims = (*(dim for dim, labels in new.items() if labels.ndim), *dims)
    out = arrays.get("out")
    if isinstance(out, xr.DataArray) and out.dims != dims:
        raise ValueError(f"{name}: out has dimensions {out.dims}; expected {dims}")
    bare = {key: _aligned(name, key, array, x) for key, array in arrays.items()}
    result = inner(name, x.data, options if axis is None else {**options, "axis": axis}, bare)
    if out is not None:
        return out

    kept = _without_labels_along(x, lost)
    model = kept.transpose(*dims) if name == "transpose" else kept
    return mapped(lambda part: _labelled(part, model, dims, new), result)


def _without_labels_along(x: xr.DataArray, lost: set[Hashable]) -> xr.DataArray:
    return x.drop_vars([key for key, labels in x.coords.items() if lost & set(labels.dims)])


def _labelled(
    result: Array, model: xr.DataArray, dims: tuple[Hashable, ...], new: dict[str, Array]
) -> xr.DataArray:
    array = xr.DataArray(result, model.coords, dims, attrs=model.attrs).assign_coords(new)
    array.name = model.name  # or one that has none would take Dask's key
    return array


def _run_groups(inner: Run, name: str, x: xr.DataArray, options: Options, arrays: Arrays) -> Array:
    """The dimension `group` takes the place of the axis."""
    operation = grouped_name(arrays)
    axis = _numbered(operation, x, options["axis"])
    axes = resolved_axes(operation, listed_axes(operation, axis, x.ndim), x.ndim)
    lost = {x.dims[axis] for axis in axes}
    dims = tuple("group" if dim in lost else dim for dim in x.dims)
    if "group" in set(x.dims) - lost:
        raise ValueError(
            f"{operation}: x keeps a dimension 'group'; expected it to be renamed first"
        )
    out, labels = arrays.get("out"), arrays.get("labels")
    if isinstance(out, xr.DataArray) and out.dims != dims:
        raise ValueError(f"{operation}: out has dimensions {out.dims}; expected {dims}")
    if isinstance(labels, xr.DataArray) and set(labels.dims) != lost:
        raise ValueError(
            f"{operation}: labels has dimensions {labels.dims}; expected {tuple(lost)}, as axis"
        )

    def bare(key: str, array: Array) -> Array:
        if not isinstance(array, xr.DataArray):
            return array
        is_foreign = array.ndim == 1 and array.dims[0] not in x.dims
        if key in ("lengths", "indices") or (
            key == "weights" and "indices" in arrays and is_foreign
        ):
            return array.data
        aligned = _aligned(operation, key, array, x)
        if key == "weights" and "indices" in arrays and x.ndim == 1 and len(aligned) > 1:
            # Weights of rank 1 go by index. One that is out of range is the call's to refuse.
            indices = bare("indices", arrays["indices"])
            return aligned[indices.clip(0, len(aligned) - 1).astype(np.int64)]
        return aligned.reshape(-1) if key == "labels" else aligned

    own = {key: bare(key, array) for key, array in arrays.items()}
    result = inner(name, x.data, {**options, "axis": axis}, own)
    if out is not None:
        return out
    numbers = np.arange(result.shape[axes[0]])
    return _labelled(result, _without_labels_along(x, lost), dims, {"group": numbers})


def _quantile_labels(name: str, q: Array, dims: tuple[Hashable, ...]) -> Array:
    """From 0 to 1, for a percentile too."""
    labels = np.asarray(q)
    if labels.ndim > 1:
        raise ValueError(f"{name}: q has shape {labels.shape}; expected one axis at most, to label")
    if "quantile" in dims:
        raise ValueError(f"{name}: x keeps a dimension 'quantile'; expected it to be renamed first")
    return labels / 100 if name.endswith("percentile") and labels.dtype.kind in "iuf" else labels


def _result_dims(
    name: str, x: xr.DataArray, axes: list[int] | None, keepdims: bool
) -> tuple[tuple[Hashable, ...], set[Hashable]]:
    """And the dimensions of `x` whose labels no longer apply."""
    chosen = tuple(x.dims[axis] for axis in resolved_axes(name, axes, x.ndim))
    if name == "transpose":
        return chosen, set()
    if name in SCANS and axes is None and x.ndim != 1:
        return ("dim_0",), set(x.dims)
    if name == "topk":
        return x.dims, set(chosen)
    if name in SCANS or name in SOFTMAXES:
        return x.dims, set()
    return tuple(dim for dim in x.dims if keepdims or dim not in chosen), set(chosen)


def _numbered(name: str, x: xr.DataArray, axis: Any) -> Any:
    def number(item: Hashable) -> Any:
        if not isinstance(item, str):
            return item
        if item not in x.dims:
            raise ValueError(f"{name}: axis is {item!r}; expected one of the dimensions {x.dims}")
        return x.dims.index(item)

    return [number(item) for item in axis] if isinstance(axis, (list, tuple)) else number(axis)


def _aligned(name: str, key: str, array: Array, x: xr.DataArray) -> Array:
    """A DataArray's data, with its dimensions and its labels in the order of those of `x`."""
    if not isinstance(array, xr.DataArray):
        return array
    if key == "out":
        return array.data
    if not set(array.dims) <= set(x.dims):
        raise ValueError(f"{name}: {key} has dimensions {array.dims}; expected some of {x.dims}")
    for dim in array.dims:
        own, wanted = array.indexes.get(dim), x.indexes.get(dim)
        if own is not None and wanted is not None and not own.equals(wanted):
            places = own.get_indexer(wanted) if own.is_unique else None
            if places is None or (places < 0).any():
                raise ValueError(
                    f"{name}: {key} has other labels along {dim!r} than x; "
                    "expected each of those once"
                )
            array = array.isel({dim: places})
        if array.sizes[dim] != x.sizes[dim]:
            raise ValueError(
                f"{name}: {key} has {array.sizes[dim]} places along {dim!r}; "
                f"expected {x.sizes[dim]}"
            )
    ordered = array.transpose(*(dim for dim in x.dims if dim in array.dims)).data
    return ordered[(*(slice(None) if dim in array.dims else None for dim in x.dims), ...)]
