"""An ONNX backend for graphs of the ten Reduce operators, ArgMax, ArgMin and Transpose.

The module has the interface of `onnx.backend.base.Backend`, and takes every opset.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx.backend.base import Backend, BackendRep, namedtupledict

from . import _native
from ._array_like import as_ndarray
from ._stand_ins import reduced_axes, rehearse

__all__ = ["is_compatible", "prepare", "run_model", "run_node", "supports_device"]

_Tensor = NDArray[Any]
_Inputs = Sequence[Any] | Mapping[str, Any] | _Tensor
_Outputs = Any  # a tuple of arrays, which also takes their names as indices
_Reduction = Callable[[_Tensor, Any, bool], Any]


def _plain(name: str, x: _Tensor, axes: Any, keepdims: bool, dtype: Any = None) -> Any:
    return _native.reduce(name, x, axes, keepdims, None, dtype, None)


def _slice_length(name: str, x: _Tensor, axes: Any) -> int:
    rehearse(lambda tiny: _plain(name, tiny, axes, True), x.shape, x.dtype)
    return math.prod(x.shape[axis] for axis in reduced_axes(axes, x.ndim))


def _extreme(name: str, x: _Tensor, axes: Any, keepdims: bool) -> Any:
    """ONNX gives an empty slice the value that loses to every other."""
    if x.size > 0 or _slice_length("sum", x, axes) > 0:
        return _plain(name, x, axes, keepdims)
    ends: tuple[Any, Any] = (False, True) if x.dtype == bool else (-np.inf, np.inf)
    if x.dtype.kind in "iu":
        ends = np.iinfo(x.dtype).min, np.iinfo(x.dtype).max
    return np.full(_plain("sum", x, axes, keepdims).shape, ends[name == "min"], x.dtype)


def _mean(x: _Tensor, axes: Any, keepdims: bool) -> Any:
    """Integers round toward zero, and keep the digits that a float64 would lose."""
    if x.dtype.kind not in "iu":
        return _plain("mean", x, axes, keepdims)
    count = max(_slice_length("mean", x, axes), 1)
    total = _plain("sum", x, axes, keepdims)
    return (total - np.fmod(total, count)) // count


def _log_sum(x: _Tensor, axes: Any, keepdims: bool) -> Any:
    return np.log(_plain("sum", x, axes, keepdims, np.float64))


def _reduce(
    reduction: _Reduction,
    x: _Tensor,
    axes: Any = None,
    *,
    keepdims: int = 1,
    noop_with_empty_axes: int = 0,
) -> _Tensor:
    """`axes` is an attribute in the earlier opsets, and an input in the later ones."""
    if axes is None or np.size(axes) == 0:
        axes = () if noop_with_empty_axes else None
    else:
        axes = np.atleast_1d(axes).tolist()
    with np.errstate(all="ignore"):
        return np.asarray(reduction(x, axes, bool(keepdims))).astype(x.dtype, copy=False)


def _place(
    name: str, x: _Tensor, *, axis: int = 0, keepdims: int = 1, select_last_index: int = 0
) -> _Tensor:
    if not select_last_index:
        return np.asarray(_plain(name, x, [axis], bool(keepdims)))
    last = _slice_length(name, x, [axis]) - 1
    return np.asarray(last - _plain(name, np.flip(x, axis), [axis], bool(keepdims)))


def _transpose(x: _Tensor, *, perm: list[int] | None = None) -> _Tensor:
    if perm is not None and sorted(perm) != list(range(x.ndim)):
        raise ValueError(f"perm is {perm}; expected each of 0..{x.ndim - 1} once")
    if x.dtype == object:  # strings, which are references and not bits
        return x.transpose(perm).copy()
    return np.asarray(_native.transpose(x, perm, None))


_OPERATORS: dict[str, Callable[..., _Tensor]] = {
    "ArgMax": partial(_place, "argmax"),
    "ArgMin": partial(_place, "argmin"),
    "ReduceL1": partial(_reduce, partial(_plain, "norm_l1")),
    "ReduceL2": partial(_reduce, partial(_plain, "norm_l2")),
    "ReduceLogSum": partial(_reduce, _log_sum),
    "ReduceLogSumExp": partial(_reduce, partial(_plain, "logsumexp")),
    "ReduceMax": partial(_reduce, partial(_extreme, "max")),
    "ReduceMean": partial(_reduce, _mean),
    "ReduceMin": partial(_reduce, partial(_extreme, "min")),
    "ReduceProd": partial(_reduce, partial(_plain, "prod")),
    "ReduceSum": partial(_reduce, partial(_plain, "sum")),
    "ReduceSumSquare": partial(_reduce, partial(_plain, "sum_squares")),
    "Transpose": _transpose,
}


def _unsupported(nodes: Sequence[onnx.NodeProto]) -> list[str]:
    names = {f"{node.domain}.{node.op_type}".removeprefix("ai.onnx.") for node in nodes}
    return sorted({name.removeprefix(".") for name in names} - _OPERATORS.keys())


def _check_support(nodes: Sequence[onnx.NodeProto], device: str) -> None:
    if not supports_device(device):
        raise ValueError(f"axfold.onnx: the device is {device!r}; expected 'CPU'")
    if names := _unsupported(nodes):
        raise NotImplementedError(
            f"axfold.onnx: the graph uses {', '.join(names)}; expected only {', '.join(_OPERATORS)}"
        )


def _named(inputs: _Inputs, required: Sequence[str], optional: Sequence[str]) -> dict[str, _Tensor]:
    if not isinstance(inputs, Mapping):
        arrays = [inputs] if isinstance(inputs, np.ndarray) else inputs
        if len(arrays) != len(required):
            raise ValueError(
                f"axfold.onnx: {len(arrays)} inputs are given; expected one for each of {required}"
            )
        inputs = dict(zip(required, arrays, strict=True))
    if not set(required) <= inputs.keys() <= {*required, *optional}:
        raise ValueError(f"axfold.onnx: the inputs are {list(inputs)}; expected {required}")
    return {name: as_ndarray("axfold.onnx", array) for name, array in inputs.items()}


def _check_input(declared: onnx.ValueInfoProto, x: _Tensor) -> None:
    kind = declared.type.tensor_type
    dtype = onnx.helper.tensor_dtype_to_np_dtype(kind.elem_type)
    if x.dtype.newbyteorder("=") != dtype and not (dtype.kind == "O" and x.dtype.kind in "SU"):
        raise TypeError(f"axfold.onnx: {declared.name!r} has dtype {x.dtype}; expected {dtype}")
    shape = tuple(d.dim_value if d.HasField("dim_value") else None for d in kind.shape.dim)
    if len(shape) != x.ndim or any(n not in (None, m) for n, m in zip(shape, x.shape, strict=True)):
        raise ValueError(f"axfold.onnx: {declared.name!r} has shape {x.shape}; expected {shape}")


def _run(
    nodes: Sequence[onnx.NodeProto], values: dict[str, _Tensor], outputs: Sequence[str]
) -> _Outputs:
    last_reader = {name: i for i, node in enumerate(nodes) for name in node.input}
    for i, node in enumerate(nodes):
        attributes = {a.name: onnx.helper.get_attribute_value(a) for a in node.attribute}
        inputs = [values[name] for name in node.input if name]
        try:
            values[node.output[0]] = _OPERATORS[node.op_type](*inputs, **attributes)
        except (TypeError, ValueError) as error:
            error.add_note(f"in the {node.op_type} node that gives {node.output[0]!r}")
            raise
        for name in node.input:
            if last_reader[name] == i and name not in outputs:
                values.pop(name, None)
    return namedtupledict("Outputs", outputs)(*(values[name] for name in outputs))


class _PreparedModel(BackendRep):
    def __init__(self, graph: onnx.GraphProto) -> None:
        self._graph = graph
        self._constants = {t.name: onnx.numpy_helper.to_array(t) for t in graph.initializer}

    def run(self, inputs: _Inputs, **kwargs: Any) -> _Outputs:
        """Takes the inputs in order or by name, and gives outputs to be read in either way."""
        graph = self._graph
        names = [declared.name for declared in graph.input]
        given = _named(inputs, [name for name in names if name not in self._constants], names)
        for declared in graph.input:
            if declared.name in given:
                _check_input(declared, given[declared.name])
        return _run(graph.node, self._constants | given, [output.name for output in graph.output])


def supports_device(device: str) -> bool:
    """Only "CPU" is supported."""
    return device.partition(":")[0] == "CPU"


def is_compatible(model: onnx.ModelProto, device: str = "CPU", **kwargs: Any) -> bool:
    """Whether the device and all of the model's operators are supported."""
    return supports_device(device) and not _unsupported(model.graph.node)


def prepare(model: onnx.ModelProto, device: str = "CPU", **kwargs: Any) -> BackendRep:
    """Checks `model` once; the result has `run(inputs)`. Other operators are refused by name."""
    _check_support(model.graph.node, device)
    onnx.checker.check_model(model)
    return _PreparedModel(model.graph)


def run_model(
    model: onnx.ModelProto, inputs: _Inputs, device: str = "CPU", **kwargs: Any
) -> _Outputs:
    """`prepare`, then `run`."""
    return prepare(model, device).run(inputs)


def run_node(
    node: onnx.NodeProto,
    inputs: _Inputs,
    device: str = "CPU",
    outputs_info: Any = None,
    *,
    opset_version: int | None = None,
    **kwargs: Any,
) -> _Outputs:
    """Runs one node, as `opset_version` defines it; by default the newest."""
    _check_support([node], device)
    # Any, since onnx annotates each keyword argument as a dict.
    version: Any = onnx.defs.onnx_opset_version() if opset_version is None else opset_version
    Backend.run_node(node, inputs, opset_version=version)  # the base class only checks
    return _run([node], _named(inputs, [name for name in node.input if name], ()), node.output)
