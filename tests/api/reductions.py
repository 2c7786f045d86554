"""The reductions, and NumPy's way to compute each."""

import ml_dtypes
import numpy as np

import axfold
from axfold._specs import ROWS

BFLOAT16 = np.dtype(ml_dtypes.bfloat16)
FLOATS = [np.dtype("f2"), BFLOAT16, np.dtype("f4"), np.dtype("f8")]
DTYPES = [*map(np.dtype, ["?", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8"]), *FLOATS]

_FORMULAS = {
    "count": lambda x, **options: (x == x).sum(**options),
    "abs_max": lambda x, **options: np.abs(x).max(**options),
    "norm_l1": lambda x, **options: np.abs(x).sum(**options),
    "norm_l2": lambda x, **options: np.sqrt(np.square(x).sum(**options)),
    "sum_squares": lambda x, **options: np.square(x).sum(**options),
    "logsumexp": lambda x, **options: np.log(np.exp(x).sum(**options)),
}
# From the table, so that a new row is tested with no more said.
EVERY = list(ROWS)
PAIRS = [name for name in ROWS if len(ROWS[name].parts) == 2]
REDUCTIONS = [name for name in ROWS if name not in PAIRS]
# Those that follow NumPy in every rule.
_PLAIN = ["sum", "mean", "prod", "var", "std", "min", "max", "argmin", "argmax"]
IN_NUMPY = [*_PLAIN, *("nan" + name for name in _PLAIN), "any", "all", "count_nonzero"]


def call(name, *arguments, **options):
    return getattr(axfold, name)(*arguments, **options)


def reference(name, x, axis=None, **options):
    """In float64. What NumPy lacks is axfold's on a clean copy, which tests/core checks."""
    function = _FORMULAS.get(name) or getattr(np, name, None) or getattr(axfold, name)
    return function(np.asarray(x).astype(np.float64), axis=axis, **options)


def sample(shape, dtype=np.float64, seed=0):
    """Mostly ones, so that no product leaves any dtype's range."""
    choices = [1] * 12 + [2] + {"b": [0], "u": []}.get(np.dtype(dtype).kind, [-1, -1])
    return np.random.default_rng(seed).choice(choices, shape).astype(dtype)


def assert_close(actual, expected):
    """Equal shapes, and values within a few roundings of the actual dtype."""
    assert np.shape(actual) == np.shape(expected)
    dtype = actual.dtype.newbyteorder("=")
    tolerance = 4 * float(ml_dtypes.finfo(dtype).eps) if dtype in FLOATS else 0
    np.testing.assert_allclose(actual.astype(np.float64), expected, tolerance, tolerance)
