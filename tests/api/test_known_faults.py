"""Inputs that other libraries are known to get wrong. tests/core covers each as a kind of fault."""

import numpy as np
import pytest
from numpy import float16 as f16
from numpy import float32 as f32
from numpy import inf, nan
from reductions import BFLOAT16, call

import axfold

WITH_NAN = f32([1, nan, 3, nan])
EMPTY = np.zeros((2, 0), f32)
RANK_30 = np.arange(1024, dtype=f32).reshape((2, 1, 1) * 10)


@pytest.mark.parametrize(
    ("name", "x", "axis", "expected"),
    [
        ("sum", np.ones((6000, 2), f16), 0, [6000, 6000]),
        ("sum", np.ones(4096, BFLOAT16), None, 4096),
        ("std", np.full(1001, 0.1, f32), None, 0),
        ("max", WITH_NAN, None, nan),
        ("argmin", WITH_NAN, None, 1),
        ("argmax", WITH_NAN, None, 1),
        ("nanargmax", f32([nan, -inf]), None, 1),
        ("logsumexp", np.full(5, -inf, f32), None, -inf),
        ("logsumexp", f32([1, inf, 2]), None, inf),
        ("argmax", np.tile(f32([0, 7, 7]), 100_000), None, 1),
        ("sum", np.ones((2, 3), f32), (), np.ones((2, 3))),
        ("sum", EMPTY, 1, [0, 0]),
        ("prod", EMPTY, 1, [1, 1]),
        ("logsumexp", EMPTY, 1, [-inf, -inf]),
        ("mean", EMPTY, 1, [nan, nan]),
        ("transpose", RANK_30, None, RANK_30.T),
        ("sum", RANK_30, (0, 27), RANK_30.sum((0, 27))),
        ("sum", np.full(4, 2**30, np.int32), None, 2**32),
        ("abs_max", np.int8([-128, 127]), None, 128),
        ("sum", np.broadcast_to(np.uint8(1), (2049, 2**20)), None, 2**31 + 2**20),
        ("sum", np.arange(1, 10, dtype=f32).reshape(3, 3)[::-1, ::-1], 0, [18, 15, 12]),
        ("sum", np.ones(10, ">f4"), None, 10),
    ],
)
def test_exact_values(name, x, axis, expected):
    result = call(name, x, axis)
    assert result.shape == np.shape(expected)
    np.testing.assert_array_equal(result.astype(np.float64), expected)


def test_long_means():
    np.testing.assert_array_max_ulp(axfold.mean(np.ones((20_000_000, 2), f32), 0), f32([1, 1]), 4)
    np.testing.assert_array_max_ulp(axfold.mean(np.full(40_000_000, 0.1, f32)), f32(0.1), 4)


def test_a_norm_fits_though_its_squares_do_not():
    np.testing.assert_array_max_ulp(axfold.norm_l2(f32([3e20, 4e20])), f32(5e20), 4)
    np.testing.assert_array_max_ulp(axfold.norm_l2(np.array([3e200, 4e200])), 5e200, 4)


def test_a_shift_does_not_change_a_variance():
    x = np.tile(f32(1e6) + np.arange(4, dtype=f32)[:, None], (250_000, 2))
    np.testing.assert_allclose(axfold.var(x, 0), [1.25, 1.25], 1e-6)


@pytest.mark.parametrize("name", ["var", "nanvar"])
def test_an_outlier_that_comes_first_does_not_spoil_a_variance(name):
    x = np.zeros(10**6)
    x[0] = 0.1
    np.testing.assert_allclose(call(name, x), 0.1**2 * (x.size - 1) / x.size**2, 1e-14)


def test_the_input_is_read_before_out_is_written():
    x = np.arange(9.0).reshape(3, 3)
    assert axfold.sum(x, 0, out=x[1]).tolist() == [9, 12, 15]


def test_a_dead_channel_has_a_scale_of_one():
    scale = axfold.equalization_scale(f32([[4, 0, 1], [1, 0, -2]]), f32([[1, 5, 0]]))
    assert scale.tolist() == [0.5, 1, 1]


def test_the_same_bits_for_any_threads_and_for_a_row_alone(set_threads):
    x = np.random.default_rng(0).standard_normal((16, 300_007), f32)
    totals = set()
    for count in [1, 2, 3, 7]:
        set_threads(count)
        totals.add(axfold.sum(x).tobytes())
        assert axfold.sum(x, 1)[3] == axfold.sum(x[3].copy())
    assert len(totals) == 1
