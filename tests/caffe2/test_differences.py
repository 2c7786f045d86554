"""Where axfold differs from Caffe2 on purpose. The numbers are those of docs/runtime.md."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import caffe2.python.hypothesis_test_util as hu
from caffe2.proto.caffe2_pb2 import TensorProto
from caffe2.python import core, utils, workspace

f32, f64, i32, i64 = np.float32, np.float64, np.int32, np.int64
nan, inf = np.nan, np.inf


def inferred(op_type, inputs, outputs=1, **arguments):
    net = core.Net("inferred")
    for index, value in enumerate(inputs):
        workspace.FeedBlob(f"x{index}", value)
    names = [f"y{index}" for index in range(outputs)]
    getattr(net, op_type)([f"x{index}" for index in range(len(inputs))], names, **arguments)
    shapes, types = workspace.InferShapesAndTypes([net])
    return [(shapes[name], types[name]) for name in names if name in shapes]


@pytest.mark.parametrize("place", range(3))
def test_1_nan_wins_from_any_position(run, place):
    x = np.ones((3, 3, 3), f32)
    x[place, place, place] = nan
    for op_type in ("ReduceMax", "ReduceMin"):
        assert_array_equal(run(op_type, x, axes=[1], keepdims=0), x.max(1))
    for op_type in ("ArgMax", "ArgMin"):
        assert_array_equal(run(op_type, x, axis=1, keepdims=0), x.argmax(1))
    axes = {"ReduceFrontMax": 0, "ColwiseMax": 1, "RowwiseMax": 2, "ReduceBackMax": 2}
    for op_type, axis in axes.items():
        assert_array_equal(run(op_type, x), x.max(axis))
    row = x[place, place]
    assert_array_equal(run("ReduceMaxGradient", f32([1]), row, f32([nan])), [0, 0, 0])


def test_2_long_sums_do_not_drift(run):
    ones = np.ones(20_000_000, f32)
    assert run("ReduceFrontSum", ones) == run("ReduceBackSum", ones) == 2e7
    assert run("ReduceBackMean", ones) == 1
    tenths = np.full((1_000_000, 2), 0.1, f32)
    for op_type, expected in {"ReduceSum": 1e5, "ReduceL1": 1e5, "ReduceMean": 0.1}.items():
        assert_allclose(run(op_type, tenths, axes=[0]), expected, rtol=3e-7)
    assert_allclose(run("SumElements", tenths), 2e5, rtol=3e-7)


@pytest.mark.parametrize("dtype", [f32, i32])
@pytest.mark.parametrize("side", ["Front", "Back"])
@pytest.mark.parametrize("kind", ["Sum", "Mean", "Max"])
def test_3_lengths_are_checked(run, kind, side, dtype):
    op_type, x, lengths = f"Reduce{side}{kind}", np.full((2, 2), 4, dtype), i32([0, 1])
    y = run(op_type, x, lengths)
    assert_array_equal(y, [0, 4])
    dx = run(f"{op_type}Gradient", dtype([2, 2]), x, *[y][: kind == "Max"], lengths)
    assert_array_equal(dx if side == "Back" else dx.T, [[0, 0], [2, 0]])
    for bad in (-1, 3):
        with pytest.raises(RuntimeError, match=rf"is {bad}; expected a length in 0\.\.2"):
            run(op_type, x, i32([1, bad]))


@pytest.mark.parametrize("axes", [(1,), (0, 2)])
def test_4_variance_survives_an_offset(run, axes):
    x = f32(1e4 + np.random.default_rng(0).normal(0, 0.22, (7, 50, 9)))
    _, variance = run("Moments", x, outputs=2, axes=axes, keepdims=0)
    assert_allclose(variance, f64(x).var(axes), rtol=1e-6)


def test_4_so_does_its_gradient(run):
    x = f32([2**24, 2**24 + 2])  # the mean is no float32
    mean, _ = run("Moments", x, outputs=2)
    assert run("MomentsGradient", f32([1]), f32([1]), x, mean).tolist() == [-0.5, 1.5]


def test_5_extremes_of_infinities(run):
    assert (run("ReduceMax", np.full((2, 3, 2), -inf, f32), axes=[1]) == -inf).all()
    assert (run("ReduceMin", np.full((2, 3, 2), inf, f32), axes=[1]) == inf).all()


def test_6_repeated_axes_count_once(run):
    x = np.ones((2, 3), f32)
    assert run("ReduceSum", x, axes=[0, 0, 1], keepdims=0).tolist() == 6
    assert [y.tolist() for y in run("Moments", x, outputs=2, axes=[0, 0, 1], keepdims=0)] == [1, 0]


def test_7_a_created_net_resolves_its_defaults_on_every_run():
    net = core.Net("ranks")
    outputs = [net.ReduceSum("x"), net.Moments("x", 2)[0], net.ArgMax("x"), net.Transpose("x")]
    workspace.CreateNet(net, input_blobs=["x"])
    for shape in [(6,), (2, 3, 4), (3, 2)]:
        x = np.arange(np.prod(shape), dtype=f32).reshape(shape)
        workspace.FeedBlob("x", x)
        workspace.RunNet(net)
        expected = x.sum(keepdims=True), x.mean(keepdims=True), x.argmax(-1, keepdims=True), x.T
        for output, value in zip(outputs, expected, strict=True):
            assert_array_equal(workspace.FetchBlob(output), value, strict=True)


@pytest.mark.parametrize("axes", [1, [1.0]])
def test_8_axes_of_the_wrong_kind(run, axes):
    with pytest.raises(RuntimeError, match=r"'axes' is .*; expected a list of integers"):
        run("ReduceSum", np.ones((2, 3), f32), axes=axes)


def test_9_no_overflow_on_the_way(run):
    for scale in (1e20, 1e-25):
        for axis in range(3):
            x = np.moveaxis(np.broadcast_to(f32([3 * scale, 4 * scale]), (2, 2, 2)), -1, axis)
            assert_allclose(run("ReduceL2", x, axes=[axis]), 5 * scale, rtol=1e-6)
    assert run("ReduceMean", f32([3e38, 3e38])) == f32(3e38)
    for dtype in (i32, i64):
        for extreme in (np.iinfo(dtype).max, np.iinfo(dtype).min):
            assert run("ReduceFrontMean", dtype([extreme, extreme])) == extreme
    assert_allclose(run("SumSqrElements", np.full(100, 1e19, f32), average=1), 1e38, rtol=1e-6)
    assert_allclose(run("LpNorm", f32([3e38, 3e38]), p=1, average=1), 3e38, rtol=1e-6)
    assert run("LpNorm", f64([1e308, -1e308]), p=1, average=1) == 1e308
    assert run("SumSqrElements", np.full(64, 2.0**511), average=1) == 2.0**1022
    huge = np.full(4, 3e38, f32)
    assert run("ReduceL2Gradient", f32([1]), huge, run("ReduceL2", huge)).tolist() == [0.5] * 4


def test_10_an_average_of_doubles_is_a_double(run):
    assert_allclose(run("SumSqrElements", f64([1, 1, 0.1]), average=1), 2.01 / 3, rtol=1e-15)


@pytest.mark.parametrize("op_type", ["RowwiseMax", "ColwiseMax", "ArgMax", "ArgMin"])
def test_11_an_empty_axis_has_no_extreme(run, op_type):
    with pytest.raises(RuntimeError, match="element"):
        run(op_type, np.ones((2, 0, 0), f32))


def test_12_gradients_check_their_inputs(run):
    x = np.ones((2, 3), f32)
    with pytest.raises(RuntimeError, match=r"'in0' is float32 \(2,\); expected float32 \(3,\)"):
        run("ReduceFrontSumGradient", f32([1, 1]), x)
    assert run("ReduceFrontSumGradient", f32([1, 2, 3]), i64([2, 3])).shape == (2, 3)
    assert_array_equal(run("ReduceFrontSumGradient", np.array(7), i64([2, 3])), [7, 7])


def test_13_expand_takes_zero_as_an_extent(run):
    assert run("Expand", f32([[1, 2]]), i64([0, 2])).shape == (0, 2)
    assert run("Expand", np.ones((0, 1), f32), i64([1, 3])).shape == (0, 3)
    with pytest.raises(RuntimeError, match="expected extents, or -1"):
        run("Expand", f32([1]), i64([-2]))


def test_14_reshape(run):
    with pytest.raises(RuntimeError, match="cannot reshape"):
        run("Reshape", np.ones((0, 3), f32), outputs=2, shape=[2, 3])
    with pytest.raises(RuntimeError, match="cannot reshape"):
        run("Reshape", np.ones(6, f32), outputs=2, shape=[-2, -3])
    assert run("Reshape", f32([5]), i64([]), outputs=2)[0].tolist() == 5


def test_15_integers_never_end_the_process(run):
    with pytest.raises(RuntimeError, match="division by zero"):
        run("Div", i32([1]), i32([0]))
    assert run("Div", i32([-(2**31)]), i32([-1])) == -(2**31)
    with pytest.raises(RuntimeError, match="'to' is 3; expected one of FLOAT"):
        run("Cast", f32([1]), to=core.DataType.BYTE)
    assert_array_equal(run("Cast", f32([nan, inf, 3e10]), to="int64"), [0, 2**63 - 1, 30000001024])


def test_16_a_zero_weight_keeps_nan(run):
    assert np.isnan(run("WeightedSum", f32([nan]), f32([0]), f32([1]), f32([1])))


def test_17_inference_agrees_with_a_run():
    x, (FLOAT, INT32, INT64) = np.ones((2, 3), f32), (1, 2, 10)
    assert inferred("ReduceSum", [x]) == inferred("ReduceMean", [x]) == [([1, 1], FLOAT)]
    assert inferred("ReduceSum", [x], axes=[-1, 1], keepdims=0) == [([2], FLOAT)]
    assert inferred("ConstantFill", [x], value=1, extra_shape=[4]) == [([2, 3, 4], INT64)]
    assert inferred("GivenTensorIntFill", [], values=[1], dtype=FLOAT) == [([], INT32)]
    assert inferred("Reshape", [x, i32([6])], 2) == [([6], FLOAT), ([2], INT32)]
    assert inferred("Reshape", [x[:0]], 2, shape=[0, -1])[0] == ([0, 0], FLOAT)


def test_18_inference_leaves_out_invalid_operators():
    x = np.ones((2, 3), f32)
    assert inferred("ArgMax", [x], axis=-3) == []
    assert inferred("ReduceFrontSum", [x], num_reduce_dim=3) == []
    assert inferred("Transpose", [x], axes=[0, 0]) == []
    assert inferred("ColwiseMax", [x]) == []
    assert inferred("Add", [x, f32([1, 2])], broadcast=1) == []


def test_19_a_float64_loss():
    net = core.Net("doubles")
    gradients = net.AddGradientOperators([net.ReduceSum(net.Mul(["x", "x"]))])
    workspace.FeedBlob("x", f64([0.1, 3]))
    workspace.RunNetOnce(net)
    assert_array_equal(workspace.FetchBlob(gradients["x"]), f64([0.2, 6]), strict=True)


def test_20_python_conversions(run):
    assert_array_equal(run("Copy", np.array([1.5, 2], ">f4")), f32([1.5, 2]), strict=True)
    assert run("ReduceSum", f32([1, 2]), keepdims=np.int64(0)).shape == ()
    assert run("ConstantFill", value=f32(1.5)) == 1.5
    tensor = TensorProto(dims=[1], data_type=TensorProto.INT32, int32_data=[1])
    assert utils.Caffe2TensorToNumpyArray(tensor).dtype == i32
    op = core.CreateOperator("Transpose", "x", "y")
    assert core.GradientRegistry.GetGradientForOp(op, ["dy"])[0][0].input == ["dy"]


def test_20_a_net_that_is_allowed_to_fail():
    net = core.Net("failing")
    net.Copy("unfilled", "y")
    workspace.CreateNet(net, input_blobs=["unfilled"])
    assert workspace.RunNet(net, allow_fail=True) is False


@pytest.mark.parametrize("guard", [workspace.WorkspaceGuard, hu.temp_workspace])
def test_20_guards_switch_back_after_an_exception(guard):
    with pytest.raises(KeyError), guard("inner"):
        raise KeyError
    assert workspace.CurrentWorkspace() == "default"
