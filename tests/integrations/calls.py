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
