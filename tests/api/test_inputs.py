"""Arrays as people have them, in and out."""

import array
import collections

import numpy as np
import pandas as pd
import pytest
from reductions import DTYPES, EVERY, REDUCTIONS, assert_close, call, reference, sample

import axfold


def unaligned(x):
    record = np.zeros(x.shape, [("pad", "u1"), ("value", x.dtype)])
    record["value"] = x
    return record["value"]


def read_only(x):
    return np.frombuffer(x.tobytes(), x.dtype).reshape(x.shape)


WRITABLE_LAYOUTS = {
    "fortran": np.asfortranarray,
    "reversed": lambda x: np.flip(np.flip(x).copy()),
    "stepped": lambda x: np.repeat(x, 3, -1)[..., ::3],
    "swapped": lambda x: x.byteswap().view(x.dtype.newbyteorder()),
    "unaligned": unaligned,
}
LAYOUTS = {**WRITABLE_LAYOUTS, "read-only": read_only}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_any_layout_holds_ordinary_values(layout, dtype):
    x = sample((3, 19, 4), dtype)
    laid = LAYOUTS[layout](x)
    for name in REDUCTIONS:
        for axis in range(3):
            result = call(name, laid, axis)
            assert result.dtype.isnative
            assert_close(result, reference(name, x, axis))
    assert axfold.transpose(laid).tobytes() == laid.T.tobytes()


def test_a_memory_mapped_file(tmp_path):
    x = sample((64, 16))  # it ends where a page does
    x.tofile(tmp_path / "x.bin")
    mapped = np.memmap(tmp_path / "x.bin", x.dtype, "r", shape=x.shape)
    out = np.memmap(tmp_path / "out.bin", x.dtype, "w+", shape=16)
    assert axfold.sum(mapped, 0, out=out) is out
    assert_close(out, x.sum(0))


def test_any_byte_but_zero_is_true():
    x = np.frombuffer(b"\x00\x02\xff" * 50, bool)
    assert (axfold.sum(x), axfold.argmax(x), axfold.max(x).tobytes()) == (100, 1, b"\x01")


class Convertible:
    def __array__(self, dtype=None, copy=None):
        return np.array([1.5, 2.5], np.float32)


@pytest.mark.parametrize(
    "x",
    [
        3,
        2.5,
        True,
        np.float16(2),
        [[1, 2], [3, 4.5]],
        (1, 2, 3),
        [np.ones(3, np.float32), np.zeros(3, np.float32)],
        range(5),
        collections.deque([1, 2]),
        array.array("h", [1, -2, 3]),
        bytearray(b"abc"),
        memoryview(np.arange(6.0))[::2],
        pd.Series([1.5, 2.5, np.nan]),
        pd.DataFrame({"a": [1, 2], "b": [0.5, 4.0]}),
        np.arange(4.0).reshape(2, 2).view(np.matrix),
        Convertible(),
    ],
    ids=lambda x: type(x).__name__,
)
def test_whatever_asarray_takes(x):
    plain = np.asarray(x)
    for name in [*EVERY, "transpose"]:
        result, expected = call(name, x), call(name, plain)
        assert type(result) is type(expected)
        np.testing.assert_array_equal(result, expected, strict=True)


def test_a_nested_list_is_one_weight_and_a_list_of_matrices_is_several():
    x = [[4.0, 1.0]]
    assert axfold.equalization_scale(x, [[1, 4], [0, 9]]).tolist() == [0.5, 3]
    assert axfold.equalization_scale(np.array(x), [np.eye(2), [[0, 9]]]).tolist() == [0.5, 3]


@pytest.mark.parametrize("layout", WRITABLE_LAYOUTS)
@pytest.mark.parametrize("name", REDUCTIONS)
def test_out_in_any_layout(name, layout):
    x = sample((3, 5, 20))
    for keepdims in [False, True]:
        expected = call(name, x, 1, keepdims=keepdims)
        out = WRITABLE_LAYOUTS[layout](np.zeros_like(expected))
        assert call(name, x, 1, keepdims=keepdims, out=out) is out
        np.testing.assert_array_equal(out, expected)


def test_out_of_rank_zero_stays_an_array():
    out = np.zeros(())
    assert axfold.sum(np.ones(3), out=out) is out
    assert out == 3


@pytest.mark.parametrize("name", REDUCTIONS)
def test_out_may_overlap_the_input(name):
    for axis, place in [(0, np.s_[1]), (1, np.s_[0, ::-1]), (0, np.s_[:, 2])]:
        x = np.random.default_rng(0).standard_normal((300, 300))
        expected = call(name, x, axis)
        out = x[place][:, None].view(expected.dtype)[:, 0]
        np.testing.assert_array_equal(call(name, x, axis, out=out), expected)


@pytest.mark.parametrize("dtype", ["f4", "c16", "S3"])
def test_transpose_into_its_input_or_a_strided_out(dtype):
    x = np.arange(90 * 90).reshape(90, 90).astype(dtype)
    expected = x.T.copy()
    stepped = WRITABLE_LAYOUTS["stepped"](np.zeros_like(x))
    for out in [stepped, x]:
        assert axfold.transpose(x, out=out) is out
        np.testing.assert_array_equal(out, expected)
