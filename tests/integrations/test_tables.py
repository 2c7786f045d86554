"""Gaps in the columns of Polars and Arrow count as NaN, and cost no digits."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import axfold

KINDS = [
    pl.Series,
    lambda values: pl.DataFrame({"a": values}),
    lambda values: pl.DataFrame({"a": values}).to_struct(),
    pa.array,
    lambda values: pa.chunked_array([values]),
    lambda values: pa.table({"a": values}),
]


@pytest.mark.parametrize("column", KINDS)
def test_gaps(column):
    assert axfold.nanmean(column([10, None, 30])) == 20
    assert axfold.nanmax(column([1e20, None])) == 1e20
    assert int(axfold.max(column([2**53 + 1, 1]))) == 2**53 + 1
    with pytest.raises(TypeError, match=r"nanmax: .* 2\^53"):
        axfold.nanmax(column([2**53 + 1, None]))


def test_narrow_integers_with_gaps_are_totalled_in_float64():
    total = axfold.nansum(pl.Series([32767] * 1001 + [None], dtype=pl.Int16))
    assert (total.dtype, total) == (np.float64, 32767 * 1001)


def test_the_gaps_of_a_dictionary_never_become_values():
    encoded = pa.array([1e20, None, 3e20]).dictionary_encode()
    for x in encoded, pa.chunked_array([encoded]), pa.table({"a": encoded}):
        if np.isnan(np.asarray(x)).any():  # which of them lose their gaps depends on the version
            assert axfold.nanmean(x) == 2e20
        else:
            with pytest.raises(TypeError, match="nanmean: the input has missing values"):
                axfold.nanmean(x)


def test_an_arrow_column_of_pandas_keeps_its_digits():
    assert int(axfold.nanmax(pd.Series([2**53 + 1, None], dtype="int64[pyarrow]"))) == 2**53 + 1
