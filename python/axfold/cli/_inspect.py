"""`axfold inspect`."""

import math
import os
import re
from argparse import Namespace
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from axfold._atomic import replacing
from axfold.cli._drawing import draw
from axfold.cli._files import check_blob_names, read_array, read_net, write_blobs
from axfold.cli._nets import (
    check_inputs,
    check_runnable,
    lacking_operators,
    needed_blobs,
    written_blobs,
)
from axfold.cli._text import printable
from caffe2.proto.caffe2_pb2 import NetDef, TensorProto
from caffe2.python import core
from caffe2.python.net_reading import TensorType, data_type_of, dtype_of, infer_types
from caffe2.python.workspace import Workspace

_MAX_RANK = 64


def _parse_type(name: str, text: str) -> TensorType:
    listed, _, dtype = text.partition(":")
    extents, dtype = [extent for extent in listed.split(",") if extent], dtype or "float32"
    if dtype not in np.sctypeDict or not all(re.fullmatch(r"\d{1,18}", e) for e in extents):
        raise ValueError(f"--shape {name}={text}: expected extents and a dtype, such as 2,3:int64")
    return data_type_of(np.dtype(dtype)), [int(extent) for extent in extents]


def _could_be_a_shape(tensor: TensorType) -> bool:
    data_type, shape = tensor
    return data_type in (TensorProto.INT32, TensorProto.INT64) and math.prod(shape) <= _MAX_RANK


def _starting_point(init: NetDef, options: Namespace) -> tuple[dict[str, TensorType], Workspace]:
    """The types that a net starts with. Only blobs that could hold a shape are given values."""
    values = Workspace()
    types, inferred = infer_types(init, {}, values)
    for op, (outputs, _) in zip(init.op, inferred, strict=True):
        if not op.input and outputs and all(map(_could_be_a_shape, outputs)):
            values.run(core.CreateOperator(op.type, [], op.output[:], arg=op.arg))
        else:
            for name in op.output:
                values.remove_blob(name)
    for name, path in options.input:
        array = read_array(path)
        types[name] = data_type_of(array.dtype), list(array.shape)
        values.remove_blob(name)
        if _could_be_a_shape(types[name]):
            values.feed_blob(name, array)
    types = {name: tensor for name, tensor in types.items() if not values.has_blob(name)}
    return types | {name: _parse_type(name, text) for name, text in options.shape}, values


def _describe(tensor: TensorType | None) -> str:
    if tensor is None:
        return "?"
    data_type, shape = tensor
    return f"{'string' if data_type == TensorProto.STRING else dtype_of(data_type)} {tuple(shape)}"


def _report(
    net: NetDef, inputs: dict[str, str], outputs: Sequence[list[str]], problems: Sequence[str]
) -> Iterator[str]:
    yield f"net {net.name}: {len(net.op)} operator{'s' if len(net.op) > 1 else ''}"
    for name, description in inputs.items():
        yield f"input {name}: {description}"
    for index, op in enumerate(net.op):
        results = ", ".join(f"{n}: {d}" for n, d in zip(op.output, outputs[index], strict=True))
        problem = f"  [{problems[index]}]" if problems[index] else ""
        yield f"{index:5}  {op.type}({', '.join(op.input)}) -> {results}{problem}"
    for name in net.external_output:
        yield f"output {name}"


def _save_weights(init: NetDef, path: Path) -> None:
    check_runnable(init)
    check_blob_names(written_blobs(init))
    with replacing(path) as file:
        weights = Workspace()
        weights.run(init)
        write_blobs(file, weights, written_blobs(init))


def inspect(options: Namespace) -> None:
    paths = [os.path.realpath(path) for path in (options.graph, options.weights) if path]
    if len(set(paths)) < len(paths):
        raise ValueError(f"--graph and --weights are both {options.graph}; expected two files")
    net = read_net(options.net)
    init = read_net(options.init) if options.init else NetDef()
    check_inputs(net, [name for name, _ in [*options.input, *options.shape]])
    types, values = _starting_point(init, options)
    start, _ = infer_types(NetDef(), types, values)
    _, inferred = infer_types(net, types, values)
    inputs = {name: _describe(start.get(name)) for name in needed_blobs(net)}
    outputs = [
        [_describe(tensor) for tensor in tensors] or [_describe(None)] * len(op.output)
        for op, (tensors, _) in zip(net.op, inferred, strict=True)
    ]

    with ExitStack() as files:
        if options.graph:
            graph = files.enter_context(replacing(options.graph))
            graph.write(draw(net, inputs, outputs).encode())
            graph.flush()  # if it fails, it does so before the weights are replaced
        if options.weights:
            _save_weights(init if options.init else net, options.weights)

    for line in _report(net, inputs, outputs, [problem for _, problem in inferred]):
        print(printable(line))
    print(printable(f"operators that axfold lacks: {lacking_operators(init, net) or 'none'}"))
