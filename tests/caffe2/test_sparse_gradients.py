"""Sparse gradients: how a backward pass names and joins them, and training with them."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from caffe2.python import core, workspace
from caffe2.python.core import BlobReference, CreateOperator, GradientRegistry, GradientSlice
from caffe2.python.gradient_checker import NetGradientChecker

f32 = np.float32


@GradientRegistry.RegisterGradient("Hashed")
def gradient_that_writes_its_indices(op, g_output):
    made = GradientSlice(f"{op.input[0]}_grad_indices", f"{op.input[0]}_grad_values")
    operators = [
        CreateOperator("Hash", g_output, made.indices),
        CreateOperator("Spread", [made.indices], made.values),
    ]
    return operators, [made]


def backward(operators, ys):
    made, gradients = GradientRegistry.GetBackwardPass([CreateOperator(*o) for o in operators], ys)
    return [f"{op.type} {' '.join(op.input)} > {' '.join(op.output)}" for op in made], gradients


def test_one_contribution_keeps_its_names():
    op = CreateOperator("SparseLengthsSum", ["x", "i", "n"], "y")
    _, g_input = GradientRegistry.GetGradientForOp(op, ["dy"])
    assert g_input == [GradientSlice("i", "x_grad_values"), None, None]
    assert [type(name) for name in g_input[0]] == [str, str]
    _, gradients = GradientRegistry.GetBackwardPass([op], {"y": "dy"})
    assert gradients["x"] == g_input[0]
    assert [type(name) for name in gradients["x"]] == [BlobReference, BlobReference]


def three_lookups():
    net = core.Net("lookups")
    parts = [
        net.SparseLengthsSum(["x", "i", "n"], "a"),
        net.Gather(["x", "j"], "b"),
        net.SparseLengthsMean(["x", "k", "n"], "c"),
    ]
    net.DotProduct([net.Mul(parts[:2], "ab"), "c"], "y")
    return net


def test_several_contributions_are_joined_in_the_order_of_their_making():
    made, gradients = GradientRegistry.GetBackwardPass(three_lookups().Proto().op, {"y": "dy"})
    first, second = "_x_grad_values_autosplit_0", "_x_grad_values_autosplit_1"
    assert [(op.type, op.input, op.output) for op in made[2:]] == [
        ("SparseLengthsIndicesInGradientMeanGradient", ["c_grad", "n", "k"], [first]),
        ("SparseLengthsIndicesInGradientSumGradient", ["a_grad", "n", "i"], [second]),
        ("Concat", ["k", "j", "i"], ["x_grad_indices_concat", "x_grad_indices_concat_split"]),
        ("Concat", [first, "b_grad", second], [(v := "x_grad_values_concat"), f"{v}_split"]),
    ]
    for op in made[-2:]:
        assert [(argument.name, argument.i) for argument in op.arg] == [("axis", 0)]
        assert op.device_option.extra_info == ["is_auto_gen_sum_ops:1"]
    assert gradients["x"] == GradientSlice("x_grad_indices_concat", "x_grad_values_concat")


def test_a_joined_gradient_is_right():
    indices = {"i": [0, 3, 3], "j": [3, 1], "k": [2, 0, 3], "n": [1, 2]}
    values = {name: np.int32(each) for name, each in indices.items()}
    values["x"] = np.random.default_rng(0).normal(size=(5, 3))
    NetGradientChecker.Check(three_lookups(), ["y"], values, "x", threshold=1e-6)


def test_a_registered_maker_may_write_indices_too():
    made, _ = backward([("Hashed", "x", "a"), ("Hashed", "x", "b")], {"a": "da", "b": "db"})
    indices, values = "_x_grad_indices_autosplit_", "_x_grad_values_autosplit_"
    assert made[:4] == [
        f"Hash db > {indices}0",
        f"Spread {indices}0 > {values}0",
        f"Hash da > {indices}1",
        f"Spread {indices}1 > {values}1",
    ]
    assert made[4].startswith(f"Concat {indices}0 {indices}1 >")


def test_what_a_sparse_gradient_may_not_meet():
    gather = ("Gather", ["x", "i"], "y")
    with pytest.raises(RuntimeError, match=r"blob 'x' gets the sparse gradient .* and the dense"):
        backward([gather, ("Copy", "x", "z")], ["y", "z"])
    with pytest.raises(RuntimeError, match=r"Copy.*its output 'x' is sparse"):
        backward([("Copy", "w", "x"), gather], ["y"])
    with pytest.raises(RuntimeError, match="needs blob 'i', which a later operator overwrites"):
        backward([gather, ("Copy", "j", "i")], ["y"])
    with pytest.raises(RuntimeError, match="expected a dense gradient"):
        GradientRegistry.GetGradientForOp(CreateOperator("Copy", "w", "x"), [GradientSlice(*"iv")])


def test_stop_gradient_takes_a_sparse_one():
    gather = ("Gather", ["x", "i"], "y")
    _, gradients = backward([("StopGradient", "w", "x"), gather], {"y": "dy"})
    assert gradients == {"y": "dy", "x": GradientSlice("i", "dy")}
    assert backward([("StopGradient", "x", "x"), gather], {"y": "dy"}) == ([], {"y": "dy"})


def test_an_embedding_table_is_trained():
    rng = np.random.default_rng(0)
    indices, lengths = rng.integers(0, 40, 30) * 25, np.int32([5, 0, 10, 8, 7])
    table, target = rng.normal(size=(1000, 4)).astype(f32), rng.normal(size=(5, 4)).astype(f32)
    target[1] = 0
    net = core.Net("train")
    pooled = net.SparseLengthsSum(["table", "indices", "lengths"], "pooled")
    loss = net.SquaredL2Distance([pooled, "target"], "distances").AveragedLoss([], "loss")
    gradient = net.AddGradientOperators([loss])["table"]
    net.ScatterWeightedSum(["table", "one", *gradient, "rate"], "table")
    fed = {"table": table, "indices": indices, "lengths": lengths, "target": target}
    for name, value in (fed | {"one": f32([1]), "rate": f32([-0.25])}).items():
        workspace.FeedBlob(name, value)
    workspace.CreateNet(net)

    counts = np.zeros((5, 1000))
    np.add.at(counts, (np.repeat(range(5), lengths), indices), 1)
    expected = table.astype(float)
    for _ in range(100):
        expected -= 0.25 * counts.T @ (counts @ expected - target) / 5
    workspace.RunNet(net, 100)
    assert_allclose(workspace.FetchBlob("table"), expected, atol=1e-5)
    assert workspace.FetchBlob(loss) < 1e-8

    workspace.RunOperatorOnce(CreateOperator("SparseToDense", [*gradient, "table"], "dense"))
    errors = workspace.FetchBlob(pooled) - target
    assert_allclose(workspace.FetchBlob("dense"), counts.T @ errors / 5, atol=1e-12)


def scatter(inputs, output="x", **values):
    for name, value in values.items():
        workspace.FeedBlob(name, value)
    workspace.RunOperatorOnce(CreateOperator("ScatterWeightedSum", inputs, output))
    return workspace.FetchBlob(output).tolist()


def test_a_scatter_reads_its_own_table_as_it_was():
    x, one = f32([1, 2, 4]), f32([1])
    assert scatter(["x", "w", "i", "x", "w"], x=x, w=one, i=np.int32([1, 2, 0])) == [5, 3, 6]
    assert scatter(["x", "x", "i", "x", "x"], x=f32([3]), i=np.int32([0])) == [18]


def test_a_scatter_that_fails_changes_nothing():
    values = {"x": f32([1, 2]), "w": f32([1]), "i": np.int32([0, 2]), "v": f32([5, 5])}
    with pytest.raises(RuntimeError, match="entry 1 of blob 'i' is 2"):
        scatter(["x", "w", "i", "v", "w"], **values)
    with pytest.raises(RuntimeError, match="updates blob 'x' in place"):
        scatter(["x", "w", "i", "v", "w"], "other")
    assert_array_equal(workspace.FetchBlob("x"), [1, 2])


def test_repeats_in_a_scatter_do_not_drift():
    many = {"i": np.zeros(1_000_000, np.int32), "v": np.full(1_000_000, 0.1, f32)}
    assert scatter(["x", "w", "i", "v", "w"], x=f32([0]), w=f32([1]), **many) == [1e5]
