"""`weights` and `average`. tests/core holds the kernels to their bounds."""

import numpy as np
import pytest
from reductions import BFLOAT16, DTYPES, assert_close, call, sample

import axfold

WEIGHTED = [prefix + name for prefix in ("", "nan") for name in ("sum", "mean", "var", "std")]
IN_NUMPY = [dtype for dtype in DTYPES if dtype != BFLOAT16]


def weighted(name, x, w, axis, correction=0):
    """In long double. A NaN takes its weight with it."""
    x, w = np.broadcast_arrays(x.astype("g"), np.asarray(w).astype("g"))
    x, w = np.nan_to_num(x), w * ~np.isnan(x)
    total, weight = (x * w).sum(axis, keepdims=True), w.sum(axis, keepdims=True)
    variance = (w * (x - total / weight) ** 2).sum(axis, keepdims=True) / (weight - correction)
    results = {"sum": total, "mean": total / weight, "var": variance, "std": np.sqrt(variance)}
    return results[name.removeprefix("nan")].squeeze(axis).astype("f8")


@pytest.mark.parametrize("name", WEIGHTED)
@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("shape", [(), (7,), (50, 1), (30, 1, 7), (30, 50, 7)], ids=str)
def test_against_wider_arithmetic(name, dtype, shape):
    generator = np.random.default_rng(0)
    x = generator.normal(100, 1, (30, 50, 7)).astype(dtype)
    w, mask = generator.uniform(0.5, 2, shape).astype(dtype), generator.random((30, 50, 1)) < 0.8
    if name.startswith("nan"):
        x[generator.random(x.shape) < 0.1] = np.nan
    options = {"correction": 1} if name.endswith(("var", "std")) else {}
    tolerance = 2e-6 if dtype == "f4" else 2e-14
    for axis in 0, 1, (1, 2), None:
        for where in True, mask:
            expected = weighted(name, x, w * where, axis, **options)
            actual = call(name, x, axis, weights=w, where=where, **options)
            np.testing.assert_allclose(actual, expected, tolerance)


@pytest.mark.parametrize("dtype", IN_NUMPY, ids=str)
@pytest.mark.parametrize("weight_dtype", IN_NUMPY, ids=str)
def test_the_dtypes_are_numpys(dtype, weight_dtype):
    x, w = sample((3, 20), dtype), abs(sample(20, weight_dtype, 1))
    np.testing.assert_array_equal(axfold.sum(x, 1, weights=w), (x * w).sum(1), strict=True)
    expected = np.average(x, 1, w, returned=True)
    for actual, wanted in zip(axfold.average(x, 1, w, returned=True), expected, strict=True):
        assert actual.dtype == wanted.dtype
        assert_close(actual, wanted.astype("f8"))
    assert axfold.var(x, 1, weights=w).dtype == expected[0].dtype


def test_a_python_number_keeps_the_dtype_of_a_sum():
    total = axfold.sum(np.ones(3, "f4"), weights=0.5)
    assert (total.dtype, total) == (np.float32, 1.5)
    assert axfold.sum(np.ones(3, BFLOAT16), weights=2).dtype == BFLOAT16
    assert int(axfold.sum(np.uint64([2**63 + 1, 2]), weights=1)) == 2**63 + 3


def test_dtype_rounds_only_the_result():
    assert axfold.mean(np.float32([1, 2]), weights=[1e-50, 1e-50], dtype="f4") == 1.5
    assert axfold.sum([1e40, 1], weights=[1e-40, 1], dtype="f2") == 2
    with pytest.raises(TypeError, match=r"^sum: dtype is int64; expected a float"):
        axfold.sum([10, 20], weights=[0.5, 0.5], dtype=int)


@pytest.mark.parametrize(
    ("axis", "shape"), [(0, (4,)), (1, (4,)), ((2, 0), (5, 4)), (None, (4, 4, 5)), (0, None)]
)
@pytest.mark.parametrize("keepdims", [False, True])
def test_average_first_tries_the_shape_of_the_reduced_axes(axis, shape, keepdims):
    generator = np.random.default_rng(1)
    x, w = generator.random((4, 4, 5)), shape and generator.random(shape)
    options = {"returned": True, "keepdims": keepdims}
    for pair in zip(
        axfold.average(x, axis, w, **options), np.average(x, axis, w, **options), strict=True
    ):
        assert_close(*pair)


def test_average_broadcasts_otherwise():
    x, w = np.arange(12.0).reshape(3, 4), np.arange(1.0, 5)
    assert_close(axfold.average(x, None, w), np.average(x, None, np.broadcast_to(w, x.shape)))
    assert axfold.average(x[0], 0, w, where=[0, 1, 1, 0], returned=True) == (1.6, 5)
    with pytest.raises(ValueError, match=r"^average: weights has shape \(5,\); expected"):
        axfold.average(x, 0, np.ones(5))


def test_the_edges():
    assert np.isnan(axfold.average([1, 2], weights=[1, -1]))
    assert np.isnan(axfold.var([1, 2], weights=[0, 0]))
    assert np.isnan(axfold.sum([np.inf, 1], weights=[0, 1]))
    assert axfold.sum([np.inf, 1], weights=[0, 1], where=[False, True]) == 1
    assert axfold.nanmean([np.nan, 2, 4], weights=[100, 1, 1]) == 3
    assert axfold.sum([1, 2], weights=[3, 4], initial=5) == 16


@pytest.mark.parametrize("name", ["std", "nanstd"])
def test_a_huge_element_with_no_weight_hides_no_tiny_ones(name):
    x, weights = np.array([1e-200, 3e-200, 1e300]), np.array([1.0, 1, 0])
    expected = pytest.approx(1e-200, rel=1e-14, abs=0)
    assert getattr(axfold, name)(x, weights=weights) == expected
    assert axfold.group_reduce(x, [0, 0, 0], name, weights=weights)[0] == expected
    assert np.isnan(getattr(axfold, name)(x * [1, 1, np.inf], weights=weights))


def test_whole_weights_count_as_repeats():
    x, counts = np.array([1.0, 4, 9]), [2, 0, 5]
    assert_close(axfold.var(x, weights=counts, ddof=1), np.var(np.repeat(x, counts), ddof=1))
