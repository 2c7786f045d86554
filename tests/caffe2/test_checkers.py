"""Other tests rest on the checkers, so each must fail on an operator that is wrong on purpose."""

import numpy as np
import pytest
from hypothesis import given, settings

import caffe2.python.hypothesis_test_util as hu
import caffe2.python.serialized_test.serialized_test_util as serial
from caffe2.python import core, test_util, workspace
from caffe2.python.core import CreateOperator
from caffe2.python.gradient_checker import GradientChecker, NetGradientChecker
from caffe2.python.hip_test_util import run_in_hip

X = np.float32([[1, 2, 3, 4], [5, 6, 7, 9]])
SUM = CreateOperator("ReduceBackSum", "x", "y")
MEAN = CreateOperator("ReduceBackMean", "x", "y")
seeded = settings(derandomize=True, max_examples=20, database=None, deadline=None)


@core.GradientRegistry.RegisterGradient("SumSqrElements")
def gradient_without_its_factor_of_two(op, g_output):
    dx = f"{op.input[0]}_grad"
    return CreateOperator("Mul", [op.input[0], g_output[0]], dx), [dx]


@pytest.fixture
def case():
    test = hu.HypothesisTestCase()
    test.setUp()
    workspace.FeedBlob("x", "untouched")
    yield test
    assert (workspace.Blobs(), workspace.FetchBlob("x")) == (["x"], b"untouched")
    assert len(test.ws.blobs) == 0


def row_sums(x):
    return [x.sum(1)]


def test_reference_check(case):
    [y] = case.assertReferenceChecks(hu.cpu_do, SUM, [X, "extra"], lambda x, _: row_sums(x))
    assert y.tolist() == [10, 27]
    with pytest.raises(AssertionError, match="'y' differs"):
        case.assertReferenceChecks(hu.cpu_do, MEAN, [X], row_sums)
    with pytest.raises(AssertionError, match="0 entries for 1 outputs"):
        case.assertReferenceChecks(hu.cpu_do, SUM, [X], lambda _: [])
    with pytest.raises(RuntimeError, match="expected a list"):
        case.assertReferenceChecks(hu.cpu_do, SUM, [X], np.sum)
    with pytest.raises(ValueError, match="0 values"):
        case.assertReferenceChecks(hu.cpu_do, SUM, [], row_sums)


def test_reference_check_of_inference(case):
    case.assertReferenceChecks(hu.cpu_do, SUM, [X], row_sums, ensure_outputs_are_inferred=True)
    scale = hu.cpu_do, CreateOperator("ComputeEqualizationScale", ["x", "w"], "s"), [X, X]
    case.assertReferenceChecks(*scale, lambda *_: [np.ones(4)])
    with pytest.raises(AssertionError, match=r"inferred as \(1, \[1, 4\]\)"):
        case.assertReferenceChecks(
            *scale, lambda *_: [np.ones(4)], ensure_outputs_are_inferred=True
        )


def test_reference_check_of_a_gradient(case):
    def check(op_type, grad_reference):
        op = CreateOperator(op_type, "x", "y")
        case.assertReferenceChecks(
            hu.cpu_do, op, [X], lambda x: [(x * x).sum()], None, 1e-4, "y", grad_reference
        )

    check("LpNorm", lambda dy, _, inputs: [2 * inputs[0] * dy])
    with pytest.raises(AssertionError, match="'x_grad' differs"):
        check("SumSqrElements", lambda dy, _, inputs: [2 * inputs[0] * dy])
    with pytest.raises(AssertionError, match="lacks one"):
        check("LpNorm", lambda *_: [None])


def test_gradient_check(case):
    case.assertGradientChecks(hu.cpu_do, SUM, [X], 0, [0], ensure_outputs_are_inferred=True)
    with pytest.raises(AssertionError, match="gives 'x' the gradient"):
        case.assertGradientChecks(
            hu.cpu_do, CreateOperator("SumSqrElements", "x", "y"), [X], 0, [0]
        )
    with pytest.raises(AssertionError, match="has shape"):
        case.assertGradientChecks(
            hu.cpu_do, SUM, [X], 0, [0], [CreateOperator("Copy", "y_grad", "x_grad")]
        )


