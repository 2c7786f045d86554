"""A mistake gets an error that names the function, the value and what would be valid."""

import re

import ml_dtypes
import numpy as np
import pandas as pd
import pytest
from numpy.exceptions import AxisError
from reductions import EVERY, REDUCTIONS, call

import axfold

X = np.ones((2, 3))
MASKED = np.ma.array([1.0, 2.0, 3.0], mask=[False, True, False])


def refuses(error, name, words):
    return pytest.raises(error, match=f"^{name}: .*{re.escape(words)}.*; expected ")


@pytest.mark.parametrize("name", EVERY)
def test_bad_axes(name):
    message = f"{name}: axis 2 is out of range for shape (2, 3); expected -2..1"
    with pytest.raises(AxisError, match=re.escape(message)):
        call(name, X, 2)
    for axis in [-3, (0, 5), 2**70]:
        with refuses(AxisError, name, "out of range"):
            call(name, X, axis)
    with refuses(ValueError, name, "twice"):
        call(name, X, (1, -1))
    for axis in [1.0, True, "", b"\0", (0, None), np.array(1.5), [np.array([0, 1])]]:
        with refuses(TypeError, name, repr(axis)):
            call(name, X, axis)
    with pytest.raises(ValueError, match="at most 64"):
        call(name, X, range(10**12))


@pytest.mark.parametrize(
    "x",
    [
        np.ones(2, np.clongdouble),
        np.ones(2, np.longdouble),
        np.ones(2, "f4,f4"),
        np.ones(2, ml_dtypes.float8_e4m3fn),
        np.array([1, 2], object),
        ["1", "2"],
        b"12",
        None,
        2**70,
        pd.DataFrame({"a": [1], "b": ["x"]}),
    ],
    ids=lambda x: str(np.asarray(x).dtype),
)
def test_dtypes_that_are_not_supported(x):
    for name in EVERY:
        with refuses(TypeError, name, f"dtype {np.asarray(x).dtype}"):
            call(name, x)


def test_lists_that_are_not_arrays():
    endless = []
    endless.append(endless)
    for x in [[[1, 2], [3]], endless]:
        with pytest.raises(ValueError, match=r"^sum: the input is not an array"):
            axfold.sum(x)


@pytest.mark.parametrize("name", [*REDUCTIONS, "transpose"])
def test_a_bad_out_is_left_as_it_was(name):
    axis = (1, 0) if name == "transpose" else 0
    good = np.full_like(call(name, X, axis), 7)
    repeating = np.lib.stride_tricks.as_strided(good, strides=[0] * good.ndim)
    for error, words, out in [
        (ValueError, "out has shape", good[:-1]),
        (ValueError, "out has shape", good[None]),
        (TypeError, "out has dtype float32", good.astype(np.float32)),
        (ValueError, "read-only", np.broadcast_to(good, good.shape)),
        (ValueError, "overlap", repeating),
        (TypeError, "list", good.tolist()),
        (TypeError, "MaskedArray", np.ma.array(good)),
    ]:
        with refuses(error, name, words):
            call(name, X, axis, out=out)
        assert np.all(np.asarray(out) == good.dtype.type(7))


@pytest.mark.parametrize("name", ["nanargmin", "nanargmax"])
@pytest.mark.parametrize("rows", [3, 1_000_000])
def test_a_slice_of_only_nan_has_no_index(name, rows):
    x = np.ones((rows, 2), np.float32)
    x[-1] = np.nan
    out = np.full(rows, 7)
    with refuses(ValueError, name, "only NaN"):
        call(name, x, 1, out=out)
    assert np.all(out == 7)


@pytest.mark.parametrize(
    ("name", "arguments", "options", "error", "words"),
    [
        ("sum", [X], {"dtype": complex}, TypeError, "complex128"),
        ("sum", [X], {"dtype": "foo"}, TypeError, "dtype is 'foo'"),
        ("mean", [X], {"dtype": int}, TypeError, "dtype is int64"),
        ("var", [X], {"ddof": 1, "correction": 2}, ValueError, "ddof is 1"),
        ("std", [X], {"ddof": "1"}, TypeError, "'1'"),
        ("var", [X], {"correction": np.nan}, ValueError, "nan"),
        ("minmax", [X[:0]], {}, ValueError, "empty"),
        ("abs_max", [X[:0]], {}, ValueError, "empty"),
        ("transpose", [X, (0, 0)], {}, ValueError, "(0, 0)"),
        ("transpose", [X, (0,)], {}, ValueError, "(0,)"),
        ("transpose", [X, (0, 2)], {}, AxisError, "axis 2"),
        ("transpose", [X.astype(object)], {}, TypeError, "object"),
        ("transpose", [np.zeros(2, "i4,O")], {}, TypeError, "'O'"),
        ("equalization_scale", [X, X.T], {}, ValueError, "(3, 2)"),
        ("equalization_scale", [X, X[0]], {}, ValueError, "(3,)"),
        ("equalization_scale", [X[:0], X], {}, ValueError, "(0, 3)"),
        ("equalization_scale", [1.0, X], {}, ValueError, "()"),
        ("equalization_scale", [X, []], {}, ValueError, "empty"),
        ("equalization_scale", [X, [MASKED]], {}, TypeError, "masked"),
        ("equalization_scale", [X, X], {"alpha": 1.5}, ValueError, "1.5"),
        ("equalization_scale", [X, X], {"alpha": np.nan}, ValueError, "nan"),
        ("equalization_scale", [X, X], {"alpha": None}, TypeError, "None"),
        ("set_num_threads", [0], {}, ValueError, "0"),
        ("set_num_threads", [2**40], {}, ValueError, str(2**40)),
        ("set_num_threads", [2.0], {}, TypeError, "2.0"),
        ("set_num_threads", [np.array([1, 2])], {}, TypeError, "[1, 2]"),
    ],
)
def test_bad_arguments(name, arguments, options, error, words):
    with refuses(error, name, words):
        call(name, *arguments, **options)
