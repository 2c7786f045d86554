"""Medians, quantiles and top-k beside NumPy. tests/core holds each kernel to sorting."""

import warnings

import numpy as np
import pytest
from reductions import BFLOAT16, DTYPES, sample

import axfold

PICKING = ["lower", "higher", "nearest", "inverted_cdf", "closest_observation"]
MIXING = ["linear", "midpoint", "averaged_inverted_cdf", "interpolated_inverted_cdf", "hazen"]
METHODS = [*PICKING, *MIXING, "weibull", "median_unbiased", "normal_unbiased"]
NUMBERS = [dtype for dtype in DTYPES if dtype not in (BFLOAT16, bool)]
HAS_WEAK_Q = np.lib.NumpyVersion(np.__version__) >= "2.4.0"


def numpys(name, *arguments, **options):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)
        return getattr(np, name)(*arguments, **options)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("dtype", ["f8", "f4"] if HAS_WEAK_Q else ["f8"])
def test_positions_are_numpys(method, dtype):
    for count in *range(1, 42), 100, 101, 1000:
        x = np.arange(count, dtype="f8")
        for name, q in ("quantile", np.arange(201) / 200), ("percentile", np.arange(201) / 2):
            q = q.astype(dtype)
            actual = getattr(axfold, name)(x, q, method=method)
            np.testing.assert_allclose(actual, numpys(name, x, q, method=method), 4e-16)


@pytest.mark.skipif(not HAS_WEAK_Q, reason="earlier releases have other dtypes")
@pytest.mark.parametrize("dtype", NUMBERS, ids=str)
@pytest.mark.parametrize("name", ["quantile", "nanquantile", "percentile", "nanpercentile"])
def test_dtypes_are_numpys(name, dtype):
    x = np.arange(5).astype(dtype)
    for q in 0.3, 1, [0.3], np.float32(0.3), np.float64(0.3), np.float16([0.5]):
        for method in METHODS:
            actual = getattr(axfold, name)(x, q, method=method)
            assert actual.dtype == numpys(name, x, q, method=method).dtype, (q, method)
    assert axfold.quantile(x, [0, 1]).dtype == dtype
    assert axfold.median(x).dtype == np.median(x).dtype


@pytest.mark.parametrize("keepdims", [False, True])
@pytest.mark.parametrize("axis", [None, 0, -1, (0, 2), (2, 0, 1), ()])
def test_shapes_and_nan(axis, keepdims):
    x = np.random.default_rng(0).standard_normal((4, 5, 6))
    x[1, 2, 3] = x[:, 0, 0] = np.nan
    for view in x, x.T, x[::-1].astype(">f8"):
        for name in "median", "nanmedian", "quantile", "nanquantile":
            for q in [()] if "median" in name else [(0.25,), ([0.9, 0.1],), ([[0.5], [1.0]],)]:
                actual = getattr(axfold, name)(view, *q, axis, keepdims=keepdims)
                axes = range(3) if axis is None else np.atleast_1d(axis).astype(int) % 3
                moved = np.moveaxis(view, list(axes), range(len(axes)))
                flat = moved.reshape(-1, *moved.shape[len(axes) :])
                expected = numpys(name, flat, *(np.ravel(v) for v in q), 0)
                shape = (*np.shape(*q or [0]), *view.sum(axis, keepdims=keepdims).shape)
                assert actual.shape == shape
                np.testing.assert_allclose(actual, np.reshape(expected, shape), 0, 1e-15)


def test_scalars_lists_and_rare_types():
    assert type(axfold.median([3, 1, 2])) is np.float64
    assert axfold.median(7) == 7 and axfold.quantile([1, 2], []).shape == (0,)
    assert axfold.median([True, False]) == 0.5
    assert axfold.quantile([True, False], 1.0, method="lower") is np.True_
    assert axfold.quantile(np.int64([2**62 + 1, 0]), 1.0, method="lower") == 2**62 + 1
    halves = axfold.median(np.array([1, 2], BFLOAT16))
    assert halves.dtype == BFLOAT16 and halves == 1.5
    assert axfold.quantile(
        np.arange(11.0), np.linspace(1, 0, 6).astype(">f8")[::-2]
    ).tolist() == pytest.approx([0, 4, 8])


def test_where_and_nothing_selected():
    x = np.float32([[1, np.nan, 5, 9], [2, 3, 4, 8]])
    where = np.array([[1, 0, 1, 0], [0, 0, 0, 0]])
    np.testing.assert_array_equal(axfold.median(x, 1, where=where), [3, np.nan])
    np.testing.assert_array_equal(
        axfold.median(np.int8([[1], [2]]), 1, where=[[1], [0]]), [1, np.nan]
    )
    np.testing.assert_array_equal(axfold.quantile(np.ones((0, 2), int), [0.5], 0), [[np.nan] * 2])
    with pytest.raises(ValueError, match=r"^quantile: where selects nothing"):
        axfold.quantile(where, 0.5, 1, method="lower", where=where)
    with pytest.raises(ValueError, match=r"^quantile: x has shape \(0,\)"):
        axfold.quantile(np.ones(0, int), 0.5, method="lower")


