"""Medians, quantiles and top-k of each kind of array."""

import dask
import dask.array as da
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
import torch
import xarray as xr
from calls import assert_same_bits, results, sample

import axfold

MASK = np.arange(30)[:, None] % 3 != 1
CALLS = [
    ("median", (), {}),
    ("nanmedian", (), {"axis": (0, 2), "keepdims": True}),
    ("quantile", (0.3,), {"axis": 1, "where": MASK}),
    ("nanquantile", (np.float32([[0.1, 0.9]]),), {"axis": -1, "method": "hazen"}),
    ("percentile", ([10, 50],), {"axis": (), "method": "lower"}),
    ("nanpercentile", (np.float32(99),), {"axis": 1, "keepdims": True}),
    ("topk", (7,), {"axis": 1}),
    ("topk", (2,), {"largest": False}),
    ("topk", (0, 0), {}),
]


@pytest.mark.parametrize("dtype", [np.dtype("f4"), np.dtype("i2")], ids=str)
@pytest.mark.parametrize(("name", "arguments", "options"), CALLS)
def test_each_kind_gives_numpys_bits(name, arguments, options, dtype):
    x = sample((4, 30, 5), dtype)
    expected = results(name, x, *arguments, **options)
    for wrapped in torch.from_numpy(x), da.from_array(x, (3, 2, 4)):
        for actual, wanted in zip(
            results(name, wrapped, *arguments, **options), expected, strict=True
        ):
            assert type(actual) is type(wrapped)
            assert actual.shape == wanted.shape and str(wanted.dtype) in str(actual.dtype)
            assert_same_bits(actual, wanted)
    for actual, wanted in zip(
        results(name, jnp.asarray(x), *arguments, **options), expected, strict=True
    ):
        assert_same_bits(actual, wanted.astype(actual.dtype))


@pytest.mark.parametrize(("name", "arguments", "options"), CALLS[:-1])
def test_gradients_match_differences(name, arguments, options):
    x = torch.from_numpy(sample((2, 30, 3), np.dtype("f8"))).requires_grad_()
    assert torch.autograd.gradcheck(
        lambda x: results(name, x, *arguments, **options)[0], x, fast_mode=True
    )


def test_ties_share_and_gaps_get_nothing():
    x = torch.tensor([2.0, 1, 2, torch.nan, 4, 9], dtype=torch.bfloat16, requires_grad=True)
    axfold.nanquantile(x, torch.tensor([0.5, 0.875]), where=[1, 1, 1, 1, 1, 1]).sum().backward()
    assert x.grad.tolist() == [0.5, 0, 0.5, 0, 0.5, 0.5]
    with pytest.raises(TypeError, match="quantile: q requires a gradient"):
        axfold.quantile(x, torch.tensor(0.5, requires_grad=True))


def test_compiled_with_no_break():
    def function(x, q):
        values, indices = axfold.topk(x, 3)
        tails = axfold.quantile(x, [0.1, 0.9], 1).sum(0) + axfold.nanquantile(x, q, 1).sum(0)
        return values.sum(1) + axfold.median(x, 1) + tails + axfold.percentile(x, 20, 1), indices

    axfold.sum(torch.ones(1))
    compiled = torch.compile(function, fullgraph=True, dynamic=True, backend="aot_eager")
    for shape in (4, 9), (5, 12):
        x, q = torch.randn(shape, requires_grad=True), torch.tensor([0.2, 0.4])
        outputs = [call(x, q) for call in (compiled, function)]
        torch.testing.assert_close(*outputs)
        torch.testing.assert_close(*(torch.autograd.grad(y.sum(), x) for y, _ in outputs))


def test_compiled_with_a_k_and_a_q_that_change():
    def function(x, k, q):
        return axfold.topk(x, k)[0].sum() + axfold.quantile(x, q)

    axfold.sum(torch.ones(1))
    compiled, x = torch.compile(function, fullgraph=True, backend="eager"), torch.randn(5, 7)
    for k, q in (2, 0.3), (3, 0.4), (4, 0.5):
        torch.testing.assert_close(compiled(x, k, q), function(x, k, q))
    with pytest.raises(ValueError, match="topk: k is"):
        axfold.topk(x, 2**70)
    assert axfold.quantile(np.arange(3.0), torch.tensor(0.5, dtype=torch.bfloat16)) == 1


