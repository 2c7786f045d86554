"""Converting an input to an array loses neither a mask nor a digit."""

import collections

import numpy as np
import pandas as pd
import pytest
from reductions import EVERY, call

import axfold

MASKED = np.ma.masked_equal([10.0, 20, -9999, 30], -9999)


class Variable:
    """As a netCDF4 variable, whose own `mask` only says that masking is switched on."""

    mask = True

    def __init__(self, values):
        self.values = values

    def __array__(self, dtype=None, copy=None):
        return self.values


class Image:
    """It converts to its bare data, and keeps its mask beside it."""

    mask = MASKED.mask

    def __array__(self, dtype=None, copy=None):
        return MASKED.data


class Subclass(np.ndarray):
    mask = MASKED.mask


class Rows:
    """A sequence in all but name."""

    def __len__(self):
        return 2

    def __getitem__(self, index):
        return [MASKED, MASKED][index]


@pytest.mark.parametrize(
    "x",
    [
        MASKED,
        np.ma.array([1.0, 2.0]),
        [MASKED],
        [[MASKED], [MASKED]],
        [1, np.ma.masked],
        collections.deque([MASKED]),
        collections.UserList([MASKED]),
        Rows(),
        Variable(MASKED),
        (MASKED.data, Variable(MASKED)),
        Image(),
        [[Image()]],
        MASKED.data.view(Subclass),
    ],
    ids=lambda x: type(x).__name__,
)
def test_a_mask_is_refused_whatever_brings_it(x):
    message = r": the input is a masked array.*; expected .*filled\(nan\)"
    for name in [*EVERY, "transpose"]:
        with pytest.raises(TypeError, match=f"^{name}{message}"):
            call(name, x)
    plain = np.ones((1, 4))
    for arguments in (x, plain), (plain, [plain, x]):
        with pytest.raises(TypeError, match=f"^equalization_scale{message}"):
            axfold.equalization_scale(*arguments)
    with pytest.raises(TypeError, match=f"^ChannelRange.update{message}"):
        axfold.ChannelRange().update(x)


def test_the_advice_works():
    for x in MASKED, Variable(MASKED.astype(int)):
        assert axfold.nanmean(np.asanyarray(x).astype(float).filled(np.nan)) == 20


def test_what_hides_nothing_is_read():
    assert axfold.sum(Variable(np.ma.array([1.0, 2.0], mask=False))) == 3
    assert axfold.sum(pd.DataFrame({"mask": [1.0], "type": [2.0], "dtype": [3.0]})) == 6


@pytest.mark.parametrize("dtype", ["Int64", "UInt64", "category"])
def test_missing_values_cost_no_digits(dtype):
    def column(*values):
        return pd.Series(pd.array(values, "Int64")).astype(dtype)

    assert axfold.max(column(2**53 + 1, 1)) == 2**53 + 1
    for x in column(2**53 + 1, None), [column(2**53 + 1, None)], column(2**53 + 1, None).array:
        with pytest.raises(TypeError, match=r"^nanmax: .*; expected "):
            axfold.nanmax(x)


@pytest.mark.parametrize("dtype", ["Int64", "Float64"])
def test_a_missing_value_counts_as_nan(dtype):
    x = pd.Series([1, None, 3], dtype=dtype)
    assert axfold.nanmean(x) == 2
    assert np.isnan(axfold.mean(x))
