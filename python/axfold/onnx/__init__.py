"""An ONNX backend for graphs of the ten Reduce operators, ArgMax, ArgMin and Transpose.

It also runs what exporters put around those, such as Constant and Reshape. The module has the
interface of `onnx.backend.base.Backend`, and takes every opset.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from onnx.backend.base import Backend, BackendRep, namedtupledict

from .._conversion import as_ndarray
from . import _glue, _reductions
from ._kernels import Tensor

__all__ = ["is_compatible", "prepare", "run_model", "run_node", "supports_device"]

_Inputs = Sequence[Any] | Mapping[str, Any] | Tensor
_Outputs = Any  # a tuple of arrays, which also takes their names as indices

_OPERATORS = _reductions.OPERATORS | _glue.OPERATORS


def _operator_name(node: onnx.NodeProto) -> str:
    """A key of `_OPERATORS` if the node can run, and otherwise words for a message."""
    name = f"{node.domain}.{node.op_type}".removeprefix("ai.onnx.").removeprefix(".")
    for attribute in node.attribute:
        if (name, attribute.name) == ("Cast", "to") and attribute.i not in _glue.CAST_TYPES:
            return f"Cast to {attribute.s.decode() or onnx.TensorProto.DataType.Name(attribute.i)}"
    return name


def _unsupported(
    nodes: Sequence[onnx.NodeProto], inputs: Sequence[onnx.ValueInfoProto]
) -> list[str]:
    kinds = {declared.type.WhichOneof("value") for declared in inputs} - {"tensor_type", None}
    operators = set(map(_operator_name, nodes)) - _OPERATORS.keys()
    return sorted(operators | {f"an input of {kind}" for kind in kinds})


def _check_support(unsupported: Sequence[str], device: str) -> None:
    if not supports_device(device):
        raise ValueError(f"axfold.onnx: the device is {device!r}; expected 'CPU'")
    if unsupported:
        raise NotImplementedError(
            f"axfold.onnx: the graph uses {', '.join(unsupported)}; "
            f"expected only {', '.join(_OPERATORS)}"
        )


def _named(inputs: _Inputs, required: Sequence[str], optional: Sequence[str]) -> dict[str, Tensor]:
    if not isinstance(inputs, Mapping):
        arrays = inputs if isinstance(inputs, Sequence) else [inputs]
        if len(arrays) != len(required):
            raise ValueError(
                f"axfold.onnx: {len(arrays)} inputs are given; expected one for each of {required}"
            )
        inputs = dict(zip(required, arrays, strict=True))
    if not set(required) <= inputs.keys() <= {*required, *optional}:
        raise ValueError(f"axfold.onnx: the inputs are {list(inputs)}; expected {required}")
    return {name: as_ndarray("axfold.onnx", array) for name, array in inputs.items()}


def _fixed_extent(dimension: onnx.TensorShapeProto.Dimension) -> int | None:
    """Some exporters write -1 for a free one."""
    is_fixed = dimension.HasField("dim_value") and dimension.dim_value >= 0
    return dimension.dim_value if is_fixed else None


def _check_input(declared: onnx.ValueInfoProto, x: Tensor) -> None:
    kind = declared.type.tensor_type
    dtype = onnx.helper.tensor_dtype_to_np_dtype(kind.elem_type)
    if x.dtype.newbyteorder("=") != dtype and not (dtype.kind == "O" and x.dtype.kind in "SU"):
        raise TypeError(f"axfold.onnx: {declared.name!r} has dtype {x.dtype}; expected {dtype}")
    shape = tuple(map(_fixed_extent, kind.shape.dim))
    if len(shape) != x.ndim or any(n not in (None, m) for n, m in zip(shape, x.shape, strict=True)):
        raise ValueError(f"axfold.onnx: {declared.name!r} has shape {x.shape}; expected {shape}")


def _run(
    nodes: Sequence[onnx.NodeProto], given: dict[str, Tensor], outputs: Sequence[str]
) -> _Outputs:
    # Read-only views, so that an output which shares their memory is known, and is copied.
    values = {name: np.broadcast_to(x, x.shape) for name, x in given.items()}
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
    results = (np.require(values[name], requirements="W") for name in outputs)
    return namedtupledict("Outputs", outputs)(*results)


class _PreparedModel(BackendRep):
    def __init__(self, graph: onnx.GraphProto) -> None:
        self._graph = graph
        self._constants = {t.name: onnx.numpy_helper.to_array(t) for t in graph.initializer}
        self._constants |= {t.values.name: _glue.dense(t) for t in graph.sparse_initializer}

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
    """Whether the device and all of the model's operators and inputs are supported."""
    return supports_device(device) and not _unsupported(model.graph.node, model.graph.input)


def prepare(model: onnx.ModelProto, device: str = "CPU", **kwargs: Any) -> BackendRep:
    """Checks `model` once; the result has `run(inputs)`. Other operators are refused by name."""
    _check_support(_unsupported(model.graph.node, model.graph.input), device)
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
    _check_support(_unsupported([node], []), device)
    # Any, since onnx annotates each keyword argument as a dict.
    version: Any = onnx.defs.onnx_opset_version() if opset_version is None else opset_version
    Backend.run_node(node, inputs, opset_version=version)  # the base class only checks
    return _run([node], _named(inputs, [name for name in node.input if name], ()), node.output)
