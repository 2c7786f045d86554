"""Operators against NumPy, at sizes and in forms that the recorded cases do not reach."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from caffe2.python import core, workspace

DTYPES = ["float32", "float64", "int32", "int64"]


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize("dtype", DTYPES)
def test_broadcasting_and_its_gradient(run, rng, dtype):
    for _ in range(40):
        shape = rng.choice([1, 2, 3, 300], rng.integers(4), replace=False)
        shapes = [np.where(rng.random(shape.size) < 0.4, 1, shape)[rng.integers(2) :] for _ in "ab"]
        a, b = (rng.integers(1, 9, tuple(each)).astype(dtype) for each in shapes)
        for op_type, function in {"Add": np.add, "Sub": np.subtract, "Mul": np.multiply}.items():
            assert_array_equal(run(op_type, a, b), function(a, b), strict=True)
        assert_array_equal(run("Div", a, b), (a / b).astype(dtype))

        dc = rng.integers(1, 9, (a * b).shape).astype(dtype)
        da, _ = run("MulGradient", dc, a, b, outputs=2)
        sources = np.broadcast_to(np.arange(a.size).reshape(a.shape), dc.shape)
        assert_array_equal(da, np.bincount(sources.ravel(), (dc * b).ravel()).reshape(a.shape))


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("side", ["Front", "Back"])
@pytest.mark.parametrize("kind", ["Sum", "Mean", "Max"])
def test_lengths_and_their_gradient(run, rng, kind, side, dtype):
    rows, lengths = rng.integers(-9, 9, (300, 37)).astype(dtype), rng.integers(1, 38, 300)
    lengths[100:150] = 5
    used = np.arange(37) < lengths[:, None]
    if rows.dtype.kind == "f":
        rows[~used] = np.nan
    turn = np.transpose if side == "Front" else np.asarray
    y = run(f"Reduce{side}{kind}", turn(rows), lengths)
    expected = [getattr(row[:n], kind.lower())() for row, n in zip(rows, lengths, strict=True)]
    assert_allclose(y, np.array(expected).astype(dtype), rtol=1e-6)

    dy = rng.integers(-99, 99, 300).astype(dtype)
    dx = run(f"Reduce{side}{kind}Gradient", dy, turn(rows), *[y][: kind == "Max"], lengths)
    shares = (dy / lengths).astype(dtype) if kind == "Mean" else dy
    receives = used & (rows == y[:, None]) if kind == "Max" else used
    assert_allclose(turn(dx), receives * shares[:, None], rtol=1e-6)


def test_strings_pass_through_the_copies(run):
    words = np.array([[b"a\0", b"\xff"]], object)
    assert_array_equal(run("Copy", words), words)
    assert run("Reshape", words, outputs=2, shape=[-1])[0].tolist() == [b"a\0", b"\xff"]
    assert run("Cast", np.float32([2.5]), to="string").tolist() == [b"2.500000"]
    assert run("ConstantFill", shape=[2], value="s", dtype=4).tolist() == [b"s", b"s"]


def test_unknown_arguments_and_engines_are_ignored(run):
    net = core.Net("nested").Proto()
    assert run("ReduceSum", np.ones(3), axis=7, body=net, engine="CUDNN").tolist() == [3]


@pytest.mark.parametrize(
    ("op_type", "inputs", "arguments", "message"),
    [
        ("Conv", ["x"], {}, "no operator of type 'Conv'"),
        ("ReduceSum", ["x", "x"], {}, "the schema's inputs"),
        ("ReduceSum", ["absent"], {}, "blob 'absent' does not exist"),
        ("ReduceSum", ["text"], {}, "blob 'text' holds a string"),
        ("ReduceSum", ["x"], {"axes": [2]}, r"axis 2 is out of range .* expected -2\.\.1"),
        ("ReduceSum", ["x"], {"keepdims": 2**40}, "expected an int32"),
        ("ReduceSum", ["x"], {"device_option": core.DeviceOption(1, 99)}, "was asked for"),
        ("ReduceSum", ["x"], {"device_option": core.DeviceOption(6)}, "device type 6"),
        ("Transpose", ["x"], {"axes": [1, 1]}, r"\(1, 1\)"),
        ("Cast", ["x"], {"to": b"\xff"}, "expected one of FLOAT"),
        ("ConstantFill", [], {"shape": [2**40, 2**40]}, "too large"),
        ("ConstantFill", [], {"shape": [2**55]}, "not enough memory for blob 'y'"),
        ("ConstantFill", [], {"shape": [1] * 65}, "at most 64"),
    ],
)
def test_bad_operators_are_named_and_change_nothing(op_type, inputs, arguments, message):
    for name, value in {"x": np.ones((2, 3)), "y": np.arange(2), "text": "words"}.items():
        workspace.FeedBlob(name, value)
    with pytest.raises(RuntimeError, match=rf"^operator {op_type}\(.*\) -> y: .*{message}"):
        workspace.RunOperatorOnce(core.CreateOperator(op_type, inputs, "y", **arguments))
    assert workspace.Blobs() == ["text", "x", "y"]
    assert workspace.FetchBlob("y").tolist() == [0, 1]
