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
    assert workspace.GetCuDNNVersion() > 0, "libcudnn.so.9 is not on the loader's path"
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
