"""The one signature of every back end: run(name, x, options, arrays).

`name` is that of a public function, or BACKWARD. `options` holds plain values, and
`arrays` the other arrays or tuples of them. None, or no entry, is an argument not given.
bindings/call.h lists the keys. With "labels" or "lengths", the reduction is of groups or segments.
"""

import operator
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, Protocol, TypeAlias

import numpy as np
from numpy.exceptions import AxisError

from ._types import Array, Axis

Options: TypeAlias = dict[str, Any]
Arrays: TypeAlias = dict[str, Array]
Call: TypeAlias = tuple[str, Array, Options, Arrays]
Run: TypeAlias = Callable[[str, Array, Options, Arrays], Array]

# What wrappers around NumPy pass for an option that their caller left out. It is true.
_UNSET_TYPE = type(np._NoValue)


class Backend(Protocol):
    """A module that serves one kind of array."""

    xp: Any  # its library's functions

    def run(self, name: str, x: Array, options: Options, arrays: Arrays, /) -> Array:
        """Two results come as a tuple."""

    def kind_of(self, x: Array, /) -> str:
        """NumPy's letter for the kind of its dtype, at least for complex numbers and times."""

    def as_pairs(self, x: Array, /) -> Array:
        """Complex numbers as floats, along a new last axis."""

    def from_pairs(self, pairs: Array, /) -> Array: ...

    def ones_like(self, x: Array, /) -> Array:
        """True for each element, with any mask that `x` has."""


def is_unset(option: Any) -> bool:
    return type(option) is _UNSET_TYPE  # an old torch.compile cannot ask a symbolic number `is`


def given(**arguments: Any) -> dict[str, Any]:
    return {key: value for key, value in arguments.items() if value is not None}


KEYS = ("labels", "lengths", "indices")
"""The arrays that say which group a place belongs to. They do not broadcast to `x`."""

BACKWARD = "reduce_backward"
"""Its option "reduction" names the function. With "of_weights", it gives their gradient too."""


def is_grouped(arrays: Arrays) -> bool:
    return "labels" in arrays or "lengths" in arrays


def grouped_name(arrays: Arrays) -> str:
    return "group_reduce" if "labels" in arrays else "segment_reduce"


def over_same_slices(options: Options, arrays: Arrays) -> tuple[Options, Arrays]:
    """Of a call's arguments, those that say which elements each result has."""
    return (
        {key: options[key] for key in ("axis", "keepdims", "serial", "groups") if key in options},
        {key: arrays[key] for key in ("where", *KEYS) if key in arrays},
    )


def mask_given(where: Array) -> Array:
    """None for NumPy's ways to say that there is none."""
    return None if where is True or is_unset(where) else where


def inputs(x: Array, arrays: Arrays) -> Iterator[Array]:
    yield x
    for key, entry in arrays.items():
        if key != "out" and entry is not None:
            yield from as_tuple(entry)


def mapped(convert: Callable[[Array], Array], entry: Array) -> Array:
    """An array, or each of a tuple, converted."""
    return tuple(map(convert, entry)) if isinstance(entry, tuple) else convert(entry)


def with_inputs(convert: Callable[[Array], Array], arrays: Arrays) -> Arrays:
    return {
        key: entry if key == "out" or entry is None else mapped(convert, entry)
        for key, entry in arrays.items()
    }


def as_tuple(entry: Array) -> tuple[Array, ...]:
    return entry if isinstance(entry, tuple) else (entry,)


def layout_of(arrays: Arrays) -> Arrays:
    """The keys and the tuples' lengths, with no array."""
    return arrays and with_inputs(lambda _: ..., arrays)


def from_inputs(layout: Arrays, items: Iterable[Array]) -> tuple[Array, Arrays]:
    """Undoes `inputs`."""
    remaining = iter(items)
    return next(remaining), with_inputs(lambda _: next(remaining), layout)


def as_integer(operation: str, name: str, value: Any) -> int:
    """Within int64, so that the kernel gets to say what is wrong with it."""
    if isinstance(value, bool) or not (isinstance(value, int) or hasattr(value, "__index__")):
        raise TypeError(f"{operation}: {name} is {value!r}; expected an integer")
    whole = value if isinstance(value, int) else operator.index(value)
    return whole if abs(whole) < 2**63 else 2**63 - 1


def listed_axes(operation: str, axis: Axis, rank: int) -> list[int] | None:
    """`axis` as a list of int64, whose range is not checked, or None for all."""
    if axis is None:
        return None
    is_list = isinstance(axis, Sequence) and not isinstance(axis, (str, bytes))
    is_several = is_list or (not isinstance(axis, int) and getattr(axis, "ndim", 0) > 0)
    items: Array = axis if is_several else [axis]
    try:
        if any(isinstance(item, bool) for item in items):
            raise TypeError
        axes = [max(-sys.maxsize, min(operator.index(item), sys.maxsize)) for item in items]
    except TypeError:
        raise TypeError(
            f"{operation}: the axes are {axis!r}; expected None, an integer or a tuple of integers"
        ) from None
    return None if rank == 0 and not is_several and axes[0] in (0, -1) else axes


def resolved_axes(operation: str, axes: list[int] | None, rank: int) -> list[int]:
    """What `listed_axes` gave, counted from 0."""
    if axes is None:
        return list(reversed(range(rank)) if operation == "transpose" else range(rank))
    for axis in axes:
        if not -rank <= axis < rank:
            raise AxisError(axis, rank, operation)
    return [axis % rank for axis in axes]


def dtype_name(dtype: Any) -> str:
    """NumPy's, for any library's dtype."""
    return str(getattr(dtype, "name", dtype)).removeprefix("torch.")
