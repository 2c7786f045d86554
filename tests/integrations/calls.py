"""Every function of the array API, for tests that compare a back end with NumPy arrays."""

import ml_dtypes
import numpy as np

import axfold
from axfold._specs import ROWS

FLOATS = [np.dtype(t) for t in (np.float16, ml_dtypes.bfloat16, np.float32, np.float64)]
DTYPES = FLOATS + [np.dtype(code) for code in ["?", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8"]]
REDUCTIONS = list(ROWS)


def sample(shape, dtype, seed=0):
    rng = np.random.default_rng(seed)
    if dtype in FLOATS:
        return rng.standard_normal(shape).astype(dtype)
    return rng.integers(-3, 120, shape).astype(dtype)


def results(name, *arguments, **options):
    """A tuple of one result, or of two."""
    result = getattr(axfold, name)(*arguments, **options)
    return result if isinstance(result, tuple) else (result,)


def assert_same_bits(actual, expected):
    actual, expected = np.asarray(actual), np.asarray(expected)
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    assert actual.tobytes() == expected.tobytes(), (actual, expected)


def calls_with_options(x):
    """(name, options) for a call along axis 1 of `x`, whose rank is 3."""
    mask, weights = np.arange(x.shape[1])[:, None] % 3 != 1, 1 + abs(sample(x.shape[2], np.float32))
    yield from ((name, {"where": mask}) for name in (*REDUCTIONS, "softmax", "log_softmax"))
    for name in "sum", "mean", "nanvar", "std", "average":
        yield from ((name, {"weights": weights, "where": where}) for where in (True, mask))
    for name in "sum", "prod", "min", "nanmax":
        yield name, {"initial": 1, "where": x > 0}
    for name in "sum", "nanmean":
        yield name, {"exact": True, "where": mask}
    for name in "cumsum", "nancumsum", "softmax", "var", "moments", "norm_l2":
        yield from ((name, {"dtype": dtype}) for dtype in (None, np.float64))
