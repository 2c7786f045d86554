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


def test_21_a_created_net_keeps_nothing_between_runs():
    net = core.Net("again")
    net.UnsortedSegmentMeanGradient(["dy", "ids"], "dx")
    net.TopK("x", ["values", "indices"], k=1)
    workspace.FeedBlob("dy", f32([6]))
    workspace.FeedBlob("ids", i32([0, 0]))
    workspace.CreateNet(net, input_blobs=["x"])
    for x in (f32([1, 2]), f32([[1, 2], [4, 3]]), f32([[[5, 6]]])):
        workspace.FeedBlob("x", x)
        workspace.RunNet(net)
        assert workspace.FetchBlob("dx").tolist() == [3, 3]
        assert_array_equal(workspace.FetchBlob("values"), x.max(-1, keepdims=True), strict=True)


def test_22_segment_sums_do_not_stall(run):
    ones, zeros = np.ones(20_000_000, f32), np.zeros(20_000_000, i32)
    assert run("LengthsSum", ones, i32([len(ones)])) == 2e7
    assert run("UnsortedSegmentSum", ones, zeros) == 2e7
    assert run("SortedSegmentWeightedSum", ones, ones, zeros) == 2e7
    assert run("SparseLengthsSum", ones[:1], zeros, i32([len(ones)])) == 2e7
    assert run("ReduceTailSum", ones[None]) == run("DotProduct", ones[None], ones[None]) == 2e7


def test_22_nothing_overflows_on_the_way(run):
    assert run("LengthsMean", f32([3e38, 3e38]), i32([2])) == f32(3e38)
    for x in (f32([3e20, 4e20]), f32([2.4e38, 3.2e38]), f64([1.2e308, 1.6e308])):
        assert_allclose(run("Normalize", x), [0.6, 0.8], rtol=3e-7)
        assert_allclose(run("NormalizeL1", x), [3 / 7, 4 / 7], rtol=3e-7)
    assert_allclose(run("NormalizeL1", f32([3, 4]) * f32(1e-45)), [3 / 7, 4 / 7], rtol=3e-7)
    assert_allclose(run("SquaredL2Distance", f32([2e19]), f32([0])), 2e38, rtol=3e-7)
    y, _, std = run("LayerNorm", f32([[3e38, -3e38, -3e38]]), outputs=3)
    assert_allclose(y, [[2**0.5, -(0.5**0.5), -(0.5**0.5)]], rtol=1e-6)
    assert_allclose(std, 8**0.5 * 1e38, rtol=1e-6)


def test_23_differences_are_taken_first(run):
    a, b = f32([[10000.1, 10000.2]]), f32([[10000.2, 10000.4]])
    assert_allclose(run("SquaredL2Distance", a, b), ((f64(a) - b) ** 2).sum() / 2, rtol=3e-7)
    assert not run("LayerNorm", np.full((1, 37), 12345.67, f32), outputs=3)[0].any()

    x, dy = f32([[1e4, 1e4 + 0.001, 1e4 + 0.01]]), f32([[1, 0, 0]])
    std = np.sqrt(f64(x).var() + 1e-5)
    z = (x - f64(x).mean()) / std
    results = run("LayerNorm", x, outputs=3)
    assert_allclose(results[0], z, rtol=1e-6)
    dx = (dy - dy.mean() - z * (dy * z).mean()) / std
    assert_allclose(run("LayerNormGradient", dy, *results, x), dx, rtol=1e-5)


@pytest.mark.parametrize("place", range(3))
def test_24_segments_keep_nan_and_infinity(run, place):
    def around(value, others=1):
        return f32(np.where(np.arange(3) == place, value, others))

    ids, lengths, w = i32([0, 0, 0]), i32([3]), around(0)
    assert np.isnan(run("LengthsMax", around(nan), lengths))
    assert np.isnan(run("SortedSegmentRangeMax", around(nan), ids))
    assert run("SortedSegmentRangeMax", around(-inf, -inf), ids) == -inf
    for kind in ("LogSumExp", "LogMeanExp"):
        assert run(f"SortedSegmentRange{kind}", around(inf), ids) == inf
    assert np.isnan(run("LengthsWeightedSum", around(nan), w, lengths))
    assert np.isnan(run("UnsortedSegmentWeightedSum", around(nan), w, ids))
    assert np.isnan(run("SparseLengthsWeightedSum", around(nan), w, i32([0, 1, 2]), lengths))
    assert np.isnan(run("ReduceFrontWeightedSum", around(nan), w))
    assert np.isnan(run("DotProduct", around(nan)[None], w[None]))