def test_gradient_check_of_awkward_inputs(case):
    case.assertGradientChecks(hu.cpu_do, CreateOperator("Add", ["x", "w"], "x"), [X, X], 1, [0])
    case.assertGradientChecks(hu.cpu_do, SUM, [X[:0]], 0, [0])
    case.assertGradientChecks(hu.cpu_do, SUM, [np.int32(X)], 0, [0], stepsize=1.5)
    case.assertGradientChecks(hu.cpu_do, SUM, [np.int32(X * 0)], 0, [0])
    case.assertGradientChecks(hu.cpu_do, CreateOperator("Moments", "x", ["m", "v"]), [X], 0, [1])


def test_only_a_full_gradient_check_sees_the_middle(monkeypatch):
    wrong_in_the_middle = [
        CreateOperator("GivenTensorFill", "x", "mask", values=[1.0, 1.0, 1.0, 0.0] + [1.0] * 4),
        CreateOperator("Mul", ["y_grad", "mask"], "x_grad"),
    ]
    arguments = CreateOperator("Copy", "x", "y"), [X], 0, [0], wrong_in_the_middle
    assert GradientChecker(0.05, 0.005).CheckSimple(*arguments)[0]
    monkeypatch.setenv("CAFFE2_FULL_GRAD_CHECK", "1")
    assert not GradientChecker(0.05, 0.005).CheckSimple(*arguments)[0]


def test_net_gradient_check():
    net = core.Net("checked")
    right, wrong = net.LpNorm("x"), net.SumSqrElements("x")
    NetGradientChecker.Check(net, [right], {"x": np.float64(X)}, "x")
    with pytest.raises(AssertionError, match="gradient of 'x' is wrong"):
        NetGradientChecker.Check(net, [wrong], {"x": np.float64(X)}, "x")
    assert len(net.Proto().op) == 2


def test_device_check(case, monkeypatch):
    devices = [hu.cpu_do, core.DeviceOption(0, device_id=1)]
    case.assertDeviceChecks(devices, SUM, [X], [0])
    run = workspace.Workspace.run
    monkeypatch.setattr(
        workspace.Workspace,
        "run",
        lambda ws, op: run(ws, MEAN if op.device_option.device_id else op),
    )
    with pytest.raises(AssertionError, match="different results"):
        case.assertDeviceChecks(devices, SUM, [X], [0])


def test_checks_use_the_device_that_they_are_given(case):
    absent = core.DeviceOption(workspace.GpuDeviceType, 99)
    on_gpu = CreateOperator("ReduceBackSum", "x", "y", device_option=absent)
    case.assertGradientChecks(hu.cpu_do, on_gpu, [X], 0, [0])
    with pytest.raises(RuntimeError, match="was asked for"):
        case.assertReferenceChecks(absent, SUM, [X], row_sums, {"x": hu.cpu_do})


def test_check_that_an_operator_raises(case):
    scalar = [np.ones(())]
    case.assertRunOpRaises(hu.cpu_do, SUM, scalar, regexp="num_reduce_dim")
    with pytest.raises(AssertionError):
        case.assertRunOpRaises(hu.cpu_do, SUM, scalar, regexp="something else")
    with pytest.raises(AssertionError):
        case.assertRunOpRaises(hu.cpu_do, SUM, [X])


