"""Softmax and its logarithm. tests/core holds the kernels to their bounds."""

import numpy as np
import pytest
from reductions import BFLOAT16, FLOATS, assert_close

import axfold


def log_shares(x, axis, where=True):
    x = np.where(where, x.astype("f8").astype("g"), -np.inf)
    x = x - x.max(axis, keepdims=True)
    return x - np.log(np.exp(x).sum(axis, keepdims=True))


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
@pytest.mark.parametrize("axis", [-1, 0, 1, (0, 2), None])
@pytest.mark.parametrize("offset", [0, -200, 30_000])
def test_against_wider_arithmetic(dtype, axis, offset):
    generator = np.random.default_rng(0)
    x = generator.normal(offset, 3, (30, 41, 50)).astype(dtype)
    for where in True, generator.random((30, 41, 50)) < 0.8:
        expected = log_shares(x, axis, where)
        assert_close(axfold.softmax(x, axis, where=where), np.exp(expected).astype("f8"))
        assert_close(axfold.log_softmax(x, axis, where=where), expected.astype("f8"))


def test_it_is_rounded_once():
    x = np.random.default_rng(1).normal(100, 4, (200, 300)).astype(BFLOAT16)
    wide = axfold.softmax(x, dtype="f4")
    np.testing.assert_array_equal(axfold.softmax(x), wide.astype(BFLOAT16), strict=True)
    assert abs(axfold.softmax(x).astype("f8").sum(1) - 1).max() < 2**-8


def test_nothing_gets_0_or_minus_infinity():
    x = np.array([[0, np.nan, 0], [-np.inf] * 3, [1, 2, 3]])
    where = [[1, 0, 1], [1, 1, 1], [0, 0, 0]]
    assert axfold.softmax(x, where=where).tolist() == [[0.5, 0, 0.5], [0] * 3, [0] * 3]
    assert np.isneginf(axfold.log_softmax(x, where=where)).sum(1).tolist() == [1, 3, 3]


def test_the_logarithm_is_accurate_where_a_share_rounds_to_1_or_0():
    np.testing.assert_allclose(
        axfold.log_softmax([0, -50.0, -900]), [-np.exp(-50), -50, -900], 1e-15
    )


def test_integers_empty_arrays_and_out():
    assert axfold.softmax([3, 3]).tolist() == [0.5, 0.5]
    assert axfold.softmax(np.empty((2, 0), "f4")).shape == (2, 0)
    x = np.random.default_rng(2).random((40, 40), "f4")
    expected = axfold.softmax(x)
    for view in np.asarray, np.transpose:
        copy = x.copy()
        np.testing.assert_array_equal(axfold.softmax(copy, out=view(copy)), expected)
    with pytest.raises(TypeError, match=r"^softmax: .*int32; expected"):
        axfold.softmax(x, dtype="i4")
