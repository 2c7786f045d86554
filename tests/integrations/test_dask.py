import math
import pickle
from fractions import Fraction

import dask
import dask.array as da
import exact_cases
import numpy as np
import pytest
from calls import DTYPES, FLOATS, REDUCTIONS, assert_same_bits, calls_with_options, results, sample
from ml_dtypes import finfo

import axfold
from axfold._dask import tasks, tree
from axfold._specs import ROWS

f16, bf16, f32, f64 = FLOATS
nan, inf = np.nan, np.inf


@pytest.fixture(autouse=True)
def one_thread_and_chunks_as_given(monkeypatch):
    monkeypatch.setattr(tree, "_JOINED_SLICE", 1)  # or these small arrays would be joined whole
    with dask.config.set(scheduler="synchronous"):
        yield


def assert_agrees(name, x, chunks, axis=None, **options):
    """With the same call on the whole array: exactly, but for the rounding of float arithmetic."""
    lazy = results(name, da.from_array(x, chunks), axis, **options)
    for promised, expected in zip(lazy, results(name, x, axis, **options), strict=True):
        actual = np.asarray(promised.compute())
        assert (promised.dtype, promised.shape) == (actual.dtype, actual.shape)
        assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
        if actual.dtype not in FLOATS or name.endswith(("min", "max")):
            rtol = atol = 0
        else:
            about = finfo(actual.dtype)
            rtol, atol = 8 * float(about.eps), 2 * float(about.smallest_subnormal)
            rtol = max(rtol, 1e-14) if name.endswith(("var", "std", "moments", "prod")) else rtol
        if rtol:
            np.testing.assert_allclose(actual.astype(f64), expected.astype(f64), rtol, atol, True)
        else:
            assert_same_bits(actual, expected)


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
@pytest.mark.parametrize("name", REDUCTIONS)
def test_every_function_and_dtype(name, dtype):
    x = sample((7, 4, 5), dtype)
    if dtype in FLOATS:
        x = abs(x)  # so that a relative error means something
    chunks = ((3, 0, 1, 3), 4, 2)
    for axis, keepdims in (None, False), (0, True), ((-1, 0), False), (1, False), ((), False):
        assert_agrees(name, x, chunks, axis, keepdims=keepdims)


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
@pytest.mark.parametrize("name", REDUCTIONS)
def test_special_values_in_any_chunk(name, dtype):
    """Each column is one way to draw four values, which lie in three chunks."""
    about = finfo(dtype)
    values = [nan, inf, -inf, 0.0, -0.0, 1.0, about.max, about.smallest_subnormal]
    x = np.array(np.meshgrid(*[np.array(values, f64)] * 4)).reshape(4, -1).astype(dtype)
    if name.startswith("nanarg"):
        x = x[:, ~np.isnan(x).all(0)]
    assert_agrees(name, x, ((1, 2, 1), -1), 0)


@pytest.mark.parametrize("name", [name for name in ROWS if ROWS[name].takes_dtype])
@pytest.mark.parametrize("given", [f64, f16, np.dtype("i2"), np.dtype(">f4")], ids=str)
def test_dtype_option(name, given):
    x = (1 + abs(sample((6, 3), f64))).astype(given)
    integers = ["i1", "u8"] if name in ("sum", "nansum", "prod") else []
    for dtype in *FLOATS, *integers, *(["?"] if name in ("sum", "prod") else []):
        assert_agrees(name, x, 2, 0, dtype=dtype)


@pytest.mark.parametrize("name", ["var", "std", "nanvar", "nanstd", "moments", "nanmoments"])
@pytest.mark.parametrize("correction", [-1, 1, 2.5, 3, 4])
def test_correction(name, correction):
    x = np.array([[1, 2, nan], [nan, 3, nan], [4, 7, nan]], f32)
    assert_agrees(name, x, 1, 0, correction=correction)


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_small_chunks_are_not_lost_beside_a_large_one(dtype):
    """Each rounds away when added to 1, on every level of the tree."""
    small = float(finfo(dtype).eps) / 4096
    x = np.full(600 * 16, small * 2).astype(dtype)
    x[:16] = 0
    x[0] = 1
    exact = math.fsum(x.astype(f64))
    assert exact > 1 + 4 * float(finfo(dtype).eps)
    for name in "sum", "nansum", "norm_l1":
        (total,) = results(name, da.from_array(x, 16))
        assert total.compute() == dtype.type(exact)


