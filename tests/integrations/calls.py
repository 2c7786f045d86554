"""Every function of the array API, for tests that compare a back end with NumPy arrays."""

import ml_dtypes
import numpy as np
import pytest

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


def _case(name, *arguments, **options):
    """The arrays among its options are given again, as those of some library."""
    arrays = {key: value for key, value in options.items() if type(value) is np.ndarray}
    label = "-".join([name, *map(str, arguments), *options]).replace(" ", "")

    def function(x, arrays):
        return results(name, x, *arguments, **{**options, **arrays})

    return pytest.param(function, arrays, id=label)


SHAPE = (3, 4, 2)
_MASK = np.array([[True], [False], [True], [True]])
_WEIGHTS = np.array([0.5, 2])
_LABELS, _LENGTHS, _INDICES = (
    np.array([2, 0, 0, -1]),
    np.array([2, 1, 2]),
    np.array([3, 0, 3, 1, 2]),
)
_BY_LABEL = {"labels": _LABELS, "axis": 1, "groups": 3, "fill_value": 0}
_BY_LENGTH = {"lengths": _LENGTHS, "indices": _INDICES, "axis": -2}

# (function, arrays): function(x, arrays) gives a tuple, for an `x` of SHAPE.
EVERY_KIND_OF_CALL = [
    *(_case(name, 1) for name in REDUCTIONS),
    *(_case(name) for name in ("sum", "argmax", "moments", "cumsum", "softmax", "transpose")),
    _case("sum", (), keepdims=True),
    _case("logsumexp", (0, -1), keepdims=True),
    _case("max", 1, where=_MASK, initial=0.25),
    _case("mean", 1, where=_MASK, exact=True),
    _case("var", (1, 2), weights=_WEIGHTS, where=_MASK, ddof=1),
    _case("sum", 0, weights=np.array(2.5)),
    _case("average", 2, weights=_WEIGHTS, returned=True),
    _case("nancumsum", -2),
    _case("log_softmax", (0, 2)),
    _case("softmax", 1, where=_MASK),
    _case("transpose", (1, -1, 0)),
    _case("median", 1, where=_MASK),
    _case("nanpercentile", 30, keepdims=True),
    _case("quantile", [0.1, 0.5], (0, 1), method="lower"),
    _case("quantile", q=np.array([[0.25], [0.5], [1]]), axis=1),
    _case("topk", 2, 1),
    _case("equalization_scale", w=np.array([[1.5, 4], [3, -2]]), alpha=0.25),
    _case("group_reduce", reduction="max", **_BY_LABEL),
    _case("group_reduce", reduction="argmin", **_BY_LABEL),
    _case("group_reduce", reduction="mean", weights=np.arange(1.0, 5), where=_MASK, **_BY_LABEL),
    _case("segment_reduce", reduction="var", **_BY_LENGTH),
    _case("segment_reduce", reduction="sum", weights=np.arange(1.0, 6), **_BY_LENGTH),
]


def variations(arrays):
    """Each array twice along a new first axis, the second time reversed, or negated."""
    return {
        key: np.stack([array, array[::-1] if array.ndim else -array])
        for key, array in arrays.items()
    }


def differentiable(arrays):
    return {key: array for key, array in arrays.items() if key in ("weights", "w")}


def loss_of(ys):
    """Of the results that are floats. Each has a slope of its own."""
    return sum((y * (y + 1)).sum() for y in ys if "float" in str(y.dtype))
