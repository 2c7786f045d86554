"""The Reduce operators, ArgMax, ArgMin and Transpose, on the kernels."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from .. import _native
from . import _integers
from ._kernels import Reduction, Tensor, kernel, slice_length


def _extreme(name: str, x: Tensor, axes: Any, keepdims: bool) -> Any:
    """ONNX gives an empty slice the value that loses to every other."""
    if x.size > 0 or slice_length("sum", x, axes) > 0:
        return kernel(name, x, axes, keepdims)
    ends = (False, True) if x.dtype == bool else (-np.inf, np.inf)
    return np.full(kernel("sum", x, axes, keepdims).shape, ends[name == "min"])


def _log_sum(x: Tensor, axes: Any, keepdims: bool) -> Any:
    logarithm = np.log(kernel("sum", x, axes, keepdims, np.float64))
    if not np.isposinf(logarithm).any():
        return logarithm
    mean = kernel("mean", x, axes, keepdims, np.float64)  # it fits where the total does not
    again = np.log(mean) + np.log(slice_length("sum", x, axes))
    return np.where(np.isposinf(logarithm), again, logarithm)


def _reduce(
    of_floats: Reduction,
    of_integers: Reduction | None,
    x: Tensor,
    axes: Any = None,
    *,
    keepdims: int = 1,
    noop_with_empty_axes: int = 0,
) -> Tensor:
    """`axes` is an attribute in the earlier opsets, and an input in the later ones."""
    if axes is None or np.size(axes) == 0:
        axes = () if noop_with_empty_axes else None
    else:
        axes = np.atleast_1d(axes).tolist()
    reduction = of_integers if of_integers and x.dtype.kind in "iu" else of_floats
    with np.errstate(all="ignore"):
        return _integers.cast(np.asarray(reduction(x, axes, bool(keepdims))), x.dtype)


def _place(
    name: str, x: Tensor, *, axis: int = 0, keepdims: int = 1, select_last_index: int = 0
) -> Tensor:
    if not select_last_index:
        return np.asarray(kernel(name, x, [axis], bool(keepdims)))
    last = slice_length(name, x, [axis]) - 1
    return np.asarray(last - kernel(name, np.flip(x, axis), [axis], bool(keepdims)))


def _transpose(x: Tensor, *, perm: list[int] | None = None) -> Tensor:
    if perm is not None and sorted(perm) != list(range(x.ndim)):
        raise ValueError(f"perm is {perm}; expected each of 0..{x.ndim - 1} once")
    if x.dtype == object:  # strings, which are references and not bits
        return x.transpose(perm).copy()
    return np.asarray(_native.run("transpose", x, {"axis": perm}, {}))


OPERATORS: dict[str, Callable[..., Tensor]] = {
    "ArgMax": partial(_place, "argmax"),
    "ArgMin": partial(_place, "argmin"),
    "ReduceL1": partial(_reduce, partial(kernel, "norm_l1"), None),
    "ReduceL2": partial(_reduce, partial(kernel, "norm_l2"), _integers.norm_l2),
    "ReduceLogSum": partial(_reduce, _log_sum, _integers.log_sum),
    "ReduceLogSumExp": partial(_reduce, partial(kernel, "logsumexp"), _integers.logsumexp),
    "ReduceMax": partial(_reduce, partial(_extreme, "max"), None),
    "ReduceMean": partial(_reduce, partial(kernel, "mean"), _integers.mean),
    "ReduceMin": partial(_reduce, partial(_extreme, "min"), None),
    "ReduceProd": partial(_reduce, partial(kernel, "prod"), None),
    "ReduceSum": partial(_reduce, partial(kernel, "sum"), None),
    "ReduceSumSquare": partial(_reduce, partial(kernel, "sum_squares"), _integers.sum_squares),
    "Transpose": _transpose,
}
