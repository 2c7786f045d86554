"""Values reach the runtime whole, or are refused."""

import numpy as np
import pytest

from caffe2.python import core, utils, workspace

MASKED = np.ma.masked_equal([10.0, -9999, 30], -9999)


@pytest.mark.parametrize(
    "convert",
    [
        lambda: workspace.FeedBlob("x", MASKED),
        lambda: workspace.FeedBlob("x", np.ma.masked_equal(["a", "none"], "none")),
        lambda: core.Net("masked").Const(MASKED),
        lambda: core.Net("masked").Const([MASKED, MASKED], dtype=np.int32),
        lambda: core.CreateOperator("GivenTensorFill", [], "x", values=MASKED),
        lambda: utils.NumpyArrayToCaffe2Tensor(MASKED),
    ],
)
def test_a_mask_is_refused(convert):
    with pytest.raises(TypeError, match="mask"):
        convert()


@pytest.mark.parametrize(
    ("array", "dtype"),
    [
        (np.array([2**53 + 1], object), np.int64),
        (np.array([2**31 - 1], ">i4"), np.int32),
        (np.uint32([2**24]), np.float32),
        (np.int16([-32768]), np.float32),
        (np.array([True, False]), np.float32),
        (np.array([0.5, np.inf]), np.float32),
    ],
)
def test_a_constant_keeps_its_digits(array, dtype):
    net = core.Net("constant")
    net.Const(array, "x")
    workspace.RunNetOnce(net)
    x = workspace.FetchBlob("x")
    assert (x.dtype, x.tolist()) == (dtype, array.tolist())


@pytest.mark.parametrize(
    ("array", "error"),
    [
        (np.uint32([2**24 + 1, 0]), ValueError),
        (2**64 - 1, ValueError),
        (1e300, ValueError),
        (2**70 + 1, TypeError),
        (1j, TypeError),
        (np.datetime64("2020-01-01T00:00:01"), TypeError),
    ],
)
def test_a_constant_that_no_fill_can_hold(array, error):
    with pytest.raises(error, match="Const: the array holds"):
        core.Net("constant").Const(array)
