"""The Caffe2 front end on a GPU."""

import numpy as np
import pytest

from caffe2.python import core, workspace
from caffe2.python import hypothesis_test_util as hu

X = np.random.default_rng(0).standard_normal((6, 5, 4), np.float32)


@pytest.fixture(autouse=True)
def empty_workspace():
    workspace.ResetWorkspace()


def test_the_strategies_cover_the_gpu():
    assert workspace.has_gpu_support and hu.gpu_do in hu.device_options


def test_a_net_and_its_gradient_on_the_last_gpu():
    net = core.Net("net")
    with core.DeviceScope(
        core.DeviceOption(workspace.GpuDeviceType, workspace.NumGpuDevices() - 1)
    ):
        workspace.FeedBlob("x", X)
        net.Mul(["x", "x"], "squares")
        net.ReduceSum("squares", "loss", keepdims=0)
        net.AddGradientOperators(["loss"])
    workspace.RunNetOnce(net)
    np.testing.assert_allclose(workspace.FetchBlob("loss"), np.square(X).sum(), 1e-6)
    np.testing.assert_array_equal(workspace.FetchBlob("x_grad"), 2 * X)


@pytest.mark.parametrize("x", [X, X.astype(np.int32)], ids=["cudnn", "beyond_cudnn"])
def test_the_cudnn_engine(x):
    assert workspace.GetCuDNNVersion() > 0, "neither pip nor the loader has libcudnn.so.9"
    workspace.FeedBlob("x", x, hu.gpu_do)
    op = core.CreateOperator("Transpose", "x", "y", engine="CUDNN", device_option=hu.gpu_do)
    workspace.RunOperatorOnce(op)
    np.testing.assert_array_equal(workspace.FetchBlob("y"), x.T)


def test_running_out_of_memory_is_recovered_from():
    with core.DeviceScope(hu.gpu_do):
        with pytest.raises(RuntimeError, match="not enough memory for blob 'y'"):
            workspace.RunOperatorOnce(core.CreateOperator("ConstantFill", [], "y", shape=[2**38]))
        workspace.RunOperatorOnce(
            core.CreateOperator("ConstantFill", [], "y", shape=[2], value=3.0)
        )
    assert workspace.FetchBlob("y").tolist() == [3, 3]


def test_the_cudnn_that_pip_installed_is_found(emulation):
    assert workspace.GetCuDNNVersion() == 90100  # the one on the loader's path is 90000


def test_a_net_over_all_gpus():
    net = core.Net("net")
    workspace.FeedBlob("x", X)
    for index in range(workspace.NumGpuDevices()):
        net.Add(["x", "x"], "x", device_option=core.DeviceOption(workspace.GpuDeviceType, index))
    workspace.RunNetOnce(net)
    np.testing.assert_array_equal(workspace.FetchBlob("x"), X * 2 ** workspace.NumGpuDevices())


FORK_AND_FEED = """
import os
from caffe2.python import core, hypothesis_test_util, workspace
{}
if os.fork() == 0:
    try:
        workspace.FeedBlob("x", np.ones(2), core.DeviceOption(workspace.GpuDeviceType))
        print(workspace.FetchBlob("x"), flush=True)
    except RuntimeError as error:
        print(error, flush=True)
    os._exit(0)
os.wait()
"""


def test_a_child_forked_after_the_imports_can_use_the_gpu(run_python):
    assert run_python(FORK_AND_FEED.format("")) == "[1. 1.]"


def test_a_child_forked_too_late_is_told_so(run_python):
    assert "forked after" in run_python(FORK_AND_FEED.format("workspace.has_gpu_support"))