def test_25_nan_ranks_first(run):
    values, indices = run("TopK", f32([1, nan, inf, 3]), outputs=2, k=2)
    assert_array_equal(values, [nan, inf])
    assert indices.tolist() == [1, 2]
    for by_magnitude in (0, 1):
        assert np.isnan(run("Quantile", f32([1, nan, 2]), quantile=0.0, abs=by_magnitude))
    scores = np.full((1, 3), nan, f32)
    assert [run("Accuracy", scores, i32([label])) for label in range(3)] == [1, 0, 0]


@pytest.mark.parametrize(
    ("op_type", "inputs", "message"),
    [
        ("LengthsSum", [f32([1]), i32([2, -1])], "entry 1 of blob 'in1' is -1"),
        ("SparseLengthsSum", [f32([1]), i32([]), i32([1])], "add up to 1; expected 0"),
        ("SparseLengthsSum", [np.array(1, f32), i32([0]), i32([1])], "at least 1 axis"),
        ("ReduceFrontWeightedSum", [f32([1, 2]), f32([1])], r"expected float32 \(2,\)"),
        ("SparseToDense", [i32([0]), f32([1]), f32([])], "entry 0 of blob 'in0' is 0"),
        ("Accuracy", [f32([[1, 2]]), i32([2])], r"is 2; expected a label in 0\.\.1"),
        ("UnsortedSegmentSumGradient", [f32([1]), i32([0, 1])], "entry 1 of blob 'in1' is 1"),
        ("TopKGradient", [f32([1]), i64([2]), f32([1, 2])], r"is 2; expected an index in -1\.\.1"),
        ("ReduceTailSum", [np.array(1, f32)], "at least 1 axis"),
    ],
)
def test_26_bad_input_is_an_error(run, op_type, inputs, message):
    with pytest.raises(RuntimeError, match=message):
        run(op_type, *inputs)


def test_26_a_scatter_checks_its_indices_whatever_its_weight():
    for name, value in {"x": f32([1]), "one": f32([1]), "i": i32([-1])}.items():
        workspace.FeedBlob(name, value)
    op = core.CreateOperator("ScatterWeightedSum", ["x", "one", "i", "one", "one"], "x")
    with pytest.raises(RuntimeError, match="entry 0 of blob 'i' is -1"):
        workspace.RunOperatorOnce(op)


def test_27_zeros_normalize_to_zeros(run):
    workspace.FeedBlob("out0", np.ones((2, 2), f32))
    assert run("NormalizeL1", f32([[0, 0], [1, 3]])).tolist() == [[0, 0], [0.25, 0.75]]


def test_28_empty_rows_give_the_usual_shape(run):
    x = np.zeros((2, 0), f32)
    assert run("Normalize", x).shape == run("NormalizeL1", x).shape == (2, 0)
    assert run("SparseLengthsSum", x, i32([1]), i32([0, 1, 0])).shape == (3, 0)
    assert run("DotProduct", x, x).tolist() == [0, 0]


@pytest.mark.parametrize("tol", [1e-3, 50.0])
def test_29_quantiles_are_exact(run, tol):
    assert run("Quantile", f32([1, 2, 3, 4, 100]), quantile=0.7, tol=tol) == 4
    x = f32([inf, 0, -inf, 0, 0])
    found = [run("Quantile", x, quantile=q, abs=0, tol=tol).item() for q in (0.0, 0.5, 1.0)]
    assert found == [-inf, 0, inf]


def test_30_inference_agrees_with_a_run():
    x, kinds = np.ones((4, 3), f32), TensorProto
    tops = [([2, 3], kinds.FLOAT), ([2, 3], kinds.INT64)]
    assert (
        inferred("TopK", [x], 2, k=2, axis=0) == inferred("TopK", [x, i64([2])], 2, axis=0) == tops
    )
    assert inferred("LayerNorm", [f64(x)], 3)[1:] == [([4, 1], kinds.DOUBLE)] * 2
    table = [x.astype(np.float16), i64([0]), i32([1, 0])]
    assert inferred("SparseLengthsSum", table) == [([2, 3], kinds.FLOAT)]
    assert inferred("L1Distance", [np.array(1, f32)] * 2) == [([1], kinds.FLOAT)]
