"""pandas' missing values count as NaN, and cost no digits."""

import numpy as np
import pandas as pd
import pytest
from reductions import EVERY, call

import axfold

LARGE = 2**53 + 1


@pytest.mark.parametrize("dtype", ["Int64", "UInt64"])
@pytest.mark.parametrize("holder", [pd.Series, pd.Index, pd.DataFrame, lambda array: array])
def test_integers_keep_their_digits(dtype, holder):
    x = holder(pd.array([LARGE, None, 2], dtype))
    for result, expected in (axfold.nanmax(x), LARGE), (axfold.nansum(x), LARGE + 2):
        assert (result.dtype, result) == (dtype.lower(), expected)
    assert axfold.nancumsum(x).tolist() == [LARGE, LARGE, LARGE + 2]
    assert (axfold.count(x), axfold.nanargmin(x)) == (2, 2)
    assert axfold.sum(holder(pd.array([LARGE, 2], dtype))) == LARGE + 2
    assert np.isnan(axfold.max(x))


@pytest.mark.parametrize("name", [*EVERY, "cumsum", "nancumsum", "softmax"])
@pytest.mark.parametrize("dtype", ["Int8", "Int64", "Float64", "boolean"])
def test_a_missing_value_counts_as_nan(name, dtype):
    actual = call(name, pd.Series([1, None, 0, 1], dtype=dtype))
    np.testing.assert_allclose(np.array(actual, float), call(name, [1, np.nan, 0, 1]), 1e-15)


def test_a_column_of_only_gaps():
    table = pd.DataFrame({"a": [1, 2], "b": [None, None]}, dtype="Int64")
    np.testing.assert_array_equal(axfold.nanmax(table, 0), [2, np.nan])
    assert axfold.nansum(table, 0).tolist() == [3, 0]


def test_a_table_of_several_dtypes():
    table = pd.DataFrame({"a": [1, None, 3], "b": [0.5, 1, None], "c": [True, None, False]})
    assert axfold.nanmean(table.convert_dtypes(), 0).tolist() == [2, 0.75, 0.5]


def test_a_table_of_several_integer_dtypes_keeps_its_digits():
    table = pd.DataFrame({"a": pd.array([LARGE, 2], "Int64"), "b": np.int8([2, 1])})
    assert axfold.sum(table, 0).tolist() == [LARGE + 2, 3]


def test_a_missing_flag_leaves_its_element_out():
    x = pd.Series([1, None, 5], dtype="Int64")
    assert axfold.sum(x, where=x > 3) == 5


def test_digits_that_a_float_would_lose_are_refused():
    column = pd.Series(pd.array([LARGE, None], "Int64"))
    for x in column.astype("category"), [column], pd.DataFrame({"a": column, "b": [0.5, 1]}):
        with pytest.raises(TypeError, match=r"^nanmax: .*; expected "):
            axfold.nanmax(x)
