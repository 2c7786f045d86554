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


def test_a_mask_within_is_refused():
    chunk = dask.delayed(np.ma.masked_equal)([10.0, 20, -9999, 30], -9999)
    lazy = da.from_delayed(chunk, (4,), float)
    for x in xr.DataArray(lazy), xr.Variable("time", lazy), [lazy]:
        with pytest.raises(TypeError, match="nanmean: the input is a masked array"):
            axfold.nanmean(x)


def test_a_coordinate_may_be_called_mask():
    assert axfold.sum(xr.DataArray([1, 2], {"mask": ("x", [True, False])}, "x")) == 3
