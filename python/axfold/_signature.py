"""The one signature of every back end: run(name, x, options, arrays).

`name` is that of a public function, or "reduce_backward". `options` holds plain values, and
`arrays` the other arrays or tuples of them. None, or no entry, is an argument not given.
bindings/call.h lists the keys.
"""

import operator
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Protocol, TypeAlias

from ._types import Array, Axis

Options: TypeAlias = dict[str, Any]
Arrays: TypeAlias = dict[str, Array]


class Backend(Protocol):
    """A module that serves one kind of array. Two results come as a tuple."""

    def run(self, name: str, x: Array, options: Options, arrays: Arrays, /) -> Array: ...


def inputs(x: Array, arrays: Arrays) -> Iterator[Array]:
    yield x
    for key, entry in arrays.items():
        if key != "out":
            yield from entry if isinstance(entry, tuple) else (entry,)


def mapped(convert: Callable[[Array], Array], entry: Array) -> Array:
    """An array, or each of a tuple, converted."""
    return tuple(map(convert, entry)) if isinstance(entry, tuple) else convert(entry)


def with_inputs(convert: Callable[[Array], Array], arrays: Arrays) -> Arrays:
    return {key: entry if key == "out" else mapped(convert, entry) for key, entry in arrays.items()}


def listed_axes(operation: str, axis: Axis, rank: int) -> list[int] | None:
    """`axis` as a list of int64, whose range is not checked, or None for all."""
    if axis is None:
        return None
    is_list = isinstance(axis, Sequence) and not isinstance(axis, (str, bytes))
    is_several = is_list or getattr(axis, "ndim", 0) > 0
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