def test_masked_input():
    x = np.ma.masked_equal([[1, 9, 5, -1], [-1, -1, -1, -1]], -1)
    assert axfold.median(x, 1).tolist() == [5, None]
    assert axfold.median(x, 1, where=[1, 0, 1, 1]).tolist() == [3, None]
    assert axfold.quantile(x, [0.0, 1], 1, method="lower").tolist() == [[1, None], [9, None]]
    assert axfold.median(x[1]) is np.ma.masked
    out = np.ma.zeros((2, 2))
    assert axfold.percentile(x, [0, 50], 1, out=out) is out
    assert out.tolist() == [[1, None], [5, None]]
    with pytest.raises(TypeError, match=r"^topk: the input is a masked array"):
        axfold.topk(x, 1)


def test_out_may_be_strided_or_overlap():
    x = sample((9, 300), "f4")
    expected = axfold.quantile(x, np.float32([0.25, 0.5]), 0)
    out = x[::-8]
    assert axfold.quantile(x, np.float32([0.25, 0.5]), 0, out=out) is out
    np.testing.assert_array_equal(out, expected)


def test_more_quantiles_than_one_batch():
    x, q = np.random.default_rng(0).random(50_000), np.linspace(0, 1, 20_001)
    expected = np.interp(q * (x.size - 1), np.arange(x.size), np.sort(x))
    np.testing.assert_allclose(axfold.quantile(x, q), expected, 1e-15)


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
@pytest.mark.parametrize("largest", [True, False])
def test_topk_is_a_stable_sort(dtype, largest):
    x = sample((6, 700), dtype)
    for axis, k in (0, 0), (0, 6), (1, 3), (-1, 300):
        wide = x.astype("f8")
        expected = np.argsort(-wide if largest else wide, axis, "stable").take(range(k), axis)
        values, indices = axfold.topk(x, k, axis, largest=largest)
        np.testing.assert_array_equal(indices, expected, strict=True)
        np.testing.assert_array_equal(values, np.take_along_axis(x, expected, axis), strict=True)


def test_topk_of_special_values():
    x = [-0.0, np.inf, -np.nan, 0.0, np.nan, -np.inf]
    assert axfold.topk(x, 6)[1].tolist() == [2, 4, 1, 0, 3, 5]
    assert axfold.topk(x, 6, largest=False)[1].tolist() == [5, 0, 3, 1, 2, 4]
    assert np.signbit(axfold.topk(x, 3, largest=False)[0]).tolist() == [True, True, False]


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (
            lambda x: axfold.quantile(x, 1.0000001),
            ValueError,
            "quantile: q has 1.0000001; .* 0 to 1$",
        ),
        (lambda x: axfold.percentile(x, [5, -1]), ValueError, "percentile: q has -1; .* 0 to 100"),
        (lambda x: axfold.nanquantile(x, np.nan), ValueError, "nanquantile: q has nan"),
        (lambda x: axfold.quantile(x, "half"), TypeError, "quantile: q is 'half'"),
        (lambda x: axfold.quantile(x, None), TypeError, "quantile: q is None"),
        (lambda x: axfold.quantile(x, np.ma.masked), TypeError, "quantile: q is masked"),
        (
            lambda x: axfold.quantile(x, 0.5, method="mid"),
            ValueError,
            "quantile: method is 'mid'.*hazen",
        ),
        (lambda x: axfold.quantile(x, 0.5, method=None), ValueError, "quantile: method is None"),
        (lambda x: axfold.median(x, 2), np.exceptions.AxisError, "median: axis 2"),
        (lambda x: axfold.median(x, out=np.ones((), "f4")), TypeError, "median: out has dtype"),
        (lambda x: axfold.median(x, 0, out=x[:1]), ValueError, "median: out has shape"),
        (lambda x: axfold.median(x, where=x), TypeError, "median: where has dtype"),
        (lambda x: axfold.median(x * 1j), TypeError, "median: x has dtype complex128"),
        (lambda x: axfold.topk(x, 4), ValueError, "topk: k is 4; expected 0 to 3"),
        (lambda x: axfold.topk(x, -1), ValueError, "topk: k is -1"),
        (lambda x: axfold.topk(x, 1.0), TypeError, "topk: k is 1.0; expected an integer"),
        (lambda x: axfold.topk(x, 1, None), TypeError, "topk: axis is None"),
        (lambda x: axfold.topk(x, 1, largest=None), TypeError, "topk: largest is None"),
    ],
)
def test_refusals(call, error, message):
    with pytest.raises(error, match=f"^{message}"):
        call(np.ones((2, 3)))
