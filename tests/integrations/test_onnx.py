import warnings

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper
from onnx.backend.test import BackendTest
from onnx.backend.test.loader import load_model_tests

import axfold.onnx as backend

REDUCTIONS = ["L1", "L2", "LogSum", "LogSumExp", "Max", "Mean", "Min", "Prod", "Sum", "SumSquare"]
OPERATORS = {"ArgMax", "ArgMin", "Transpose", *(f"Reduce{name}" for name in REDUCTIONS)}
GLUE = {"Abs", "Cast", "Constant", "ConstantOfShape", "Identity", "Reshape", "Shape", "Squeeze"}
X = np.arange(1, 7, dtype=np.float32).reshape(2, 3)


def case_model(case):
    return case.model or onnx.load(f"{case.model_dir}/model.onnx")  # as older packages keep it


with warnings.catch_warnings(action="ignore"):  # from making other operators' cases
    CASES = [
        case
        for case in load_model_tests(kind="node")
        if [node.op_type in OPERATORS for node in case_model(case).graph.node] == [True]
        or backend.is_compatible(case_model(case))
    ]
    NodeTests = BackendTest(backend, __name__).test_cases["OnnxBackendNodeModelTest"]
NodeTests.__test__ = False


def test_the_package_has_its_cases():
    assert len(CASES) >= 129
    assert {case_model(case).graph.node[0].op_type for case in CASES} == OPERATORS | GLUE


@pytest.mark.parametrize("name", [f"{case.name}_cpu" for case in CASES])
def test_case_of_the_onnx_package(name):
    assert not getattr(getattr(NodeTests, name), "__unittest_skip__", False)
    NodeTests(name).debug()


def run(operator, *inputs, opset=None, **attributes):
    node = helper.make_node(operator, ["x", "axes"][: len(inputs)], ["y"], **attributes)
    return backend.run_node(node, inputs, opset_version=opset).y


def model_of(*nodes, initializers=()):
    x = helper.make_tensor_value_info("x", TensorProto.FLOAT, ["rows", 3])
    y = helper.make_tensor_value_info("y", TensorProto.FLOAT, [None])
    return helper.make_model(helper.make_graph(nodes, "graph", [x], [y], initializers))


@pytest.mark.parametrize("name", REDUCTIONS)
def test_axes_at_every_opset(name):
    operator = f"Reduce{name}"
    expected = np.array([run(operator, row, keepdims=0) for row in X]).reshape(2, 1)
    for opset in range(1, onnx.defs.onnx_opset_version() + 1):
        if len(onnx.defs.get_schema(operator, opset).inputs) == 1:
            actual = run(operator, X, opset=opset, axes=[1])
        else:
            actual = run(operator, X, np.array([1]), opset=opset)
        np.testing.assert_array_equal(actual, expected, strict=True)


@pytest.mark.parametrize(
    ("operator", "x", "attributes", "expected"),
    [
        ("ReduceSumSquare", [-3.0], {"noop_with_empty_axes": 1}, [9]),
        ("ReduceL2", [-3.0, 4], {"noop_with_empty_axes": 1}, [3, 4]),
        ("ReduceLogSum", [1.0, 0], {"noop_with_empty_axes": 1}, [0, -np.inf]),
        ("ReduceLogSum", np.full(2, 4e4, np.float16), {}, [np.log(8e4)]),
        ("ReduceMean", np.array([-1, -2], np.int32), {}, [-1]),
        ("ReduceMean", [2**60 + 1, 2**60 + 1], {}, [2**60 + 1]),
        ("ReduceMean", np.array([1, 2], np.uint32), {}, [1]),
        ("ReduceMax", np.zeros(0, np.int8), {}, [-128]),
        ("ReduceMin", np.zeros(0, bool), {}, [True]),
        ("ReduceSum", 2.0, {}, 2),
        ("Transpose", np.array([["a", "b"]], object), {}, [["a"], ["b"]]),
    ],
)
def test_corners(operator, x, attributes, expected):
    x = np.asarray(x)
    actual = run(operator, x, **attributes)
    np.testing.assert_array_equal(actual, np.array(expected, x.dtype), strict=True)


@pytest.fixture
def chain():
    return model_of(
        helper.make_node("Transpose", ["x"], ["turned"]),
        helper.make_node("ReduceSum", ["turned", "axes"], ["y"], keepdims=0),
        initializers=[onnx.numpy_helper.from_array(np.array([0]), "axes")],
    )


def test_a_prepared_graph_runs_many_times(chain):
    prepared = backend.prepare(chain)
    for inputs in [X], {"x": X}, X, [X.astype(">f4")]:
        assert prepared.run(inputs)["y"].tolist() == [6, 15]
    assert backend.run_model(chain, [X[:1]])[0].tolist() == [6]


@pytest.mark.parametrize(
    ("inputs", "error", "message"),
    [
        ([X, X], ValueError, "2 inputs are given"),
        ({"z": X}, ValueError, r"the inputs are \['z'\]; expected \['x'\]"),
        ([X.T], ValueError, r"'x' has shape \(3, 2\)"),
        ([np.ma.array(X)], TypeError, "masked array"),
        ([X.astype(float)], TypeError, "'x' has dtype float64; expected float32"),
    ],
)
def test_bad_inputs_are_named(chain, inputs, error, message):
    with pytest.raises(error, match=message):
        backend.run_model(chain, inputs)


def test_other_operators_and_devices_are_refused(chain):
    for operator, domain, name in ("Relu", "", "Relu"), ("ArgMax", "mine", "mine.ArgMax"):
        model = model_of(helper.make_node(operator, ["x"], ["y"], domain=domain))
        assert not backend.is_compatible(model)
        with pytest.raises(NotImplementedError, match=f"the graph uses {name};"):
            backend.prepare(model)
    with pytest.raises(ValueError, match="the device is 'CUDA'"):
        backend.prepare(chain, "CUDA")
    with pytest.raises(ValueError, match=r"perm is \[-1, 0\]"):
        run("Transpose", X, perm=[-1, 0])


def test_the_logarithm_of_a_total_that_overflows():
    node = onnx.helper.make_node("ReduceLogSum", ["x"], ["y"], keepdims=0)
    y = backend.run_node(node, [np.array([1e308, 1e308])]).y
    assert y == pytest.approx(np.log(1e308) + np.log(2), 1e-15)
