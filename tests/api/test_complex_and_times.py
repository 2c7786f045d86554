"""Complex numbers, datetime64 and timedelta64."""

import numpy as np
import pandas as pd
import pytest
from reductions import EVERY, call

import axfold

TAKE_COMPLEX = ["sum", "mean", "var", "std", "norm_l2"]
TAKE_TIMES = [prefix + n for prefix in ("", "nan") for n in ("min", "max", "argmin", "argmax")]


def complex_sample(shape, dtype):
    real, imaginary = np.random.default_rng(0).normal(5, 1, (2, *shape))
    return (real - 2j * imaginary).astype(dtype)


@pytest.mark.parametrize("name", [*TAKE_COMPLEX, "cumsum"])
@pytest.mark.parametrize("dtype", ["c8", "c16", ">c8"])
def test_complex_numbers_are_as_in_numpy(name, dtype):
    x = complex_sample((5, 40, 6), dtype)
    function = np.linalg.vector_norm if name == "norm_l2" else getattr(np, name)
    for view in x, x.T[::-1, ::2]:
        for axis in None, 0, -1:
            for options in [{}] if name == "cumsum" else [{}, {"keepdims": True}]:
                actual, like = (
                    call(name, view, axis, **options),
                    function(view, axis=axis, **options),
                )
                assert (type(actual), actual.dtype, actual.shape) == (
                    type(like),
                    like.dtype,
                    like.shape,
                )
                wide = function(view.astype("G"), axis=axis, **options)
                np.testing.assert_allclose(actual, wide, 16 * np.finfo(dtype).eps)
                out = np.empty(like.shape, like.dtype)
                assert call(name, view, axis, out=out, **options) is out
                np.testing.assert_array_equal(out, actual)


def test_complex_numbers_take_the_options():
    x, w = complex_sample((4, 30), "c16"), np.arange(30.0)
    for actual, expected in [
        (axfold.sum(x, 1, where=w > 9, initial=1 - 2j), x.sum(1, where=w > 9, initial=1 - 2j)),
        (axfold.var(x, 1, where=w > 9, ddof=1), x.var(1, where=w > 9, ddof=1)),
        (axfold.average(x, 1, w), np.average(x, 1, w)),
        (axfold.mean(x.astype("c8"), dtype="c16"), x.astype("c8").mean(dtype="c16")),
        (axfold.std(np.ma.masked_where(x.real > 5, x)), x[x.real <= 5].std()),
        (axfold.transpose(x, dtype="c8"), x.T.astype("c8")),
    ]:
        np.testing.assert_allclose(actual, expected, 1e-14, strict=True)


def test_a_complex_variance_of_many_slices():
    x = complex_sample((3, 2, 150_000), "c8")
    for out in None, np.empty(x.shape[1:], "f4"):
        np.testing.assert_allclose(axfold.var(x, 0, out=out), x.astype("c16").var(0), 1e-6)


def test_a_complex_out_may_be_the_input():
    x = complex_sample((3, 4), "c16")
    expected = x.T.cumsum()
    np.testing.assert_allclose(axfold.cumsum(x.T, out=x.reshape(-1)), expected)


@pytest.mark.parametrize(
    ("name", "options", "error", "message"),
    [
        ("sum", {"where": np.ones(4, bool)}, ValueError, r"where has shape \(4,\); .*\(2, 3\)"),
        ("sum", {"out": np.ones(2, "c16")}, TypeError, "out is not an array of complex64"),
        ("var", {"out": np.ones(3, "f4")}, ValueError, r"out has shape \(3,\); expected \(2,\)"),
        ("sum", {"initial": "3"}, TypeError, "initial is '3'"),
        ("mean", {"dtype": "f4"}, TypeError, "dtype is float32; expected complex64"),
    ],
)
def test_mistakes_are_named_as_they_were_made(name, options, error, message):
    with pytest.raises(error, match=f"^{name}: {message}"):
        call(name, np.ones((2, 3), "c8"), 1, **options)


@pytest.mark.parametrize("name", sorted({*EVERY, "softmax", "nancumsum"} - {*TAKE_COMPLEX}))
def test_the_others_refuse_complex_numbers(name):
    with pytest.raises(TypeError, match=f"^{name}: x has dtype complex64; expected"):
        call(name, np.ones(3, "c8"))


def times(dtype):
    x = np.random.default_rng(0).integers(-(2**60), 2**60, (6, 50)).astype(dtype)
    x[1, 7] = x[1, 9] = x[4, 0] = "NaT"
    return x


@pytest.mark.parametrize("name", TAKE_TIMES)
@pytest.mark.parametrize("dtype", ["M8[ns]", "m8[s]", ">M8[us]"])
def test_nat_counts_as_nan(name, dtype):
    x = times(dtype)
    ranks = np.where(np.isnat(x), np.nan, x.astype("i8").argsort(None).argsort().reshape(x.shape))
    for axis in None, 0, 1:
        expected = getattr(np, name)(ranks if "arg" in name else x.astype(dtype.lstrip(">")), axis)
        np.testing.assert_array_equal(call(name, x, axis), expected, strict=True)


def test_times_take_the_options():
    x = np.array(["2026-01-05", "NaT", "2026-03-01", "2025-12-31"], "M8[D]")
    assert axfold.nanminmax(x) == (x[3], x[2])
    assert axfold.ptp(x, where=~np.isnat(x)) == np.timedelta64(60, "D")
    assert axfold.nanmax(x, initial=np.datetime64("2027")) == np.datetime64("2027-01-01")
    assert axfold.max(np.ma.masked_where(np.isnat(x), x)) == x[2]
    assert np.isnat(axfold.nanmin(x[1:2]))
    late = np.datetime64("2027-01-01T00:00:00.000000001")
    for initial in np.array(late), pd.Timestamp(late):
        assert axfold.nanmax(x.astype("M8[ns]"), initial=initial) == late
    with pytest.raises(ValueError, match=r"^nanargmin: "):
        axfold.nanargmin(x[1:2])
    with pytest.raises(ValueError, match=r"^min: initial is .*; expected"):
        axfold.min(x, initial=np.datetime64("2026-01-01T12"))
    with pytest.raises(TypeError, match=r"^mean: x has dtype datetime64\[D\]; expected"):
        axfold.mean(x)
