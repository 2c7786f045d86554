"""Replacing `np.` with `axfold.` gives the same values, dtypes, shapes and scalars."""

import itertools

import numpy as np
import pytest
from reductions import (
    BFLOAT16,
    DTYPES,
    EVERY,
    FLOATS,
    IN_NUMPY,
    PAIRS,
    REDUCTIONS,
    assert_close,
    call,
    reference,
    sample,
)

import axfold
from axfold import _native

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")  # NumPy's, on empty slices


def expected_dtype(name, dtype):
    if name in ("any", "all"):
        return np.dtype(bool)
    if "arg" in name or "count" in name:
        return np.dtype(np.int64)
    if dtype in FLOATS:
        return dtype
    if name in ("abs_max", "ptp"):
        return np.dtype(dtype.str.replace("i", "u"))
    if name == "sum_squares" and dtype.itemsize >= 4:
        return np.dtype(np.float64)
    like = {"norm_l1": "sum", "sum_squares": "sum", "norm_l2": "mean", "logsumexp": "mean"}
    if name in like or name in IN_NUMPY:
        return getattr(np, like.get(name, name))(np.ones(1, dtype)).dtype
    return _native.result_spec(name, np.ones(1, dtype), {}, {}).dtype


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
@pytest.mark.parametrize("name", REDUCTIONS)
def test_values_dtypes_and_scalars(name, dtype):
    x = sample((3, 4, 5), dtype)
    for axis, keepdims in itertools.product([None, 0, 1, -1], [False, True]):
        result = call(name, x, axis, keepdims=keepdims)
        is_scalar = axis is None and not keepdims
        assert result.dtype == expected_dtype(name, dtype)
        assert type(result) is (result.dtype.type if is_scalar else np.ndarray)
        assert_close(result, reference(name, x, axis, keepdims=keepdims))


@pytest.mark.parametrize("name", [name for name in REDUCTIONS if "arg" not in name])
def test_every_tuple_of_axes(name):
    x = sample((2, 3, 4))
    for count in range(4):
        for axes in itertools.permutations([0, -2, 2], count):
            assert_close(call(name, x, axes), reference(name, x, axes))


@pytest.mark.parametrize("name", [name for name in REDUCTIONS if "arg" in name])
def test_an_index_over_several_axes_is_flat_in_c_order(name):
    x = np.asfortranarray(sample((4, 3, 5)))
    expected = reference(name, x.transpose(1, 0, 2).reshape(3, 20), 1)
    assert_close(call(name, x, (0, 2)), expected)
    assert_close(call(name, x, (2, 0)), expected)


@pytest.mark.parametrize("axis", [np.int8(1), np.array(1), [1], np.array([-1]), range(1, 2)])
def test_an_axis_may_be_anything_that_holds_integers(axis):
    assert axfold.sum(np.ones((2, 3)), axis).tolist() == [3, 3]


@pytest.mark.parametrize("axis", [None, (), 0, -1, np.int64(0)])
def test_rank_zero(axis):
    result = axfold.sum(np.array(2.5, np.float32), axis)
    assert (type(result), result) == (np.float32, 2.5)


@pytest.mark.parametrize("name", IN_NUMPY)
@pytest.mark.parametrize("shape", [(2, 0), (0, 2), (0, 0)])
def test_empty_axes(name, shape):
    x = np.zeros(shape, np.float32)
    try:
        expected = reference(name, x, 1)
    except ValueError:
        with pytest.raises(ValueError, match=f"^{name}: .* empty"):
            call(name, x, 1)
    else:
        assert_close(call(name, x, 1), expected)


@pytest.mark.parametrize("name", REDUCTIONS)
def test_nan(name):
    x = sample((6, 9))
    x[[0, 2, 2, 5], [0, 3, 7, 8]] = np.nan
    assert_close(call(name, x, 1), reference(name, x, 1))


@pytest.mark.parametrize("name", ["sum", "prod", "mean", "nansum", "nanmean", "sum_squares"])
def test_dtype_option(name):
    for given, wanted in itertools.product(DTYPES, FLOATS if "mean" in name else DTYPES[1:]):
        x = sample((3, 8), np.uint8).astype(given)
        result = call(name, x, 1, dtype=wanted)
        assert result.dtype == wanted
        assert_close(result, reference(name, x, 1))


def test_nanprod_in_a_requested_dtype():
    x = np.float16([300, np.nan, 300])
    assert axfold.nanprod(x, dtype=np.float32) == 90_000
    assert axfold.nanprod(x, dtype=bool) is np.True_
    assert axfold.nanprod(np.uint8([16, 17]), dtype=np.uint8) == 16
    with pytest.raises(TypeError, match=r"^nanprod: dtype is int32; expected a float type"):
        axfold.nanprod(x, dtype=np.int32)


@pytest.mark.parametrize("name", ["moments", "nanmoments"])
def test_moments_take_a_correction(name):
    assert call(name, [1, 3], ddof=1) == call(name, [1.0, 3.0], correction=1) == (2, 2)


def test_integers_wrap_in_the_requested_dtype():
    x = np.full(300, 201, np.uint8)
    for name, dtype in itertools.product(["sum", "prod"], ["i1", np.uint16, int, bool]):
        assert call(name, x, dtype=dtype) == getattr(np, name)(x, dtype=dtype)