@pytest.mark.parametrize(
    ("name", "x", "chunk", "expected"),
    [
        ("sum", np.array([3e38, 3e38, -3e38, -3e38, 1], f32), 2, 1),
        ("sum", np.array([1e308, 1e308, -1e308, -1e308, 1e300]), 2, 1e300),
        ("sum", np.array([6e4, 6e4, -6e4], f16), 2, 6e4),
        ("sum", np.ones(4096, bf16), 257, 4096),
        ("sum", np.array([2**63 - 1, 2**63 - 1, -(2**63)]), 2, 2**63 - 2),
        ("mean", np.full(5, 1.5e308), 2, 1.5e308),
        ("mean", np.full(4, 2**62), 2, 2**62),
        ("norm_l2", np.array([3e20, 4e20], f32), 1, f32.type(5e20)),
        ("norm_l2", np.ldexp([3.0, 4.0], 700), 1, 5 * 2.0**700),
        ("norm_l2", np.ldexp([3.0, 4.0], -1074), 1, 5 * 2.0**-1074),
        ("sum_squares", np.full(64, 2.0**-540), 1, 2.0**-1074),
        ("std", np.array([1.5e308, 1.5e308, -1.5e308, -1.5e308]), 2, 1.5e308),
        ("std", np.array([3e38, -3e38] * 2, f32), 2, f32.type(3e38)),
        ("std", np.ldexp([1.0, -1.0] * 2, -800), 2, 2.0**-800),
        ("prod", np.repeat([2.0, 0.5], 3000), 2500, 1),
        ("prod", np.array([1e300, 1e300, 0.0]), 2, 0),
        (
            "logsumexp",
            np.array([0.0, -100, -100, -100]),
            2,
            pytest.approx(3 * math.exp(-100), 5e-16, 0),
        ),
    ],
)
def test_range_holds_across_chunks(name, x, chunk, expected):
    (result,) = results(name, da.from_array(x, chunk))
    assert result.compute() == expected


@pytest.mark.parametrize(("dtype", "offset"), [(f16, 1e3), (f32, 1e7), (f64, 4e15)])
@pytest.mark.parametrize("name", ["var", "nanvar"])
def test_variance_survives_an_offset(name, dtype, offset):
    steps = np.random.default_rng(0).integers(0, 4, 500)
    exact = Fraction(int((steps**2).sum()), 500) - Fraction(int(steps.sum()), 500) ** 2
    (result,) = results(name, da.from_array((offset + steps).astype(dtype), 7))
    assert result.compute() == pytest.approx(float(dtype.type(float(exact))), 1e-6)


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_variance_of_a_constant_is_zero(dtype):
    about = finfo(dtype)
    constants = [*sample(50, f64), about.max, about.tiny * 1.1, about.smallest_subnormal]
    x = np.tile(np.array(constants, f64).astype(dtype), (1001, 1))
    assert not axfold.std(da.from_array(x, (47, -1)), 0).compute().any()
    x[:100] = nan
    assert not axfold.nanstd(da.from_array(x, (47, -1)), 0).compute().any()


@pytest.mark.parametrize("value", [1, nan])
def test_the_first_of_a_tie_may_lie_in_a_later_chunk(value):
    x = np.zeros((4, 6))
    x[1, 0] = x[0, 5] = value
    assert axfold.argmax(da.from_array(x, (2, 3))).compute() == 5


def test_chunks_are_joined_only_if_the_states_would_outweigh_them(monkeypatch):
    monkeypatch.undo()
    x = da.ones((64, 100), dtype=f32, chunks=(4, -1))
    is_joined = [
        any(layer.startswith("rechunk") for layer in function(x, 0).dask.layers)
        for function in (axfold.sum, axfold.var)
    ]
    assert is_joined == [False, True]


@pytest.mark.parametrize(
    ("chunks", "starts_threads"), [(-1, True), (512, False), ((-1, 512), False)]
)
def test_threads_start_only_if_there_are_too_few_chunks(chunks, starts_threads, run_python):
    run_python(f"""
        import os
        import dask.array as da, numpy as np, axfold

        axfold.set_num_threads(2)
        total = axfold.sum(da.from_array(np.ones((2048, 2048)), {chunks}), 0)
        before = len(os.listdir("/proc/self/task"))
        total.compute(scheduler="synchronous")
        assert (len(os.listdir("/proc/self/task")) > before) == {starts_threads}
    """)


