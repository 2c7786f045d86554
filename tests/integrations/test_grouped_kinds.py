"""Reductions by label and by segment of each kind of array."""

import dask
import dask.array as da
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
import torch
import xarray as xr
from calls import assert_same_bits, sample
from numpy.testing import assert_allclose, assert_array_equal

import axfold
from axfold._dask import groups as dask_groups
from axfold._specs import GROUPED_OPTIONS

RANDOM = np.random.default_rng(0)
LABELS = RANDOM.integers(-1, 9, 30)
MASK = np.arange(5) != 1
KEYS = {
    "random labels": (axfold.group_reduce, LABELS, {"groups": 11}),
    "rising labels": (axfold.group_reduce, np.arange(30) // 4, {"groups": 9}),
    "lengths": (axfold.segment_reduce, np.array([0, 7, 1, 0, 13, 9, 0]), {}),
    "indices": (axfold.segment_reduce, np.array([9, 0, 31]), {"indices": RANDOM.choice(30, 40)}),
}


def option_sets(name, members):
    takes = GROUPED_OPTIONS[name]
    yield {"fill_value": 1}
    if not name.endswith(("min", "max", "ptp")):
        yield {"where": MASK}
    if "weights" in takes:
        yield {"weights": 1.0 + np.arange(members) % 3}
        yield {"weights": 1.0 + np.arange(150).reshape(30, 5)}
    if "initial" in takes:
        yield {"initial": 2, "where": MASK}
    if "exact" in takes:
        yield {"exact": True, "where": MASK}
    if "correction" in takes:
        yield {"ddof": 1}


@pytest.fixture
def small_cohorts(monkeypatch):
    monkeypatch.setattr(dask_groups, "_LEAST_PARTIAL_BYTES", 1)


@pytest.mark.usefixtures("small_cohorts")
@pytest.mark.parametrize("name", GROUPED_OPTIONS)
@pytest.mark.parametrize("kind", KEYS)
def test_each_kind_gives_numpys_result(name, kind):
    function, keys, own = KEYS[kind]
    x = sample((2, 30, 5), np.dtype("f4" if len(name) % 2 or name == "prod" else "i2"))
    for options in option_sets(name, len(own.get("indices", range(30)))):
        expected = function(x, keys, name, 1, **own, **options)
        assert_same_bits(function(torch.from_numpy(x), keys, name, 1, **own, **options), expected)
        on_jax = function(jnp.asarray(x), jnp.asarray(keys), name, 1, **own, **options)
        with np.errstate(over="ignore"):
            assert_array_equal(on_jax, expected.astype(on_jax.dtype))
        lazy = function(
            da.from_array(x, (1, (0, 11, 4, 0, 15), 3)), keys, name, 1, **own, **options
        )
        assert (lazy.shape, lazy.dtype) == (expected.shape, expected.dtype)
        assert_allclose(lazy.compute(scheduler="sync"), expected, 1e-5, 1e-5)


def failing(shape, dtype):
    return da.from_delayed(dask.delayed(lambda: 1 / 0)(), shape, dtype)


def test_dask_computes_nothing_until_it_is_asked():
    x, keys = failing((6, 2), float), failing((6,), int)
    assert axfold.group_reduce(x, keys, "var", groups=4).shape == (4, 2)
    assert axfold.segment_reduce(x, keys[:3], "argmax", indices=keys).shape == (3, 2)
    with pytest.raises(ValueError, match="the labels are lazy and groups is None"):
        axfold.group_reduce(x, keys, "sum")
    with pytest.raises(ValueError, match=r"labels\[5\] is 5; expected less than 5"):
        axfold.group_reduce(x, np.arange(6), "sum", groups=5)


@pytest.mark.parametrize("kind", KEYS)
@pytest.mark.parametrize("name", ["mean", "argmin"])
def test_dask_takes_lazy_keys(kind, name):
    function, keys, own = KEYS[kind]
    x = sample((30, 4), np.dtype("f8"))
    expected = function(x, keys, name, fill_value=2, **own)
    own = {key: da.from_array(v, 7) if key == "indices" else v for key, v in own.items()}
    lazy = function(da.from_array(x, 12), da.from_array(keys, 2), name, fill_value=2, **own)
    assert_allclose(lazy.compute(), expected)


def test_dask_refuses_when_it_computes():
    x = da.arange(8.0, chunks=3)
    with pytest.raises(ValueError, match=r"labels\[7\] is 7; expected less than 7"):
        axfold.group_reduce(x, da.arange(8, chunks=2), "sum", groups=7).compute()
    with pytest.raises(ValueError, match="segment_reduce: segment 1 has no members"):
        axfold.segment_reduce(x, [4, 0, 4], "max").compute()
    with pytest.raises(ValueError, match="where selects nothing"):
        axfold.segment_reduce(x, [4, 4], "max", where=x < 4).compute()
    with pytest.raises(ValueError, match="NaN"):
        axfold.segment_reduce(da.where(x < 4, np.nan, x), [4, 4], "nanargmax").compute()


@pytest.mark.usefixtures("small_cohorts")
def test_dask_reads_a_chunk_only_for_the_groups_that_it_has():
    def tasks(length):
        x = da.ones((length, 3), chunks=(40, 3))
        return len(dask.optimize(axfold.group_reduce(x, np.arange(length) // 2, "mean"))[0].dask)

    assert tasks(4000) < 12 * tasks(400)
    first = da.concatenate([da.ones((40, 3)), failing((40, 3), float)])
    assert (
        axfold.group_reduce(first, np.arange(80) // 2, "sum")[:2].compute().tolist()
        == [[2] * 3] * 2
    )


def test_dask_with_masks_times_empty_axes_and_query_planning(run_python):
    masked = da.ma.masked_inside(da.arange(6.0, chunks=2), 2, 3)
    labels = [0, 0, 1, 1, 3, 0]
    assert axfold.group_reduce(masked, labels, "max").compute().tolist() == [5, None, None, 4]
    filled = axfold.group_reduce(masked, labels, "argmax", fill_value=-1)
    assert filled.compute().tolist() == [5, None, -1, 4]
    bags = axfold.segment_reduce(masked, [2, 1], "sum", indices=da.from_array([5, 2, 3], 2))
    assert bags.compute().tolist() == [5, None]
    tied = axfold.segment_reduce(da.ones(6, chunks=2), [3], "argmax", indices=[3, 0, 5])
    assert tied.compute().tolist() == [3]
    days = da.from_array(np.arange(6).astype("M8[D]"), 2)
    assert_array_equal(
        axfold.group_reduce(days, labels, "nanmin"), np.array([0, 2, "NaT", 4], "M8[D]")
    )
    assert axfold.group_reduce(masked.astype(complex) * 1j, labels, "sum")[0].compute() == 6j
    assert axfold.segment_reduce(da.ones(0), [0], "max", fill_value=3).compute().tolist() == [3]
    assert axfold.group_reduce(da.ones(2), [-1, -1], "sum").compute().shape == (0,)
    code = """
        import dask
        dask.config.set({{"array.query-planning": {}}})
        import dask.array as da
        from axfold._dask import groups
        groups._LEAST_PARTIAL_BYTES = 1
        x = da.from_array(np.arange(6.0), chunks=2)
        print(axfold.group_reduce(x, [0, 0, 9, 9, 0, 9], "sum")[::9].compute().tolist(),
              axfold.segment_reduce(x, [2, 1], "argmax", indices=[1, 4, 3]).compute().tolist())
    """
    for planning in False, True:
        assert run_python(code.format(planning)) == "[5.0, 10.0] [4, 3]"


@pytest.mark.parametrize("lazy", [False, True])
def test_xarray_gets_a_group_dimension(lazy):
    coords = {"site": list("ab"), "time": pd.date_range("2020-01-01", periods=400)}
    x = xr.DataArray(sample((2, 400), np.dtype("f8")), coords, name="rain", attrs={"unit": "mm"})
    months = (x.time.dt.month - 1)[::-1]
    result = axfold.group_reduce(x.chunk(time=90) if lazy else x, months, "mean", "time")
    assert isinstance(result.data, da.Array) == lazy
    assert (result.name, result.attrs) == ("rain", x.attrs)
    expected = x.groupby("time.month").mean().rename(month="group").assign_coords(group=range(12))
    xr.testing.assert_allclose(result, expected)
    with pytest.raises(ValueError, match=r"labels has dimensions \('time',\); expected \("):
        axfold.group_reduce(x, months, "mean")
    assert axfold.segment_reduce(x, [2], "sum").dims == ("group", "time")


def test_xarray_weights_beside_indices_go_by_their_dimension():
    x, indices = xr.DataArray([0.0, 2, 4, 6], dims="t"), [3, 3, 3, 3]
    for given in x, x.expand_dims(c=1):
        for dim, expected in ("t", 240), ("word", 78):
            weights = xr.DataArray([1, 1, 1, 10], dims=dim)
            bag = axfold.segment_reduce(given, [4], "sum", "t", indices=indices, weights=weights)
            assert bag.item() == expected


def test_pandas_columns():
    sales = pd.Series([2**60 + 1, None, 5, 7], dtype="Int64")
    shops = pd.Series([0, 0, None, 2], dtype="Int64")
    assert axfold.group_reduce(sales, shops, "nansum").tolist() == [2**60 + 1, 0, 7]
    assert axfold.group_reduce(sales, shops, "nanmax", fill_value=-1)[0] == 2**60 + 1
    with pytest.raises(ValueError, match="group 1 has no members"):
        axfold.group_reduce(sales, shops, "nanmax")
    for kinds in (
        pd.Categorical([7, 5, None, 7]),
        pd.Series(["b", "a", None, "b"], dtype="category"),
    ):
        assert axfold.group_reduce(pd.Series([1.0, 2, 3, 4]), kinds, "mean").tolist() == [2, 2.5]


@pytest.mark.parametrize("name", ["sum", "mean", "nanmean", "var", "std", "max", "logsumexp"])
@pytest.mark.parametrize("kind", KEYS)
def test_torch_gradients(name, kind):
    function, keys, own = KEYS[kind]
    x = torch.from_numpy(sample((30, 2), np.dtype("f8"))).requires_grad_()
    assert torch.autograd.gradcheck(lambda x: function(x, keys, name, fill_value=0, **own), x)
    if "weights" in GROUPED_OPTIONS[name]:
        count = len(own.get("indices", x))
        weights = torch.linspace(1, 2, count, dtype=torch.float64).requires_grad_()
        assert torch.autograd.gradcheck(
            lambda x, w: function(x, keys, name, fill_value=0, weights=w, **own), (x, weights)
        )


def test_a_torch_bag_matches_embedding_bag_and_compiles():
    table = torch.from_numpy(sample((50, 16), np.dtype("f4"))).requires_grad_()
    indices, lengths = torch.tensor([3, 49, 3, 7, 0]), torch.tensor([3, 0, 2])
    expected = torch.nn.functional.embedding_bag(indices, table, lengths.cumsum(0) - lengths)

    def bags(table):
        return axfold.segment_reduce(table, lengths, "mean", indices=indices, fill_value=0)

    for function in bags, torch.compile(bags, backend="aot_eager", fullgraph=True):
        torch.testing.assert_close(function(table), expected)
        torch.testing.assert_close(
            *(
                torch.autograd.grad(y.sum(), table, retain_graph=True)
                for y in (function(table), expected)
            )
        )


@pytest.mark.parametrize("groups", [None, 11])
def test_the_torch_operator_keeps_its_contract(groups):
    x = torch.from_numpy(sample((2, 30), np.dtype("f4"))).requires_grad_()
    rest = None, None, None, None, 0.0, None, groups, 0, None, False
    torch.library.opcheck(
        torch.ops.axfold.reduce_groups, (x, "var", 1, torch.tensor(LABELS), *rest)
    )
