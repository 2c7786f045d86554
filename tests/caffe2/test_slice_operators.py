"""The operators that normalize, rank, compare or move slices, against NumPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import axfold
from caffe2.python import core, workspace
from caffe2.python.gradient_checker import NetGradientChecker

f32 = np.float32
AFFINE = {"elementwise_affine": 1, "epsilon": 0.25}


def softmax(x):
    return np.exp(x) / np.exp(x).sum((1, 2), keepdims=True)


def layer_norm(x, gamma, beta):
    centred = x - x.mean((1, 2), keepdims=True)
    return centred / np.sqrt(x.var((1, 2), keepdims=True) + 0.25) * gamma + beta


# The arguments, the axes of X that each input has, and the reference.
ALL, ROW, FIRST = slice(None), slice(1, None), slice(1)
OPERATORS = {
    "Softmax": ({}, [ALL], softmax),
    "LayerNorm": (AFFINE, [ALL, ROW, ROW], layer_norm),
    "Normalize": ({"axis": 1}, [ALL], lambda x: x / np.linalg.norm(x, axis=1, keepdims=True)),
    "NormalizeL1": ({}, [ALL], lambda x: x / abs(x).sum(2, keepdims=True)),
    "SquaredL2Distance": ({}, [ALL, ALL], lambda a, b: ((a - b) ** 2).sum((1, 2)) / 2),
    "L1Distance": ({}, [ALL, ALL], lambda a, b: abs(a - b).sum((1, 2))),
    "DotProduct": ({}, [ALL, ALL], lambda a, b: (a * b).sum((1, 2))),
    "ReduceFrontWeightedSum": ({}, [ALL, FIRST], lambda x, w: np.tensordot(w, x, 1)),
    "TopK": ({"k": 2, "axis": 1}, [ALL], lambda x: -np.sort(-x, 1)[:, :2]),
}


def net_and_inputs(op_type, shape, dtype):
    """The operator, whose result is `y`, and then a loss that weighs each element differently."""
    arguments, axes, reference = OPERATORS[op_type]
    rng = np.random.default_rng(0)
    inputs = {f"in{i}": rng.normal(size=shape[part]).astype(dtype) for i, part in enumerate(axes)}
    expected = reference(*(value.astype(float) for value in inputs.values()))
    net = core.Net("slices")
    outputs = ["y", "second", "third"][: {"LayerNorm": 3, "TopK": 2}.get(op_type, 1)]
    getattr(net, op_type)(list(inputs), outputs, **arguments)
    net.Mul(["y", "dy"], "loss")
    return net, inputs | {"dy": rng.normal(size=expected.shape).astype(dtype)}, expected


def results_of(net, inputs):
    for name, value in inputs.items():
        workspace.FeedBlob(name, value)
    workspace.RunNetOnce(net)
    return {name: workspace.FetchBlob(name) for name in workspace.Blobs()}


@pytest.mark.parametrize("op_type", OPERATORS)
@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("shape", [(1500, 7, 19), (2, 300, 101)])
def test_values_across_blocks(op_type, dtype, shape):
    net, inputs, expected = net_and_inputs(op_type, shape, dtype)
    tolerance = 30 * np.finfo(dtype).eps * abs(expected).max()
    y = results_of(net, inputs)["y"]
    assert_allclose(y, expected.astype(dtype), rtol=0, atol=tolerance, strict=True)


DIFFERENTIABLE = [op_type for op_type in OPERATORS if op_type != "NormalizeL1"]


@pytest.mark.parametrize("op_type", DIFFERENTIABLE)
def test_gradients(op_type):
    net, inputs, _ = net_and_inputs(op_type, (2, 3, 2), "float64")
    for name in list(inputs)[: 1 if op_type == "ReduceFrontWeightedSum" else -1]:
        NetGradientChecker.Check(net, ["loss"], inputs, name, step_size=1e-6, threshold=1e-7)


@pytest.mark.parametrize("op_type", DIFFERENTIABLE)
def test_a_row_has_the_same_bits_in_any_block_and_on_any_threads(op_type, set_threads):
    net, inputs, _ = net_and_inputs(op_type, (3000, 7, 19), "float32")
    net.AddGradientOperators(["loss"])
    set_threads(1)
    alone = results_of(net, inputs)
    set_threads(3)
    assert axfold.get_num_threads() == 3
    for name, value in results_of(net, inputs).items():
        assert value.tobytes() == alone[name].tobytes(), name
    last_row = {name: each[-1:] if len(each) == 3000 else each for name, each in inputs.items()}
    assert_array_equal(results_of(net, last_row)["in0_grad"], alone["in0_grad"][-1:])


def test_softmax_of_infinities(run):
    inf, nan = np.inf, np.nan
    y = run("Softmax", f32([[0, 0], [-inf, 3], [-inf, -inf], [1, inf]]))
    assert_array_equal(y, [[0.5, 0.5], [0, 1], [nan, nan], [nan, nan]])


def test_softmax_and_scale_are_differentiated_in_place():
    net = core.Net("in_place")
    net.Copy("x", "h").Scale([], "h", scale=3.0).Softmax([], "h").Mul(["dy"], "loss")
    inputs = {"x": np.array([[0.1, 0.7, 0.2]]), "dy": np.array([[1.0, 5, 2]])}
    NetGradientChecker.Check(net, ["loss"], inputs, "x", threshold=1e-6)


def test_quantile_takes_the_rank_that_float32_gives(run):
    x = np.random.default_rng(0).permutation(1000) + 1.0
    for quantile in np.linspace(0, 1, 101):
        rank = max(1, np.ceil(f32(1000) * f32(quantile)))
        assert run("Quantile", x[:300], -x[300:], quantile=quantile) == rank
        assert run("Quantile", -x, quantile=quantile, abs=0) == rank - 1001


@pytest.mark.parametrize(
    "x", [np.arange(8, dtype="u2"), np.array(list("abcdefgh"), "S").astype("O")]
)
def test_rows_of_any_dtype_are_gathered_and_joined(run, x):
    x, indices = x.reshape(4, 2), np.int32([[3, -4], [-1, 1]])
    assert_array_equal(run("Gather", x, indices), x[indices], strict=True)
    joined, counts = run("Concat", x[:1], x[:0], x[1:], outputs=2, axis=0)
    assert_array_equal(joined, x, strict=True)
    assert (counts.tolist(), run("Shape", x).tolist()) == ([1, 0, 3], [4, 2])


def test_a_gather_of_many_rows(run):
    rng = np.random.default_rng(0)
    x, indices = rng.random((100, 33)), rng.integers(-100, 100, 9000)
    assert_array_equal(run("Gather", x, indices), x[indices])


@pytest.mark.parametrize(
    ("op_type", "inputs", "outputs", "arguments"),
    [
        ("Shape", 1, 1, {"axes": [0]}),
        ("Gather", 2, 1, {"axis": 1}),
        ("Gather", 2, 1, {"match_outer": 1}),
        ("Gather", 2, 1, {"wrap_indices": 0}),
        ("Concat", 2, 2, {}),
        ("Concat", 2, 2, {"axis": 1}),
        ("Concat", 2, 2, {"axis": 0, "add_axis": 1}),
    ],
)
def test_other_forms_are_refused(run, op_type, inputs, outputs, arguments):
    with pytest.raises(RuntimeError, match="asks for a form that axfold lacks"):
        run(op_type, *[np.zeros((2, 2), np.int32)] * inputs, outputs=outputs, **arguments)