@pytest.mark.parametrize("name", ["nanmean", "var", "argmax"])
def test_thin_chunks_are_joined_and_stay_small(name, monkeypatch):
    monkeypatch.undo()
    joined = tree.thickened(name, da.ones((100, 2000, 4000), chunks=(1, -1, -1)), (0,))
    assert joined.chunksize == (32, 63, 4000)
    monkeypatch.setattr(tree, "_JOINED_BYTES", 500)
    for axis in 0, (0, 2), 1, ():
        assert_agrees(name, abs(sample((70, 9, 3), f32)), (1, (4, 0, 5), 2), axis)


def test_indices_beyond_32_bits():
    zeros = da.from_array(np.broadcast_to(np.uint8(0), 2**28), -1, name=False)
    x = da.concatenate([zeros] * 17 + [da.ones(1, dtype=np.uint8)])
    assert axfold.argmax(x).compute() == 17 * 2**28


def test_empty_and_unknown_extents():
    assert_agrees("mean", np.zeros((2, 0), f32), (1, (0, 0)), 1)
    assert_agrees("var", np.zeros((4, 0), f32), 2, 0)
    assert_agrees("argmax", np.zeros((4, 0), f32), 2, 0)
    assert_agrees("sum", np.array(3.0), (), 0)
    x = da.arange(10.0, chunks=3)
    assert dask.compute(*axfold.moments(x[x > 6])) == (8, 2 / 3)
    assert axfold.min(x[x > 6]).compute() == 7
    with pytest.raises(ValueError, match=r"min: .* empty"):
        axfold.min(x[x > 10]).compute()


@pytest.mark.parametrize("dtype", [f32, f64, np.dtype("i2")], ids=str)
@pytest.mark.parametrize("chunks", [(2, (3, 0, 1, 3), 2), (3, -1, 1)])
def test_the_options(dtype, chunks):
    x = abs(sample((4, 7, 5), dtype))
    for name, options in calls_with_options(x):
        assert_agrees(name, x, chunks, 1, **options)
        lazy = {k: da.from_array(v, 2) if type(v) is np.ndarray else v for k, v in options.items()}
        (actual, *_), (expected, *_) = results(name, x, 1, **lazy), results(name, x, 1, **options)
        np.testing.assert_allclose(np.asarray(actual), expected, 1e-5, strict=True)


