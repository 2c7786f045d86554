"""Running totals. tests/core holds the kernels to their bound and their order."""

import numpy as np
import pytest
from reductions import BFLOAT16, DTYPES, call, sample

import axfold


@pytest.mark.parametrize("name", ["cumsum", "nancumsum"])
@pytest.mark.parametrize("dtype", [dtype for dtype in DTYPES if dtype != BFLOAT16], ids=str)
@pytest.mark.parametrize("shape", [(), (0,), (3, 0), (300,), (4, 70, 3)], ids=str)
def test_shapes_and_dtypes_are_numpys(name, dtype, shape):
    x = np.asarray(sample(shape, dtype))
    if dtype.kind == "f" and x.size > 200:
        x.flat[200] = np.nan
    for view in x, x.T, x.astype(dtype.newbyteorder()):
        for axis in None, *range(-x.ndim, x.ndim):
            for wanted in None, "f8":
                expected = getattr(np, name)(view, axis, dtype=wanted)
                actual = call(name, view, axis, dtype=wanted)
                np.testing.assert_array_equal(actual, expected, strict=True)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_each_output_keeps_the_bound_of_a_sum(dtype):
    x = np.random.default_rng(0).lognormal(0, 3, (3, 40_000)).astype(dtype)
    for view, axis in (x, 1), (x.T.copy(), 0), (x, None):
        actual, wide = axfold.cumsum(view, axis), np.cumsum(view, axis, "g")
        assert (abs(actual - wide) <= 4 * np.spacing(actual)).all()
        assert (np.diff(actual, axis=axis or 0) >= 0).all()


def test_three_million_tenths():
    assert axfold.cumsum(np.full(3_000_000, 0.1, np.float32))[-1] == 300_000


def test_out_may_be_the_input():
    x = sample((50, 300), "f4")
    for axis in 0, 1:
        for view in np.asarray, np.flip:
            copy = x.copy()
            out = view(copy)
            assert axfold.cumsum(copy, axis, out=out) is out
            np.testing.assert_array_equal(out, x.cumsum(axis))


def test_refusals():
    x = np.ones((2, 3))
    with pytest.raises(np.exceptions.AxisError, match=r"^cumsum: axis 2"):
        axfold.cumsum(x, 2)
    with pytest.raises((TypeError, ValueError), match=r"^cumsum: .*\(0, 1\); expected"):
        axfold.cumsum(x, (0, 1))
    with pytest.raises(ValueError, match=r"^cumsum: out has shape \(2, 3\); expected \(6,\)"):
        axfold.cumsum(x, out=x)