def test_operators_keep_torchs_rules():
    axfold.sum(torch.ones(1))
    x, q = torch.randn(5, 4).T.requires_grad_(), torch.tensor([0.3])
    torch.library.opcheck(torch.ops.axfold.topk.default, (x, 2, 0, True))
    arguments = x, "quantile", q, False, [1], False, "linear", None
    torch.library.opcheck(torch.ops.axfold.quantile.default, arguments)


def test_dask_checks_at_once_and_computes_later():
    x = da.from_delayed(dask.delayed(pytest.fail)("it was computed"), (40, 3), float).rechunk(7)
    assert axfold.quantile(x, [0.5], 0).shape == (1, 3)
    assert axfold.topk(x, 20, 0)[1].shape == (20, 3)
    with pytest.raises(ValueError, match="quantile: q has 2"):
        axfold.quantile(x, 2)
    with pytest.raises(ValueError, match="topk: k is 41"):
        axfold.topk(x, 41, 0)
    with pytest.raises(ValueError, match="topk: the chunks have unknown sizes"):
        axfold.topk(x[x[:, 0] > 0], 1, 0)


def test_dask_says_when_a_slice_is_too_large():
    x = da.arange(1000.0, chunks=100)
    with dask.config.set({"array.chunk-size": "4KiB"}):
        with pytest.raises(
            ValueError, match=r"^median: one slice has 7.81 kiB, which is too large"
        ):
            axfold.median(x)
        assert axfold.median(x.rechunk(-1)).compute() == 499.5
        assert axfold.topk(x, 2)[1].compute().tolist() == [999, 998]


def test_dask_ties_go_to_the_lower_index_through_a_deep_tree():
    x = da.from_array(np.arange(300) % 2, chunks=2)
    assert axfold.topk(x, 100)[1].compute().tolist() == list(range(1, 200, 2))


def test_dask_with_masks_and_query_planning(run_python):
    code = """
        import dask
        dask.config.set({{"array.query-planning": {}}})
        import dask.array as da
        x = da.from_array(np.arange(12.0).reshape(2, 6), chunks=(1, 2))
        middle, (_, places) = axfold.quantile(x, [0.5], 1), axfold.topk(x, 2)
        print(middle.compute().tolist(), places.compute().tolist())
    """
    for planning in False, True:
        assert run_python(code.format(planning)) == "[[2.5, 8.5]] [[5, 4], [5, 4]]"
    masked = da.ma.masked_less(da.from_array(np.arange(12.0).reshape(2, 6), chunks=2), 7)
    assert axfold.median(masked, 1).compute().tolist() == [None, 9]
    with pytest.raises(TypeError, match="topk: the input is a masked array"):
        axfold.topk(masked, 1)


@pytest.mark.parametrize("lazy", [False, True])
def test_xarray_gets_a_quantile_dimension(lazy):
    values = sample((12, 3), np.dtype("f8"))
    values[3, 1] = np.nan
    x = xr.DataArray(values, {"time": range(12), "site": list("abc")}, name="rain")
    given = x.chunk(time=5) if lazy else x
    for q in 0.25, [0.1, 0.9]:
        xr.testing.assert_allclose(axfold.nanquantile(given, q, "time"), x.quantile(q, "time"))
    xr.testing.assert_allclose(
        axfold.nanpercentile(given, [25], "time"), x.quantile([0.25], "time")
    )
    xr.testing.assert_allclose(axfold.nanmedian(given, "time"), x.median("time"))
    best, places = axfold.topk(given, 2, "time")
    assert best.dims == places.dims == x.dims and list(best.coords) == ["site"]
    assert axfold.median(given.rename(None), "time").name is None and best.name == "rain"
    with pytest.raises(ValueError, match=r"quantile: q has shape \(1, 1\)"):
        axfold.quantile(given, [[0.5]])


def test_a_nullable_column():
    column = pd.array([1, None, 4, 10], "Int64")
    assert axfold.nanmedian(column) == 4 and np.isnan(axfold.median(column))
    large = pd.array([2**62 + 1, None, 2**62 + 3], "Int64")
    assert_same_bits(axfold.nanquantile(large, 0.5, method="higher"), np.int64(2**62 + 3))
    assert np.isnan(axfold.nanquantile(column, 0.5, method="lower", where=[0, 1, 0, 0]))