@pytest.mark.parametrize("pieces", [1, 2, 7, 45])
def test_exact_has_one_digest_for_any_chunks(pieces):
    def chunked(x):
        return da.from_array(x, (20, -(-x.shape[1] // pieces)))

    assert exact_cases.digest(chunked) == exact_cases.DIGEST


def test_initial_counts_once():
    x = da.ones(9, chunks=2)
    totals = (axfold.sum(x, initial=5, exact=exact) for exact in (False, True))
    assert dask.compute(*totals, axfold.prod(x, initial=5)) == (14, 14, 5)


def test_a_running_total_goes_on_across_chunks():
    x = sample((5, 300), f64)
    for axis in None, 0, 1:
        actual = axfold.cumsum(da.from_array(x, (2, 70)), axis).compute()
        np.testing.assert_allclose(actual, x.cumsum(axis), 0, 1e-12)
    tenths = da.full(300_000, 0.1, dtype=f32, chunks=1000)
    assert axfold.cumsum(tenths)[-1].compute() == 30_000
    huge = da.from_array(np.array([1e308, 1e308, 0, -1e308]), 1)
    assert axfold.cumsum(huge).compute().tolist() == [1e308, inf, inf, 1e308]


def test_complex_numbers_and_times():
    waves = sample((6, 5), f64) + 1j * sample((6, 5), f64, 1)
    for name in "sum", "mean", "var", "std", "norm_l2", "cumsum":
        (actual,), (expected,) = results(name, da.from_array(waves, 2), 0), results(name, waves, 0)
        np.testing.assert_allclose(actual.compute(), expected, 1e-13, strict=True)
    days = sample((6, 5), np.dtype("i8")).astype("M8[D]")
    days[:3, 1] = "NaT"
    for name in "min", "nanmax", "argmax", "nanargmin", "ptp":
        (actual,), (expected,) = results(name, da.from_array(days, 2), 0), results(name, days, 0)
        np.testing.assert_array_equal(actual.compute(), expected, strict=True)


class Variable:
    """As netCDF4's."""

    def __init__(self, values):
        self.values = values

    def __array__(self, dtype=None, copy=None):
        return self.values


@pytest.mark.parametrize("wrap", [lambda x: x, Variable])
@pytest.mark.parametrize("joins", [False, True])
def test_a_mask_is_obeyed_though_the_meta_does_not_show_it(wrap, joins, monkeypatch):
    if joins:
        monkeypatch.undo()
    whole = np.ma.masked_equal([[1.0, 2], [3, 5], [10, 20], [-9999, -9999]], -9999)
    chunk = da.from_delayed(dask.delayed(wrap)(whole[2:]), (2, 2), f64)
    x = da.concatenate([da.from_array(whole.data[:2]), chunk])
    for name in *REDUCTIONS, "softmax":
        for axis in 0, 1, None:
            for lazy, expected in zip(
                results(name, x, axis), results(name, whole, axis), strict=True
            ):
                actual = lazy.compute()
                assert np.array_equal(*map(np.ma.getmaskarray, (actual, expected))), name
                np.testing.assert_allclose(*(np.ma.filled(a, 0) for a in (actual, expected)), 1e-14)
    for result in axfold.transpose(x), axfold.cumsum(x), axfold.equalization_scale(x, x):
        with pytest.raises(TypeError, match="the input is a masked array"):
            result.compute()


def test_a_slice_that_is_masked_in_every_chunk():
    x = da.ma.masked_less(da.from_array(np.array([[0, 1], [0, 0], [0, 3]]), 1), 1)
    for name, value in ("mean", 2), ("max", 3), ("argmax", 2):
        assert results(name, x, 0)[0].compute().tolist() == [None, value]
    assert axfold.count(x, 0).compute().tolist() == [0, 2]
    assert axfold.sum(x[:, 0]).compute() is np.ma.masked


def test_a_chunk_may_bring_a_mask_that_hides_nothing():
    chunk = dask.delayed(Variable)(np.ma.array([1.0, 2.0], mask=False))
    x = da.from_delayed(chunk, (2,), f64)
    assert (axfold.sum(x).compute(), axfold.transpose(x).compute().tolist()) == (3, [1, 2])


def test_transpose_and_scales():
    x, w = sample((4, 5, 6), f32), sample((3, 6), f64)
    lazy = da.from_array(x, (3, 2, 4))
    assert_same_bits(axfold.transpose(lazy, (1, -1, 0)).compute(), x.transpose(1, 2, 0))
    assert_same_bits(
        axfold.equalization_scale(lazy, [da.from_array(w, 5), x[0]], alpha=0.3).compute(),
        axfold.equalization_scale(x, [w, x[0]], alpha=0.3),
    )


def test_nothing_runs_until_asked():
    def unreadable():
        raise OSError("read")

    x = da.concatenate([da.from_delayed(dask.delayed(unreadable)(), (2, 3), f32)] * 2)
    lazy = [part for name in REDUCTIONS for part in results(name, x, 0)]
    lazy += axfold.transpose(x), axfold.equalization_scale(x, x), axfold.equalization_scale(x, [x])
    lazy += axfold.cumsum(x), axfold.softmax(x, 0), axfold.max(np.ones((4, 3)), where=x > 0)
    for result in lazy:
        with pytest.raises(OSError, match="read"):
            result.compute()


@pytest.mark.parametrize("chunks", [2, (-1, 2)])
def test_two_results_fold_each_chunk_once(chunks, monkeypatch):
    folded = []
    for kind in tasks.WithinChunks, tasks.AcrossChunks:
        monkeypatch.setattr(kind, "fold", lambda *a, f=kind.fold: (folded.append(a), f(*a))[1])
    x = da.from_array(sample((20, 4), f32), chunks)
    dask.compute(*axfold.moments(x, 0))
    assert len(folded) == x.npartitions


@pytest.mark.parametrize("chunks", [2, -1])
@pytest.mark.parametrize("name", REDUCTIONS)
def test_a_whole_reduction_gives_a_scalar(name, chunks):
    for result in results(name, da.ones((4, 6), chunks=chunks), keepdims=np._NoValue):
        assert type(result.compute()) is result.dtype.type


@pytest.mark.parametrize("axis", [None, (), 0, np.int64(0), np.array(-1)])
def test_rank_zero(axis):
    result = axfold.sum(da.from_array(np.array(2.5)), axis).compute()
    assert (type(result), result) == (np.float64, 2.5)


def test_query_planning(run_python):
    """Dask reads the setting as it is imported, and then has another class of array."""
    code = """
        import warnings
        import dask.array as da
        warnings.simplefilter("error")
        assert hasattr(da.Array, "expr")
        x = np.random.default_rng(0).standard_normal((70, 4, 6))
        for chunks in (1, 3, 2), (35, 1, 1), -1:
            lazy = da.from_array(x, chunks)
            for function in axfold.sum, axfold.nanvar, axfold.argmax, axfold.max:
                for axis, keepdims in (None, False), (0, False), ((1, 2), True):
                    result = function(lazy, axis, keepdims=keepdims)
                    expected = function(x, axis, keepdims=keepdims)
                    assert (result.shape, result.dtype) == (expected.shape, expected.dtype)
                    assert type(result.compute()) is type(expected)
                    np.testing.assert_allclose(result.compute(), expected, 1e-12, strict=True)
            for function, options in [
                (axfold.cumsum, {}),
                (axfold.softmax, {"where": x > 0}),
                (axfold.var, {"weights": x[0] ** 2, "where": x[:, :1] > 0}),
            ]:
                result = function(lazy, 0, **options).compute()
                np.testing.assert_allclose(result, function(x, 0, **options), 1e-12, 1e-14)
            np.testing.assert_allclose(axfold.mean(lazy * 1j).compute(), x.mean() * 1j)
            assert np.array_equal(axfold.transpose(lazy).compute(), x.T)
            scale = axfold.equalization_scale(lazy, x[0]).compute()
            assert np.array_equal(scale, axfold.equalization_scale(x, x[0]))
    """
    run_python(code, DASK_ARRAY__QUERY_PLANNING="True")


@pytest.mark.parametrize("offset", [0, 30, 1e5, 1e9])
@pytest.mark.parametrize("chunks", [(1, 9_999, 10_000), (5_000,) * 4])
def test_variance_keeps_its_bound_across_chunks(offset, chunks):
    x = offset + np.linspace(0, 1, 20_000)
    x[0] -= 40.1
    values = [Fraction(value) for value in x]
    exact = sum(value**2 for value in values) / x.size - (sum(values) / x.size) ** 2
    assert axfold.var(da.from_array(x, (chunks,))).compute() == pytest.approx(exact, 1e-14, 0)


def test_calls_that_differ_do_not_share_results():
    x = da.arange(8.0, chunks=3)
    variances = pickle.loads(pickle.dumps([axfold.var(x), axfold.var(x, ddof=1)]))
    assert dask.compute(*variances) == (5.25, 6)
    assert axfold.var(x).name == variances[0].name


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda x: axfold.sum(x, 2), np.exceptions.AxisError, r"sum: axis 2 .* \(4, 6\)"),
        (lambda x: axfold.minmax(x[:0], 0), ValueError, r"minmax: x has shape \(0, 6\)"),
        (lambda x: axfold.max(x * 1j), TypeError, "max: x has dtype complex"),
        (lambda x: axfold.sum(x, out=np.ones(())), TypeError, "sum: out is given"),
        (
            lambda x: axfold.cumsum(da.ma.masked_less(x, 0)),
            TypeError,
            "cumsum: the input is a masked array",
        ),
        (lambda x: axfold.argmax(x[x > 0]), ValueError, "argmax: .* unknown sizes"),
        (lambda x: axfold.sum(x, where=x.T > 0), ValueError, r"sum: where has shape \(6, 4\)"),
        (lambda x: axfold.max(x, where=x < 0).compute(), ValueError, "max: .* initial"),
        (lambda x: axfold.sum(x, where=np.broadcast_to(True, 7)), ValueError, "sum: where has"),
        (lambda x: axfold.sum(x[x > 0], weights=np.ones(24)), ValueError, "sum: .* unknown sizes"),
        (lambda x: axfold.softmax(x[x > 0]), ValueError, "softmax: .* unknown sizes"),
        (lambda x: axfold.transpose(x, (0, 0)), ValueError, "transpose: "),
        (lambda x: axfold.equalization_scale(x, x.T), ValueError, r"w has shape \(6, 4\)"),
        (lambda x: axfold.nanargmax(x * nan).compute(), ValueError, "nanargmax: .* only NaN"),
    ],
)
def test_mistakes_are_named(call, error, message):
    with pytest.raises(error, match=message):
        call(da.ones((4, 6), chunks=2))