@pytest.mark.parametrize("name", ["var", "std", "nanvar", "nanstd"])
@pytest.mark.parametrize("keyword", ["correction", "ddof"])
def test_correction(name, keyword):
    x = np.arange(12, dtype=np.float32).reshape(3, 4)
    for amount in [1, 0.5, np.int64(2), np.float32(1), 4, 9]:
        assert_close(call(name, x, 1, **{keyword: amount}), reference(name, x, 1, ddof=amount))


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_pairs(dtype):
    x = sample((5, 7), dtype)
    if dtype in FLOATS:
        x[1, 2] = np.nan
    for pair in PAIRS:
        names = ["min", "max"] if pair.endswith("minmax") else ["mean", "var"]
        names = ["nan" * pair.startswith("nan") + name for name in names]
        for axis, keepdims in itertools.product([None, 0], [False, True]):
            for result, name in zip(call(pair, x, axis, keepdims=keepdims), names, strict=True):
                alone = call(name, x, axis, keepdims=keepdims)
                assert (type(result), result.dtype) == (type(alone), alone.dtype)
                assert_close(result, reference(name, x, axis, keepdims=keepdims))


def test_a_result_lies_in_the_order_of_its_input():
    x = sample((3, 4, 5)).transpose(2, 0, 1)
    assert axfold.sum(x, 1).strides == np.sum(x, 1).strides


OTHER_DTYPES = ["c8", "c16", "g", "M8[s]", ">f4", "S3", "U5", "V7", "i1,f8", "(2,)i2,S1"]


@pytest.mark.parametrize("dtype", [*DTYPES, *map(np.dtype, OTHER_DTYPES)], ids=str)
def test_transpose_moves_the_bits_of_any_fixed_size_dtype(dtype):
    noise = np.random.default_rng(0).integers(0, 256, (5, 18, 7, dtype.itemsize), np.uint8)
    x = noise.view(dtype)[..., 0]
    for axes in [None, (0, -1, 1), *itertools.permutations(range(3))]:
        result = axfold.transpose(x, axes)
        order = [axis % 3 for axis in axes or (2, 1, 0)]
        assert (result.dtype, result.shape) == (dtype, x.transpose(order).shape)
        assert result.flags.c_contiguous and not np.shares_memory(result, x)
        assert result.tobytes() == noise.transpose(*order, 3).tobytes()


@pytest.mark.parametrize("width", [1, 2, 4, 8])
def test_transposes_larger_than_the_caches(width):
    noise = np.random.default_rng(0).integers(0, 2**63, 3_000_000).view(f"u{width}")
    for inner, axes, shift in [
        ((1024,), (1, 0), 0),
        ((1001,), (1, 0), 1),
        ((3,), (1, 0), 0),
        ((3, 40_001), (0, 2, 1), 3),
        ((64, 200), (1, 0, 2), 1),
        ((31, 33, 35), (3, 2, 1, 0), 0),
    ]:
        x = noise[: noise.size - noise.size % np.prod(inner)].reshape(-1, *inner)
        expected = x.transpose(axes)
        out = np.zeros(x.size + shift, x.dtype)[shift:].reshape(expected.shape)
        assert np.array_equal(axfold.transpose(x, axes, out=out), expected), (x.shape, axes)


def test_equalization_scale():
    generator = np.random.default_rng(0)
    x, w, v = (generator.standard_normal(shape) for shape in [(2, 3, 9), (4, 9), (5, 9)])
    a, b = np.abs(x).max((0, 1)), np.abs(np.vstack([w, v])).max(0)
    for alpha in [0, 0.25, 0.5, 1]:
        assert_close(axfold.equalization_scale(x, [w, v], alpha=alpha), b ** (1 - alpha) / a**alpha)


@pytest.mark.parametrize(
    ("x", "w", "result"),
    [("f4", "f4", "f4"), ("f2", BFLOAT16, "f4"), ("i8", "?", "f4"), ("f4", "f8", "f8")],
)
def test_equalization_scale_is_float64_only_if_an_input_is(x, w, result):
    assert axfold.equalization_scale(np.ones(3, x), np.ones((2, 3), w)).dtype == result


def test_squares_of_wide_integers_wrap_only_on_request():
    audio = np.int32([2**30, -(2**30)] * 8)
    assert axfold.sum_squares(audio) == 2.0**64
    assert axfold.sum_squares(np.uint64([2**40])) == 2.0**80
    assert axfold.sum_squares(audio, dtype=np.int64) == 0
    assert axfold.sum_squares(np.uint32([2**32 - 1]), dtype=np.uint64) == (2**32 - 1) ** 2


@pytest.mark.parametrize("name", EVERY)
def test_keepdims_as_wrappers_pass_it(name):
    x = np.ones((2, 3))
    assert np.shape(call(name, x, keepdims=np._NoValue)) == np.shape(call(name, x))
    assert np.shape(call(name, x, keepdims=np.True_))[-2:] == (1, 1)
    with pytest.raises(TypeError, match=f"^{name}: keepdims is 'False'; expected"):
        call(name, x, keepdims="False")


@pytest.mark.parametrize("name", ["var", "std", "nanvar", "nanstd"])
def test_only_one_of_correction_and_ddof(name):
    x = np.array([1.0, 2.0])
    assert call(name, x, ddof=1, correction=np._NoValue) == call(name, x, ddof=0, correction=1)
    with pytest.raises(ValueError, match=f"^{name}: correction is 0 and ddof is 1"):
        call(name, x, ddof=1, correction=0)


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
@pytest.mark.parametrize("ddof", [2, 3])
def test_too_few_elements_for_a_variance(dtype, ddof):
    x = np.array([0, 1], dtype)
    assert axfold.var(x, ddof=ddof) == axfold.std(x, ddof=ddof) == np.inf
    assert np.isnan(axfold.nanvar(x, ddof=ddof)) and np.isnan(axfold.nanstd(x, ddof=ddof))
