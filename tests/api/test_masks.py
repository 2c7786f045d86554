"""Input that brings a mask is reduced without what that hides, or else refused."""

import collections

import numpy as np
import pandas as pd
import pytest
from reductions import EVERY, REDUCTIONS, call

import axfold
from axfold._specs import ROWS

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


CARRIERS = [MASKED, Variable(MASKED), Image(), MASKED.data.view(Subclass)]
LISTS = [
    [MASKED],
    [[MASKED], [MASKED]],
    [1, np.ma.masked],
    collections.deque([MASKED]),
    collections.UserList([MASKED]),
    Rows(),
    (MASKED.data, Variable(MASKED)),
    [[Image()]],
]
REFUSAL = r": the input is a masked array.*; expected .*filled"


@pytest.mark.parametrize("x", CARRIERS, ids=lambda x: type(x).__name__)
def test_a_mask_is_obeyed_whatever_brings_it(x):
    for name in EVERY:
        assert call(name, x) == call(name, MASKED.data, where=~MASKED.mask), name
    assert type(axfold.mean(x)) is np.float64
    assert type(axfold.mean(x, keepdims=True)) is np.ma.MaskedArray


@pytest.mark.parametrize("x", LISTS, ids=lambda x: type(x).__name__)
def test_a_list_of_masked_arrays_is_refused(x):
    for name in EVERY:
        with pytest.raises(TypeError, match=f"^{name}{REFUSAL}"):
            call(name, x)


@pytest.mark.parametrize("x", [*CARRIERS, *LISTS, np.ma.ones(2)], ids=lambda x: type(x).__name__)
def test_what_cannot_leave_elements_out_refuses_a_mask(x):
    for name in "transpose", "cumsum", "nancumsum":
        with pytest.raises(TypeError, match=f"^{name}{REFUSAL}"):
            call(name, x)
    plain = np.ones((1, 4))
    for arguments in (x, plain), (plain, [plain, x]):
        with pytest.raises(TypeError, match=f"^equalization_scale{REFUSAL}"):
            axfold.equalization_scale(*arguments)
    with pytest.raises(TypeError, match=f"^ChannelRange.update{REFUSAL}"):
        axfold.ChannelRange().update(x)


def test_the_advice_works():
    for x in MASKED, Variable(MASKED.astype(int)):
        assert axfold.cumsum(np.asanyarray(x).filled(0)).tolist() == [10, 30, 30, 60]


def patchy(dtype):
    """Its second row has nothing."""
    generator = np.random.default_rng(0)
    x = np.ma.array(generator.integers(1, 4, (5, 9)), dtype, mask=generator.random((5, 9)) < 0.3)
    x[1] = np.ma.masked
    return x


@pytest.mark.parametrize("name", REDUCTIONS)
@pytest.mark.parametrize("dtype", ["f4", "i2"])
def test_the_result_is_masked_where_a_slice_had_nothing(name, dtype):
    x = patchy(dtype)
    result, rest = call(name, x, 1), np.delete(x, 1, 0).data
    expected = call(name, rest, 1, where=~np.delete(x.mask, 1, 0))
    np.testing.assert_array_equal(np.delete(np.asarray(result), 1), expected, strict=True)
    if ROWS[name].counts:
        assert (np.ma.is_masked(result), result[1], call(name, x[1])) == (False, 0, 0)
    else:
        assert result.mask.tolist() == [False, True, False, False, False]
        assert call(name, x[1]) is np.ma.masked


def test_against_numpys_masked_arrays():
    x, w = patchy("f8"), np.arange(1.0, 10)
    out = np.ma.zeros(5)
    assert axfold.var(x, 1, out=out) is out
    for actual, expected in [
        (out, x.var(1)),
        *zip(axfold.minmax(x, 1), (x.min(1), x.max(1)), strict=True),
        (axfold.average(x, 1, w), np.ma.average(x, 1, w)),
        (axfold.mean(x, 1, where=w > 8), x[:, 8]),
        (axfold.softmax(x), np.exp(x) / np.exp(x).sum(1, keepdims=True)),
        (axfold.sum(np.ma.ones((2, 3)), 0), np.ma.array([2.0, 2, 2])),
    ]:
        np.testing.assert_array_equal(np.ma.getmaskarray(actual), np.ma.getmaskarray(expected))
        np.testing.assert_allclose(actual.filled(0), expected.filled(0), 1e-14, strict=True)
    for counts in None, np.ma.masked_all(5, int):
        assert axfold.count(x, 1, out=counts).tolist() == x.count(1).tolist()
    with pytest.raises(TypeError, match=r"^sum: out is .*; expected a numpy.ma array"):
        axfold.sum(x, 1, out=np.zeros(5))


def test_the_mask_of_a_weight_or_of_where_leaves_its_element_out():
    assert axfold.average([1, 2, np.nan, 3], weights=MASKED) == pytest.approx(140 / 60)
    assert axfold.sum([1, 2, 4, 8], where=MASKED != 20) == 9
    assert axfold.sum([1, 2], weights=np.ma.array(2.0, mask=True)) == 0
    for x in np.arange(16.0).reshape(4, 4), np.arange(8.0).reshape(4, 2).tolist():
        expected = np.ma.average(x, 0, MASKED, returned=True)
        np.testing.assert_allclose(axfold.average(x, 0, MASKED, returned=True), expected)


def test_what_hides_nothing_is_read():
    assert axfold.cumsum(Variable(np.ma.array([1.0, 2.0], mask=False))).tolist() == [1, 3]
    assert axfold.sum(pd.DataFrame({"mask": [1.0], "type": [2.0], "dtype": [3.0]})) == 6
