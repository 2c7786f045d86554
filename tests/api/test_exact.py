"""`exact=True` against rational arithmetic."""

from fractions import Fraction
from pathlib import Path

import exact_cases
import ml_dtypes
import numpy as np
import pytest
from reductions import FLOATS

import axfold


def nearest(value, dtype):
    """A Fraction, rounded to nearest even."""
    info = ml_dtypes.finfo(dtype)
    size = abs(value)
    exponent = size.numerator.bit_length() - size.denominator.bit_length()
    exponent -= size < Fraction(2) ** exponent
    step = Fraction(2) ** (max(exponent, info.minexp) - info.nmant)
    rounded = round(size / step) * step
    magnitude = np.inf if rounded > float(info.max) else float(rounded)
    return np.array(-magnitude if value < 0 else magnitude).astype(dtype)


def totals(x):
    return [
        sum(map(Fraction, row)) for row in (x if x.dtype.kind in "iu" else x.astype("f8")).tolist()
    ]


def rational(name, x, dtype=None):
    if name == "sum" and dtype is None and x.dtype.kind == "i":
        return x.sum(1)
    dtype = dtype or (np.float64 if x.dtype.kind in "iu" else x.dtype)
    divisor = x.shape[1] if name == "mean" else 1
    return np.array([nearest(total / divisor, dtype) for total in totals(x)], dtype)


def assert_rational(x, dtype=None):
    for name in "sum", "mean":
        expected = rational(name, x, dtype)
        for view, axis in (x, 1), (np.ascontiguousarray(x.T), 0):
            actual = getattr(axfold, name)(view, axis, dtype=dtype, exact=True)
            assert (actual.dtype, actual.tobytes()) == (expected.dtype, expected.tobytes()), name


def any_finite(generator, shape, dtype):
    """Every exponent is as likely as any other."""
    x = np.frombuffer(generator.bytes(int(np.prod(shape)) * dtype.itemsize), dtype).reshape(shape)
    with np.errstate(invalid="ignore"):
        return np.where(np.isfinite(x), x, dtype.type(1))


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
@pytest.mark.parametrize("length", [1, 2, 3, 17, 200])
def test_the_whole_range_of_exponents(dtype, length):
    generator = np.random.default_rng(length)
    x = any_finite(generator, (40, length), dtype)
    assert_rational(x)
    assert_rational(generator.permuted(np.concatenate([x, -x, x[::-1, :2]], 1), axis=1))
    for result in FLOATS:
        assert_rational(x[:8], result)


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_ties(dtype):
    """Of the sum, and of the mean, and the least step to either side of each."""
    generator, info = np.random.default_rng(0), ml_dtypes.finfo(dtype)
    base = generator.uniform(64, 128, 60).astype(dtype).astype("f8")
    half = np.full(60, 32 * float(info.eps))
    nudge = np.tile([-1, 0, 1], 20) * float(info.smallest_subnormal)
    assert_rational(np.stack([base, half, nudge], 1).astype(dtype))
    assert_rational(np.stack([base, half] * 3 + [nudge], 1).astype(dtype)[:, [0, 2, 4, 1, 3, 5, 6]])
    assert_rational(np.stack([base * 2, base, half * 2, half, nudge, 0 * base], 1).astype(dtype))


@pytest.mark.parametrize("dtype", ["i1", "i4", "i8", "u8"])
def test_no_integer_is_rounded_first(dtype):
    info = np.iinfo(dtype)
    x = np.random.default_rng(0).integers(info.min, info.max, (30, 77), dtype, endpoint=True)
    for result in np.float32, np.float64:
        assert_rational(x, result)


def test_the_other_options():
    x = np.array([1e100, 1, np.nan, -1e100, 2**-53])
    assert np.isnan(axfold.sum(x, exact=True))
    assert axfold.nansum(x, exact=True) == 1
    assert axfold.nansum(x, exact=True, initial=2**-80) == 1 + 2**-52
    assert axfold.sum(np.float32([-1]), exact=True, initial=2**24 + 1) == 2**24
    assert axfold.sum([-(2.0**62)], exact=True, initial=2**62 + 1) == 1
    assert axfold.sum([1e300, 2.0**62, 1e-300, -1e300], exact=True, initial=-(2**62) - 1) == -1
    assert axfold.nansum([np.nan], exact=True, initial=3) == 3
    assert axfold.nanmean(x, exact=True, where=[1, 1, 1, 1, 0]) == 1 / 3
    assert axfold.mean(np.ma.masked_invalid(x[:4]), exact=True) == 1 / 3
    assert axfold.sum(x[[0, 1, 3]] * (1 + 2j), exact=True) == 1 + 2j
    with pytest.raises(ValueError, match=r"^sum: .*exact.*weights|^sum: .*weights.*exact"):
        axfold.sum(x, exact=True, weights=x)


def test_the_digest_is_that_of_rational_arithmetic():
    results = (rational(name, x) for x in exact_cases.cases() for name in ("sum", "mean"))
    assert exact_cases.digest_of(results) == exact_cases.DIGEST


@pytest.mark.parametrize("threads", [1, 2, 7])
@pytest.mark.parametrize(
    "prepare",
    [
        np.asarray,
        np.asfortranarray,
        lambda x: x[:, ::-1],
        lambda x: np.repeat(x, 2, 1)[:, ::2],
        lambda x: x.astype(x.dtype.newbyteorder()),
        lambda x: np.sort(x, 1),
        lambda x: np.random.default_rng(0).permuted(x, axis=1),
    ],
)
def test_one_digest_for_any_layout_order_and_thread_count(prepare, threads, set_threads):
    set_threads(threads)
    assert exact_cases.digest(prepare) == exact_cases.DIGEST


@pytest.mark.parametrize("target", ["avx512", "avx2", "baseline"])
def test_one_digest_on_every_target(target, run_python):
    """A target that the machine lacks gives way to the next."""
    folder = str(Path(exact_cases.__file__).parent)
    code = (
        f"import sys; sys.path.append({folder!r}); import exact_cases; print(exact_cases.digest())"
    )
    assert run_python(code, AXFOLD_CPU_TARGET=target) == exact_cases.DIGEST
