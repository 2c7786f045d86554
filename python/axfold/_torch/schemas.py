"""The operators of `torch.ops.axfold`, and how their arguments and a call become each other."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from .._signature import BACKWARD, KEYS, Arrays, Call, Options, given, is_grouped
from .._specs import QUANTILES, ROWS, SCANS, SOFTMAXES

Axes = list[int] | None

# As plain data, which torch.compile can read.
_PAIRS = frozenset(name for name, row in ROWS.items() if len(row.parts) == 2)


def call_operator(name: str, x: Tensor, options: Options, arrays: Arrays) -> Any:
    """torch.compile traces this."""
    ops = torch.ops.axfold
    axis, dtype, initial = options.get("axis"), options.get("dtype"), options.get("initial")
    keepdims, exact = bool(options.get("keepdims")), bool(options.get("exact"))
    correction = 0.0 if options.get("correction") is None else options["correction"]
    where, weights = arrays.get("where"), arrays.get("weights")
    own = options.get("reduction", name)

    if is_grouped(arrays):
        keys = [arrays.get(key) for key in KEYS]
        shared = x, own, axis, *keys, where, weights, correction, initial
        if name != BACKWARD:
            groups, fill_value = options.get("groups"), options.get("fill_value")
            return ops.reduce_groups.default(*shared, groups, fill_value, dtype, exact)
        dy, of_weights = arrays["dy"], options["of_weights"]
        both = ops.groups_backward.default(*shared, arrays.get("y", dy), dy, of_weights)
        return tuple(both) if of_weights else both[0]
    if own in QUANTILES:
        q, method = arrays["q"], options.get("method", "linear")
        if name == BACKWARD:
            return ops.quantile_backward.default(x, own, q, axis, method, where, arrays["dy"])
        return ops.quantile.default(x, name, q, options["q_is_weak"], axis, keepdims, method, where)
    if name == BACKWARD:
        dy = arrays["dy"]
        if options.get("of_weights"):
            return tuple(
                ops.weighted_backward.default(x, own, axis, dy, correction, where, weights)
            )
        y = arrays.get("y", dy)
        return ops.reduce_backward.default(x, own, axis, y, dy, correction, where, weights, initial)
    if name == "equalization_scale":
        return ops.equalization_scale.default(x, list(arrays["w"]), options["alpha"])
    if name == "topk":
        return tuple(ops.topk.default(x, options["k"], axis, options["largest"]))
    if name == "transpose":
        return ops.transpose.default(x, axis, dtype)
    if name in SCANS or name in SOFTMAXES:
        return ops.map_slices.default(x, name, axis, dtype, where)
    if name in _PAIRS:
        return tuple(ops.reduce_twice.default(x, name, axis, keepdims, correction, dtype, where))
    return ops.reduce.default(
        x, name, axis, keepdims, dtype, correction, where, weights, initial, exact
    )


# Each of the next takes the arguments of a schema. A tensor's parameter is named as its key.


def _reduce(
    x: Tensor,
    name: str,
    axes: Axes,
    keepdims: bool,
    dtype: torch.dtype | None,
    correction: float,
    where: Tensor | None = None,
    weights: Tensor | None = None,
    initial: float | None = None,
    exact: bool = False,
) -> Call:
    options = {"axis": axes, "keepdims": keepdims, "dtype": dtype}
    options |= {"correction": correction, "initial": initial, "exact": exact}
    return name, x, options, given(where=where, weights=weights)


def _reduce_twice(
    x: Tensor,
    name: str,
    axes: Axes,
    keepdims: bool,
    correction: float = 0.0,
    dtype: torch.dtype | None = None,
    where: Tensor | None = None,
) -> Call:
    return _reduce(x, name, axes, keepdims, dtype, correction, where)


def _reduce_backward(
    x: Tensor,
    name: str,
    axes: Axes,
    y: Tensor,
    dy: Tensor,
    correction: float,
    where: Tensor | None = None,
    weights: Tensor | None = None,
    initial: float | None = None,
) -> Call:
    """Of `map_slices` too."""
    options = {"reduction": name, "axis": axes, "correction": correction, "initial": initial}
    return BACKWARD, x, options, given(y=y, dy=dy, where=where, weights=weights)


def _weighted_backward(
    x: Tensor,
    name: str,
    axes: Axes,
    dy: Tensor,
    correction: float,
    where: Tensor | None,
    weights: Tensor,
) -> Call:
    options = {"reduction": name, "axis": axes, "correction": correction, "of_weights": True}
    return BACKWARD, x, options, given(dy=dy, where=where, weights=weights)


def _reduce_groups(
    x: Tensor,
    name: str,
    axis: int,
    labels: Tensor | None,
    lengths: Tensor | None,
    indices: Tensor | None,
    where: Tensor | None,
    weights: Tensor | None,
    correction: float,
    initial: float | None,
    groups: int | None = None,
    fill_value: float | None = None,
    dtype: torch.dtype | None = None,
    exact: bool = False,
) -> Call:
    options = {"axis": axis, "correction": correction, "initial": initial}
    arrays = given(labels=labels, lengths=lengths, indices=indices, where=where, weights=weights)
    own = {"groups": groups, "fill_value": fill_value, "dtype": dtype, "exact": exact}
    return name, x, options | own, arrays


def _groups_backward(*arguments: Any) -> Call:
    *shared, y, dy, of_weights = arguments
    name, x, options, arrays = _reduce_groups(*shared)
    options |= {"reduction": name, "of_weights": of_weights}
    return BACKWARD, x, options, arrays | {"y": y, "dy": dy}


def _map_slices(
    x: Tensor, name: str, axes: Axes, dtype: torch.dtype | None, where: Tensor | None
) -> Call:
    """A scan or a softmax."""
    return name, x, {"axis": axes, "dtype": dtype}, given(where=where)


def _quantile(
    x: Tensor,
    name: str,
    q: Tensor,
    q_is_weak: bool,
    axes: Axes,
    keepdims: bool,
    method: str,
    where: Tensor | None,
) -> Call:
    options = {"axis": axes, "keepdims": keepdims, "q_is_weak": q_is_weak, "method": method}
    return name, x, options, given(q=q, where=where)


def _quantile_backward(
    x: Tensor, name: str, q: Tensor, axes: Axes, method: str, where: Tensor | None, dy: Tensor
) -> Call:
    options = {"reduction": name, "axis": axes, "method": method}
    return BACKWARD, x, options, given(q=q, where=where, dy=dy)


def _topk(x: Tensor, k: int, axis: int, largest: bool) -> Call:
    return "topk", x, {"k": k, "axis": axis, "largest": largest}, {}


def _transpose(x: Tensor, axes: Axes, dtype: torch.dtype | None = None) -> Call:
    return "transpose", x, {"axis": axes, "dtype": None if dtype == x.dtype else dtype}, {}


def _equalization_scale(x: Tensor, w: list[Tensor], alpha: float) -> Call:
    return "equalization_scale", x, {"alpha": alpha}, {"w": tuple(w)}


# Exported programs store these schemas. Only append to one, and give what is appended a default.
_GROUPED = (
    "Tensor x, str name, SymInt axis, Tensor? labels, Tensor? lengths, Tensor? indices, "
    "Tensor? where, Tensor? weights, float correction, Scalar? initial"
)
OPERATORS: dict[str, Callable[..., Call]] = {
    "reduce(Tensor x, str name, SymInt[]? axes, bool keepdims, ScalarType? dtype, "
    "float correction, Tensor? where=None, Tensor? weights=None, Scalar? initial=None, "
    "bool exact=False) -> Tensor": _reduce,
    "reduce_twice(Tensor x, str name, SymInt[]? axes, bool keepdims, float correction=0.0, "
    "ScalarType? dtype=None, Tensor? where=None) -> (Tensor, Tensor)": _reduce_twice,
    f"reduce_groups({_GROUPED}, SymInt? groups, Scalar? fill_value, ScalarType? dtype, "
    "bool exact) -> Tensor": _reduce_groups,
    f"groups_backward({_GROUPED}, Tensor y, Tensor dy, bool of_weights) "
    "-> (Tensor, Tensor)": _groups_backward,
    "map_slices(Tensor x, str name, SymInt[]? axes, ScalarType? dtype, Tensor? where) "
    "-> Tensor": _map_slices,
    "reduce_backward(Tensor x, str name, SymInt[]? axes, Tensor y, Tensor dy, float correction, "
    "Tensor? where=None, Tensor? weights=None, Scalar? initial=None) -> Tensor": _reduce_backward,
    "weighted_backward(Tensor x, str name, SymInt[]? axes, Tensor dy, float correction, "
    "Tensor? where, Tensor weights) -> (Tensor, Tensor)": _weighted_backward,
    "quantile(Tensor x, str name, Tensor q, bool q_is_weak, SymInt[]? axes, bool keepdims, "
    "str method, Tensor? where) -> Tensor": _quantile,
    "quantile_backward(Tensor x, str name, Tensor q, SymInt[]? axes, str method, Tensor? where, "
    "Tensor dy) -> Tensor": _quantile_backward,
    "topk(Tensor x, SymInt k, SymInt axis, bool largest) -> (Tensor, Tensor)": _topk,
    "transpose(Tensor x, SymInt[]? axes, ScalarType? dtype=None) -> Tensor": _transpose,
    "equalization_scale(Tensor x, Tensor[] weights, float alpha) -> Tensor": _equalization_scale,
}
