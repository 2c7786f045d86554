"""The operators and names that a backward pass generates."""

import numpy as np
import pytest

from caffe2.proto.caffe2_pb2 import NetDef
from caffe2.python import core, utils, workspace
from caffe2.python.core import CreateOperator, GradientRegistry


@GradientRegistry.RegisterGradient("Custom")
def custom_gradient(op, g_output):
    g_input = [f"{name}_grad" for name in op.input]
    return CreateOperator("CustomGradient", [*op.output, *g_output], g_input, note="kept"), g_input


def backward(operators, ys):
    made, gradients = GradientRegistry.GetBackwardPass([CreateOperator(*o) for o in operators], ys)
    return [f"{op.type} {' '.join(op.input)} > {' '.join(op.output)}" for op in made], gradients


def test_several_uses_are_summed_after_the_earliest():
    operators = [("Custom", "x", "a"), ("Custom", "x", "b"), ("Sum", ["a", "b", "x"], "y")]
    made, gradients = backward(operators, {"y": "dy"})
    assert made == [
        "CustomGradient b dy > x_grad",
        "CustomGradient a dy > _x_grad_autosplit_0",
        "Sum x_grad dy _x_grad_autosplit_0 > x_grad",
    ]
    assert gradients == {"y": "dy", "a": "dy", "b": "dy", "x": "x_grad"}


def test_terms_that_all_pass_through():
    assert backward([("Sum", ["x", "x"], "y")], {"y": "dy"})[0] == ["Sum dy dy > x_grad"]


def test_a_generated_seed_is_the_first_term():
    made, gradients = backward([("Transpose", "x", "y")], ["x", "y"])
    assert made[2:] == [
        "Transpose y_autogen_grad > _x_grad_autosplit_0",
        "Sum x_autogen_grad _x_grad_autosplit_0 > x_autogen_grad",
    ]
    assert gradients["x"] == "x_autogen_grad"


def test_side_branches_and_skipped_operators_get_no_gradient():
    net = core.Net("side")
    h = net.Transpose("x", "h")
    net.ArgMax(h, "label")
    with core.NameScope("scope"):
        gradients = net.AddGradientOperators([net.ReduceSum(h, core.BlobReference("y"))], skip=1)
    assert gradients == {"y": "y_autogen_grad", "h": "h_grad"}


def test_stop_gradient():
    in_place = [("Custom", "x", "h"), ("StopGradient", "h", "h")]
    assert backward(in_place, {"h": "dh"}) == ([], {})
    with pytest.raises(ValueError, match="no operator reads 'stopped'"):
        backward([("StopGradient", "x", "stopped"), ("Custom", "x", "y")], ["y"])


def test_errors():
    with pytest.raises(TypeError, match="expected a list or a dict"):
        backward([], "y")
    with pytest.raises(RuntimeError, match="needs blob 'x', which it overwrites"):
        backward([("Mul", ["x", "w"], "x")], ["x"])
    with pytest.raises(RuntimeError, match=r"place 1: .*ArgMax has no gradient"):
        backward([("Copy", "x", "h"), ("ArgMax", "h", "y")], ["y"])
    with pytest.raises(RuntimeError, match="schema"):
        GradientRegistry.GetGradientForOp(CreateOperator("Add", "x", "y"), ["dy"])
    with pytest.raises(RuntimeError, match="output 'v' is needed"):
        GradientRegistry.GetGradientForOp(CreateOperator("Moments", "x", ["m", "v"]), ["dm", None])


def test_gradient_operators_inherit_from_the_forward_one():
    device = core.DeviceOption(1, 3, node_name="node")
    forward = CreateOperator(
        "Mul", ["x", "x"], "y", "name", None, device, engine="E", body=NetDef(name="b"), none=[]
    )
    (gradient, total), _ = GradientRegistry.GetBackwardPass([forward], {"y": "dy"})
    assert (gradient.arg, gradient.device_option) == (forward.arg, device)
    assert (gradient.engine, gradient.name, gradient.is_gradient_op) == ("E", "", True)
    device.extra_info.append("is_auto_gen_sum_ops:1")
    assert total.device_option == device


def test_a_registered_maker_keeps_its_own_message():
    [made], _ = core.IR([CreateOperator("Custom", "x", "x", k=1)]).GetBackwardPass({"x": "dx"})
    assert utils.ArgsToDict(made.arg) == {"note": b"kept"}


def test_a_long_chain():
    net = core.Net("chain")
    y = x = net.AddExternalInput("x")
    for _ in range(20_000):
        y = y.Add(x)
    gradients = net.AddGradientOperators([y])
    workspace.FeedBlob(x, np.ones(1))
    workspace.RunNetOnce(net)
    assert workspace.FetchBlob(y) == workspace.FetchBlob(gradients[x]) == 20_001
