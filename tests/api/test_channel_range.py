"""ChannelRange against NumPy on all the data at once."""

import pickle
import tracemalloc
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import axfold
from axfold import ChannelRange

DTYPES = [np.float16, ml_dtypes.bfloat16, np.float32, np.float64, ">f4", ">f8"]


def normal(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape, np.float32)


def assert_range_of(seen, rows):
    assert_array_equal(seen.min, rows.min(0))
    assert_array_equal(seen.max, rows.max(0))


@pytest.mark.parametrize("dtype", DTYPES)
def test_batches_of_any_rank_give_the_range_and_scale_of_all_the_data(dtype):
    rows, w = normal(61, 7).astype(dtype), normal(5, 7, seed=1)
    seen = ChannelRange()
    for batch in rows[0], rows[1:13], rows[13:13], rows[13:].reshape(2, 4, 6, 7)[::-1]:
        seen.update(batch)
    assert_range_of(seen, rows.astype(np.float64))
    for weights, alpha in (w, 0.5), ([w, 2 * w[:2]], 0.8), (w.tolist(), 0):
        expected = axfold.equalization_scale(rows, weights, alpha=alpha)
        actual = axfold.equalization_scale(seen, weights, alpha=alpha)
        assert_array_equal(actual, expected, strict=True)


def test_a_float64_batch_widens_the_range():
    seen = ChannelRange().update(np.ones((1, 1), np.float16))
    assert seen.max.dtype == np.float32
    assert seen.update([[1e300]]).max.tolist() == [1e300]


@pytest.mark.parametrize("axis", range(-4, 4))
@pytest.mark.parametrize("share", [0.02, 0.6, 1])
def test_padding_is_not_data(axis, share):
    x = normal(9, 40, 30, 20)  # several gathered blocks
    channels_last = np.moveaxis(x, axis, -1)
    mask = np.random.default_rng(1).random(channels_last.shape[:-1]) < share
    channels_last[~mask] = np.nan
    for flags in mask, np.asfortranarray(mask, np.int64):
        assert_range_of(ChannelRange(axis).update(x, flags), channels_last[mask])


def test_nothing_but_padding_is_no_data():
    seen = ChannelRange().update(normal(2, 3), [0, 0]).update(normal(3), False)
    with pytest.raises(ValueError, match=r"ChannelRange\.min: the range has seen no data"):
        _ = seen.min
    with pytest.raises(ValueError, match="equalization_scale: the range has seen no data"):
        axfold.equalization_scale(seen, normal(2, 3))


def test_nan_and_infinity_stay_in_their_channels():
    seen = ChannelRange().update([[1, np.nan, -np.inf]]).update([[2.0, 3, 4]])
    assert_array_equal([seen.min, seen.max], [[1, np.nan, -np.inf], [2, np.nan, 4]])


@pytest.mark.parametrize("mask", [None, np.arange(8192) % 5 > 0])
def test_a_batch_is_not_copied(mask):
    x = normal(8192, 256)
    tracemalloc.start()
    ChannelRange().update(x, mask)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < x.nbytes / 4


def test_merging_equals_observing_both():
    rows = normal(20, 4)
    first, second = ChannelRange().update(rows[:9]), ChannelRange(0).update(rows[9:].T)
    assert_range_of(ChannelRange().merge(first).merge(ChannelRange()).merge(second), rows)
    assert_range_of(first, rows[:9])


def test_the_range_shares_no_memory_with_its_caller():
    row = np.ones(3)
    seen = ChannelRange().update(row)
    row[:] = seen.min[:] = seen.max[:] = 7
    assert_range_of(seen, np.ones((1, 3)))


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda r: r.update(normal(2, 4)), ValueError, "got 4 channels; expected 3"),
        (lambda r: r.update(np.ones((2, 3), int)), TypeError, "dtype int64; expected float16"),
        (lambda r: r.update(1.0), np.exceptions.AxisError, "update: axis -1 is out of bounds"),
        (lambda r: r.update(np.ma.ones((2, 3))), TypeError, "masked array"),
        (lambda r: r.update(normal(2, 3), [1, 1, 0]), ValueError, r"\(3,\); expected \(2,\)"),
        (lambda r: r.update(normal(2, 3), [0, -np.inf]), ValueError, "mask holds -inf"),
        (lambda r: r.merge(ChannelRange().update([1.0])), ValueError, "merge: got 1 channels"),
        (lambda r: r.merge(normal(2, 3)), TypeError, "expected a ChannelRange"),
        (lambda r: ChannelRange(1.5), TypeError, "axis is 1.5"),
    ],
)
def test_a_refusal_leaves_the_range_as_it_was(call, error, message):
    seen = ChannelRange().update(np.zeros(3))
    with pytest.raises(error, match=message):
        call(seen)
    assert_range_of(seen, np.zeros((1, 3)))


@pytest.mark.parametrize("count", [0, 5])
def test_a_saved_or_pickled_range_carries_on(tmp_path, count):
    rows = normal(9, 4)
    seen = ChannelRange(0).update(rows[:count].T)
    seen.save(tmp_path / "range")
    assert [path.name for path in tmp_path.iterdir()] == ["range"]
    for copy in ChannelRange.load(tmp_path / "range"), pickle.loads(pickle.dumps(seen)):
        assert_range_of(copy.update(rows[count:].T), rows)


def test_format_version_1_still_opens():
    seen = ChannelRange.load(Path(__file__).parent / "data" / "channel_range_v1.npz")
    assert_array_equal(seen.min, np.float32([-1.5, 0, 2]), strict=True)
    assert seen.update(np.full((1, 3, 2), 1.0)).max.tolist() == [4, 1, np.inf]


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"format_version": 2}, "format version is 2; expected 1"),
        ({"weights": [1]}, "format_version is not a file"),
        ({"format_version": 1, "axis": 0, "bounds": np.ones(3)}, r"float64 \(3,\); expected"),
        ({"format_version": 1, "axis": "x", "bounds": np.ones((2, 3))}, "axis is 'x'"),
    ],
)
def test_other_archives_are_refused(tmp_path, fields, message):
    np.savez(tmp_path / "other.npz", **fields)
    with pytest.raises(ValueError, match=message):
        ChannelRange.load(tmp_path / "other.npz")


def test_a_truncated_file_is_refused(tmp_path):
    path = tmp_path / "range.npz"
    ChannelRange().update(normal(2, 3)).save(path)
    whole = path.read_bytes()
    for size in range(0, len(whole), 50):
        path.write_bytes(whole[:size])
        with pytest.raises(ValueError, match=r"cannot read .*range\.npz as a saved range"):
            ChannelRange.load(path)


@pytest.mark.parametrize("channels", [3, 1999])  # the larger is not read in one piece
def test_a_damaged_file_is_refused_or_still_right(tmp_path, channels):
    path, rows = tmp_path / "range.npz", normal(2, channels)
    ChannelRange().update(rows).save(path)
    whole, refusals = path.read_bytes(), 0
    for place in {*range(600), *range(len(whole) - 200, len(whole))}:
        for bits in 0x01, 0x08, 0xFF:
            path.write_bytes(whole[:place] + bytes([whole[place] ^ bits]) + whole[place + 1 :])
            try:
                seen = ChannelRange.load(path)
            except ValueError as error:
                refusals += "as a saved range" in str(error)
            else:
                assert_range_of(seen, rows)
    assert refusals > 1000


def test_a_bad_axis_is_named_in_the_error():
    with pytest.raises(np.exceptions.AxisError) as caught:
        ChannelRange(2).update(normal(2, 3))
    assert (caught.value.axis, caught.value.ndim) == (2, 2)
