"""Graphs as exporters write them."""

import io

import numpy as np
import onnx
import onnx.parser
import pytest
import torch
from numpy.testing import assert_array_equal
from onnx import helper
from onnx.numpy_helper import from_array

import axfold.onnx as backend

EXPORTS = {
    "sum": lambda x: x.sum(1),
    "sum as float64": lambda x: x.sum((0, 2), dtype=torch.float64),
    "sum of integers": lambda x: x.int().sum(1),
    "mean": lambda x: x.mean(-1, keepdim=True),
    "prod": lambda x: x.prod(1),
    "amax": lambda x: x.amax(),
    "min with its place": lambda x: x.min(1).indices,
    "argmax": lambda x: x.argmax(),
    "argmax with keepdim": lambda x: x.argmax(keepdim=True).sum(),
    "logsumexp": lambda x: x.logsumexp(1),
    "norm": lambda x: x.norm(),
    "norm 1": lambda x: x.norm(1, dim=1),
    "norm inf": lambda x: torch.linalg.vector_norm(x, torch.inf, dim=1),
    "permute": lambda x: x.permute(2, 0, 1),
    "permute nothing": lambda x: x.permute(0, 1, 2),
}


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("opset", [11, 18])
@pytest.mark.parametrize("name", EXPORTS)
def test_one_line_exports_from_pytorch(name, opset):
    module, file = torch.nn.Module(), io.BytesIO()
    module.forward = EXPORTS[name]
    x = 3 * torch.randn(2, 3, 4, generator=torch.Generator().manual_seed(0))
    torch.onnx.export(module, (x,), file, dynamo=False, opset_version=opset)
    model = onnx.load_from_string(file.getvalue())
    assert backend.is_compatible(model)
    torch.testing.assert_close(torch.from_numpy(backend.run_model(model, [x])[0]), module(x))


def parse(graph):
    return onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["" : 18]> graph {graph}')


def sparse(indices):
    return helper.make_sparse_tensor(
        from_array(np.float32([5, 7]), "w"), from_array(np.array(indices)), [2, 2]
    )


@pytest.mark.parametrize(
    ("form", "value", "expected"),
    [
        ("value", from_array(np.int8([[1]])), np.int8([[1]])),
        ("sparse_value", sparse([1, 2]), np.float32([[0, 5], [7, 0]])),
        ("value_float", 0.5, np.float32(0.5)),
        ("value_floats", [0.5], np.float32([0.5])),
        ("value_int", 3, np.int64(3)),
        ("value_ints", [3, 4], np.int64([3, 4])),
        ("value_string", "é", np.array("é", object)),
        ("value_strings", ["a", "b"], np.array(["a", "b"], object)),
    ],
)
def test_every_form_of_constant(form, value, expected):
    node = helper.make_node("Constant", [], ["y"], **{form: value})
    assert_array_equal(backend.run_node(node, []).y, expected, strict=True)


@pytest.mark.parametrize("indices", [[1, 2], [[0, 1], [1, 0]]])
def test_a_sparse_initializer(indices):
    model = parse("() => (float[1, 2] y) <int64[1] axes = {0}> { y = ReduceSum (w, axes) }")
    model.graph.sparse_initializer.append(sparse(indices))
    assert backend.run_model(model, []).y.tolist() == [[7, 5]]


def test_a_dimension_of_minus_one_is_free():
    model = parse("(float[1, 2] x) => (float y) { y = ReduceSum <keepdims = 0> (x) }")
    model.graph.input[0].type.tensor_type.shape.dim[0].dim_value = -1
    assert backend.run_model(model, [np.ones((5, 2), np.float32)]).y == 10
    with pytest.raises(ValueError, match=r"expected \(None, 2\)"):
        backend.run_model(model, [np.ones((5, 3), np.float32)])


def test_outputs_share_no_memory_with_inputs_or_initializers():
    prepared = backend.prepare(
        parse("""(int64[1] x) => (int64 y, int64[1] z, int64[1] w) <int64[1] w = {4}> {
            y = Squeeze (x)
            z = Identity (w)
        }""")
    )
    x = np.array([3])
    for output in prepared.run([x]):
        output[...] = 0
    assert [output.tolist() for output in prepared.run([x])] == [3, [4], [4]]


@pytest.mark.parametrize(
    ("graph", "words"),
    [
        ("(float x) => (string y) { y = Cast <to = 8> (x) }", "Cast to STRING"),
        ("(seq(float) x) => (seq(float) y) { y = Identity (x) }", "an input of sequence_type"),
    ],
)
def test_what_cannot_run_is_not_called_compatible(graph, words):
    assert not backend.is_compatible(parse(graph))
    with pytest.raises(NotImplementedError, match=words):
        backend.prepare(parse(graph))