@seeded
@given(
    x=hu.tensor(2, 3, min_value=2, max_value=3),
    pair=hu.tensors(2, dtype=np.int64),
    vector=hu.tensor1d(3, 4, elements=hu.floats(min_value=0.1, max_value=0.2)),
    segments=hu.lengths_tensor(max_segments=3, allow_empty=True),
    **hu.gcs,
)
def test_strategies(x, pair, vector, segments, gc, dc):
    assert (x.dtype, x.ndim in (2, 3), set(x.shape) <= {2, 3}) == (np.float32, True, True)
    assert abs(x).max() <= 1
    assert pair[0].shape == pair[1].shape
    assert pair[0].min() >= 0
    assert len(vector) in (3, 4)
    assert segments[1].sum() == len(segments[0])
    assert len(segments[1]) <= 3
    assert gc in dc
    assert hu.runOpOnInput(gc, CreateOperator("Copy", "x", "y"), [x])[0].shape == x.shape


def test_serial_given_runs_one_seeded_example():
    seen = []

    class Case(serial.SerializedTestCase):
        @serial.given(x=hu.tensor())
        def test(self, x):
            with self.set_disable_serialized_check(True):
                seen.append(x.tolist())

    Case().test()
    Case().test()
    assert seen == [seen[0]] * 2


def test_rand_array():
    x = test_util.rand_array(30, 4)
    assert (x.dtype, x.shape, -0.5 <= x.min() < x.max() < 0.5) == (np.float32, (30, 4), True)


LOOKUP = CreateOperator("SparseLengthsSum", ["x", "indices", "lengths"], "y")
LOOKUP_INPUTS = [X, np.int64([1, 1]), np.int32([2])]


def test_reference_check_of_a_sparse_gradient(case):
    def check(gradient):
        case.assertReferenceChecks(
            hu.cpu_do,
            LOOKUP,
            LOOKUP_INPUTS,
            lambda x, *_: [2 * x[1:]],
            output_to_grad="y",
            grad_reference=lambda *_: [gradient, None, None],
        )

    values = 2 * X[[1, 1]]
    check((values, [1, 1]))
    with pytest.raises(AssertionError, match="'indices' differs"):
        check((values, [1, 0]))
    with pytest.raises(AssertionError, match="'x_grad_values' differs"):
        check((values / 2, [1, 1]))
    with pytest.raises(AssertionError, match=r"expected \(values, indices\)"):
        check(values)


def test_the_gradient_checker_makes_a_sparse_gradient_dense():
    close, gradient, _ = GradientChecker(0.05, 0.005).CheckSimple(
        LOOKUP, LOOKUP_INPUTS, 0, [0], ensure_outputs_are_inferred=True
    )
    assert close
    assert gradient.tolist() == [[0] * 4, (4 * X[1]).tolist()]


@seeded
@given(
    ordered=hu.segmented_tensor(allow_empty=True),
    unordered=hu.segmented_tensor(2, 2, np.float64, is_sorted=False, min_value=3),
    by_id=hu.sparse_segmented_tensor(allow_empty=True, min_value=0),
    by_length=hu.sparse_lengths_tensor(itype=np.int32, max_dim=2),
)
def test_segment_strategies_suit_their_operators(ordered, unordered, by_id, by_length):
    for prefix, inputs in {
        "SortedSegment": ordered,
        "UnsortedSegment": unordered,
        "SparseSortedSegment": by_id,
        "SparseLengths": by_length,
    }.items():
        op = CreateOperator(f"{prefix}Sum", list("abc"[: len(inputs)]), "y")
        assert hu.runOpOnInput(hu.cpu_do, op, inputs)[0].shape[1:] == inputs[0].shape[1:]
        assert inputs[-1].dtype == np.int32
    x, ids = unordered
    assert (x.dtype, x.ndim, min(x.shape) >= 3, ids.max() <= 2 * len(x)) == ("f8", 2, True, True)
    assert (by_id[0].size > 0, by_id[1].dtype, by_length[1].dtype) == (True, "i8", "i4")
    assert 1 <= len(by_length[1]) <= len(by_length[0])


def test_run_in_hip():
    assert run_in_hip(hu.hip_do, [])
    assert run_in_hip(hu.cpu_do, [hu.cpu_do, hu.hip_do])
    assert not run_in_hip(hu.cuda_do, [hu.cpu_do])
