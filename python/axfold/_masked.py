"""Input that brings a mask. The kernels read it where it lies, and leave out what it hides."""

import operator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._conversion import as_ndarray, refuse_mask
from ._signature import Arrays, Options, Run, mapped, over_same_slices, with_inputs
from ._specs import ROWS, SCANS, SOFTMAXES
from ._types import Array

Mask = NDArray[np.bool_]


def without(operation: str, where: Array, hidden: Mask) -> Mask:
    """Where nothing is hidden, and `where` is true if it is given."""
    flags = as_ndarray(operation, True if where is None else where)
    if flags.dtype.kind not in "biu":
        raise TypeError(f"{operation}: where has dtype {flags.dtype}; expected bool or an integer")
    try:
        kept = np.empty(np.broadcast_shapes(flags.shape, hidden.shape), bool)
    except ValueError:
        raise ValueError(
            f"{operation}: where has shape {flags.shape}; "
            f"expected one that broadcasts with {hidden.shape}"
        ) from None
    np.logical_and(np.logical_not(hidden, out=kept), flags, out=kept)
    return kept


def void_slices(hidden: Mask, options: Options, arrays: Arrays) -> Mask:
    """Those of which nothing is left."""
    return np.asarray(_native.run("all", hidden, *over_same_slices(options, arrays)))


def groups_with_members(shape: tuple[int, ...], options: Options, arrays: Arrays) -> Mask:
    """Of a grouped call on an array of that shape. They broadcast to its result."""
    axis = operator.index(options["axis"]) % len(shape)
    places = np.broadcast_to(np.True_, [n if i == axis else 1 for i, n in enumerate(shape)])
    along, keys = over_same_slices(options, {**arrays, "where": None})
    return np.asarray(_native.run("any", places, along, keys))


def check_places(name: str, result: Array, void: Mask) -> None:
    """A slice may have no index only if it has nothing: having only NaN is an error."""
    if name in ROWS and ROWS[name].gives_index and np.any(result < 0, where=~void):
        ROWS[name].refuse_void_slice()


def masked_where(void: Mask, result: Array) -> Array:
    return np.ma.MaskedArray(result, np.broadcast_to(void, np.shape(result)).copy())[()]


def run(
    inner: Run, name: str, given: object, x: Array, hidden: Mask, options: Options, arrays: Arrays
) -> Array:
    """`x` and `hidden` are the values and the mask of what was `given`."""
    if name in (*SCANS, "topk", "transpose"):
        if isinstance(given, np.ma.MaskedArray) or hidden.any():
            refuse_mask(name, given)
        return inner(name, x, options, arrays)
    out = arrays.get("out")
    arrays = with_inputs(lambda array: as_ndarray(name, array), arrays)
    hides = any(hidden.strides) or bool(hidden.flat[:1].any())  # else it is NumPy's `nomask`
    shown = {**arrays, "hidden": hidden if hides else None}
    counts = name in ROWS and ROWS[name].counts
    if counts and not isinstance(out, np.ma.MaskedArray):
        return inner(name, x, options, shown)
    if out is not None and not isinstance(out, np.ma.MaskedArray):
        raise TypeError(
            f"{name}: out is of type {type(out).__name__}; expected a numpy.ma array, for the mask"
        )
    # An index is checked before it is delivered.
    direct = None if out is None or (name in ROWS and ROWS[name].gives_index) else out.data

    if name in SOFTMAXES:
        kept = without(name, arrays.get("where"), hidden)
        result = inner(name, x, options, {"where": kept, "out": direct})
        void = hidden
        del kept  # the result's mask is as large
    else:
        result = inner(name, x, {**options, "allows_void": True}, {**shown, "out": direct})
        void = void_slices(hidden, options, arrays)
        check_places(name, result, void)
        if options.get("fill_value") is not None:
            void &= groups_with_members(x.shape, options, arrays)
        void = np.zeros_like(void) if counts else void
    if out is None:
        return mapped(lambda part: masked_where(void, part), result)
    if direct is None:
        _native.run("transpose", np.asarray(result), {"axis": range(void.ndim)}, {"out": out.data})
    _replace_mask(out, np.broadcast_to(void, out.shape))
    return out


def _replace_mask(out: Any, mask: Mask) -> None:
    is_hard = out.hardmask
    out.soften_mask().mask = mask
    if is_hard:
        out.harden_mask()
