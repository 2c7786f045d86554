import dask
import dask.array as da
import numpy as np
import pytest
import xarray as xr
from calls import sample

import axfold


@pytest.fixture(params=["eager", "dask"])
def field(request):
    values = sample((72, 4, 5), np.float32)
    values[::5, 1] = values[:, 0, 0] = np.nan
    field = xr.DataArray(values, dims=("time", "lat", "lon"), coords={"time": range(72)})
    return field.chunk(time=20, lat=2) if request.param == "dask" else field


@pytest.mark.filterwarnings("ignore::RuntimeWarning")  # NumPy's, about slices with no number
@pytest.mark.parametrize("dim", ["time", ("lon", "time"), ...])
@pytest.mark.parametrize("keepdims", [False, True])
def test_reduce(field, dim, keepdims):
    actual = field.reduce(axfold.nanmean, dim=dim, keepdims=keepdims)
    assert isinstance(actual.data, da.Array) == isinstance(field.data, da.Array)
    xr.testing.assert_allclose(actual, field.mean(dim, keepdims=keepdims), atol=1e-6)
    xr.testing.assert_allclose(field.reduce(axfold.nanstd, dim, ddof=1), field.std(dim, ddof=1))


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_groups_and_windows(field):
    for parts in field.groupby(field.time % 3), field.coarsen(time=4):
        xr.testing.assert_equal(parts.reduce(axfold.nanmax), parts.max())


def test_a_mask_within_is_obeyed():
    chunk = dask.delayed(np.ma.masked_equal)([10.0, 20, -9999, 30], -9999)
    lazy = da.from_delayed(chunk, (4,), float)
    for x in xr.DataArray(lazy), xr.Variable("time", lazy):
        assert float(axfold.nanmean(x)) == 20
    with pytest.raises(TypeError, match="nanmean: the input is a masked array"):
        axfold.nanmean([lazy])


@pytest.fixture
def labelled(field):
    labels = {"lat": [10, 20, 30, 40], "height": 2, "area": (("lat", "lon"), np.ones((4, 5)))}
    return field.assign_coords(labels).rename("rain").assign_attrs(units="mm")


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_a_result_keeps_its_labels(labelled):
    x = labelled
    with xr.set_options(keep_attrs=True):
        pairs = [
            (axfold.mean(x, "time"), x.mean("time", skipna=False)),
            (axfold.nanmean(x, ("lon", 0)), x.mean(("lon", "time"))),
            (axfold.nanstd(x, "lat", keepdims=True), x.std("lat", keepdims=True)),
            (axfold.nanminmax(x)[1], x.max()),
            (axfold.nancumsum(x, "lat"), x.cumsum("lat")),
            (axfold.softmax(x, "lat"), np.exp(x) / np.exp(x).sum("lat", skipna=False)),
            (axfold.transpose(x, ("lon", "time", "lat")), x.transpose("lon", "time", "lat")),
        ]
    for actual, expected in pairs:
        assert isinstance(actual.data, da.Array) == isinstance(x.data, da.Array)
        assert (actual.name, actual.attrs) == ("rain", {"units": "mm"})
        xr.testing.assert_allclose(actual, expected, atol=1e-6)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_where_and_weights_align_by_name(labelled):
    weights = xr.DataArray([4.0, 3, 2, 1], {"lat": [40, 30, 20, 10]})
    wet = (labelled > 0).transpose("lon", "time", "lat")
    actual = axfold.nanmean(labelled, ("lat", "lon"), weights=weights, where=wet)
    xr.testing.assert_allclose(actual, labelled.where(wet).weighted(weights).mean(("lat", "lon")))
    filled = labelled.fillna(0)
    xr.testing.assert_allclose(
        axfold.average(filled, "lat", weights), filled.weighted(weights).mean("lat")
    )


def test_mistakes_are_named(labelled):
    with pytest.raises(ValueError, match="cumsum: out has dimensions"):
        axfold.cumsum(labelled, "lat", out=labelled.rename(lat="lon", lon="lat"))
    with pytest.raises(ValueError, match="sum: axis is 'depth'; expected one of"):
        axfold.sum(labelled, "depth")
    with pytest.raises(ValueError, match="sum: weights has other labels along 'lat'"):
        axfold.sum(labelled, weights=xr.DataArray(np.ones(4), {"lat": [1, 2, 3, 4]}))
    with pytest.raises(ValueError, match=r"sum: where has dimensions \('depth',\)"):
        axfold.sum(labelled, where=xr.DataArray([True], dims="depth"))


def test_a_coordinate_may_be_called_mask():
    assert axfold.sum(xr.DataArray([1, 2], {"mask": ("x", [True, False])}, "x")) == 3
