"""`where`, `initial` and `dtype`. tests/core holds the kernels to their bounds."""

import numpy as np
import pytest
from reductions import (
    BFLOAT16,
    DTYPES,
    EVERY,
    IN_NUMPY,
    REDUCTIONS,
    assert_close,
    call,
    reference,
    sample,
)

import axfold
from axfold._specs import ROWS

TAKE_INITIAL = ["sum", "prod", "min", "max", "nansum", "nanprod", "nanmin", "nanmax"]
NEED_ELEMENTS = [
    "min",
    "max",
    "abs_max",
    "minmax",
    "ptp",
    "argmin",
    "argmax",
    "nanargmin",
    "nanargmax",
]


@pytest.mark.parametrize("name", REDUCTIONS)
@pytest.mark.parametrize("shape", [(4, 70, 5), (70, 1), (4, 70, 1), (70, 5)], ids=str)
def test_against_what_is_selected(name, shape):
    generator = np.random.default_rng(0)
    x, mask = generator.uniform(0.5, 1.5, (4, 70, 5)).astype("f4"), generator.random(shape) < 0.6
    whole = np.broadcast_to(mask, x.shape)
    expected = np.empty((4, 5))
    for i, k in np.ndindex(4, 5):
        expected[i, k] = value = reference(name, x[i, whole[i, :, k], k])
        if ROWS[name].gives_index:  # which counts every element
            expected[i, k] = np.flatnonzero(whole[i, :, k])[value]
    for spoiler in np.nan, np.inf:
        assert_close(call(name, np.where(whole, x, np.float32(spoiler)), 1, where=mask), expected)


@pytest.mark.parametrize("name", EVERY)
def test_a_mask_that_is_all_true_changes_no_bit(name):
    x = np.random.default_rng(1).uniform(0.9, 1.1, (9, 301, 7)).astype("f4")
    for axis in 0, 1, (1, 2), None:
        for mask in True, np.ones((301, 1), bool), np.full(x.shape, 2, "u1"), [-1] * 7:
            np.testing.assert_array_equal(call(name, x, axis, where=mask), call(name, x, axis))


@pytest.mark.parametrize("name", EVERY)
@pytest.mark.parametrize("dtype", ["f4", "i2"])
def test_nothing_selected(name, dtype):
    x, mask = sample((2, 3), dtype), np.array([[True], [False]])
    skips = name in ("nanmin", "nanmax", "nanminmax")
    if name in NEED_ELEMENTS or (skips and dtype == "i2"):
        with pytest.raises(ValueError, match=f"^{name}: "):
            call(name, x, 1, where=mask)
        return
    expected = np.nan if skips else call(name, x[1, :0])
    np.testing.assert_array_equal(np.array(call(name, x, 1, where=mask))[..., 1], expected)


@pytest.mark.parametrize("name", ["nanmin", "nanmax"])
def test_an_axis_of_length_0_still_needs_initial(name):
    with pytest.raises(ValueError, match=f"^{name}: "):
        call(name, np.empty((2, 0)), 1, where=np.empty((2, 0), bool))
    assert call(name, np.empty((2, 0)), 1, initial=4).tolist() == [4, 4]
    assert call(name, [np.nan], initial=4) == 4


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_a_mean_counts_zeros_of_either_sign(dtype):
    x = np.tile(np.array([-0.0, 0, 6, 9, -0.0], dtype), (50, 7))
    for given in x, np.ma.masked_equal(x, 6):
        for axis, view in (1, given), (0, given.T):
            means = axfold.mean(view, axis, where=np.asarray(view) != 9)
            assert set(means) == {1.5 if given is x else 0}
    assert axfold.mean(np.ma.masked_equal(x, 9), where=np.arange(35) % 5 != 1) == 2


def test_a_refused_selection_leaves_out_alone():
    out = np.full(2, 7.0)
    with pytest.raises(ValueError, match=r"^max: "):
        axfold.max(np.ones((2, 3)), 1, where=[[True], [False]], out=out)
    assert out.tolist() == [7, 7]


@pytest.mark.parametrize("name", TAKE_INITIAL)
@pytest.mark.parametrize("dtype", [d for d in DTYPES if d != BFLOAT16], ids=str)
def test_initial_is_as_in_numpy(name, dtype):
    x, mask = sample((6, 9), dtype), np.random.default_rng(2).random((6, 9)) < 0.2
    for initial in (False, True) if dtype.kind == "b" else (0, 3):
        for options in {}, {"where": mask}:
            expected = getattr(np, name)(x, 1, initial=initial, **options)
            actual = call(name, x, 1, initial=initial, **options)
            np.testing.assert_array_equal(actual, expected, strict=True)


def test_initial_keeps_its_digits():
    assert axfold.max(np.zeros(2, "i8"), initial=2**62 + 1) == 2**62 + 1
    assert axfold.max(np.zeros(2, "u8"), initial=np.uint64(2**64 - 1)) == 2**64 - 1


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"where": np.ones(3)}, TypeError, "where has dtype float64; expected"),
        ({"where": [True] * 4}, ValueError, r"where has shape \(4,\); expected"),
        ({"where": np.ones((1, 2, 3), bool)}, ValueError, r"where has shape \(1, 2, 3\); expected"),
        ({"initial": "1"}, TypeError, "initial is '1'; expected"),
        ({"initial": np.ma.masked}, TypeError, "initial is masked; expected"),
        ({"initial": 300}, ValueError, "initial is 300; expected"),
        ({"initial": np.nan}, ValueError, "initial is nan; expected"),
    ],
)
def test_refusals(options, error, message):
    with pytest.raises(error, match=f"^max: {message}"):
        axfold.max(np.ones((2, 3), "u1"), **options)


def test_out_may_overlap_the_mask():
    mask = np.random.default_rng(3).integers(0, 2, (300, 300))
    expected = mask.sum(0)
    assert np.array_equal(axfold.sum(np.ones_like(mask), 0, where=mask, out=mask[0]), expected)


ADD_OR_MULTIPLY = [
    *(name for name in IN_NUMPY if name.endswith(("sum", "mean", "prod", "var", "std"))),
    *("norm_l1", "norm_l2", "sum_squares", "logsumexp"),
]


@pytest.mark.parametrize("name", [*ADD_OR_MULTIPLY, "moments", "nanmoments"])
@pytest.mark.parametrize("dtype", ["f2", BFLOAT16, "i2"], ids=str)
def test_dtype_is_that_of_the_work_and_the_result(name, dtype):
    x = np.random.default_rng(4).uniform(1, 3, (5, 40)).astype(dtype)
    for wide in "f4", "f8":
        actual = np.asarray(call(name, x, 1, dtype=wide))
        assert actual.dtype == wide
        assert_close(actual, reference(name, x, 1))


@pytest.mark.parametrize("source", DTYPES, ids=str)
@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_a_transpose_converts_as_astype_does(source, dtype):
    x = np.random.default_rng(5).uniform(0, 120, (3, 37, 21)).astype(source)
    actual = axfold.transpose(x, (2, 0, 1), dtype=dtype)
    assert actual.flags.c_contiguous
    np.testing.assert_array_equal(actual, x.transpose(2, 0, 1).astype(dtype), strict=True)


def test_an_integer_is_rounded_once_on_its_way_to_float32():
    x = np.array([2**60 + 2**36 + 1])
    assert axfold.transpose(x, dtype="f4") == x.astype("f4") == 2**60 + 2**37
