"""Each library's CUDA arrays give what the CPU gives."""

import exact_cases
import numpy as np
import pytest

import axfold
from axfold._specs import ROWS

REDUCTIONS = [name for name in ROWS if len(ROWS[name].parts) == 1]


def sample(shape, dtype="f4"):
    return np.random.default_rng(0).choice([1] * 12 + [0, 2, 3], shape).astype(dtype)


def assert_same(gpu, result, expected):
    actual, expected = gpu.get(result), gpu.held(expected)
    tolerance = 4 * np.finfo(expected.dtype).eps if expected.dtype.kind == "f" else 0
    np.testing.assert_allclose(actual, expected, tolerance, strict=True)


@pytest.mark.parametrize("dtype", ["?", "u1", "i4", "f2", "f4", "f8"])
@pytest.mark.parametrize("name", REDUCTIONS)
def test_reductions(gpu, name, dtype):
    function, x = getattr(axfold, name), gpu.held(sample((3, 5, 37), dtype))
    on_gpu = gpu.put(x)
    for axis, keepdims in [(None, False), (0, True), ((0, 2), False)]:
        result = function(on_gpu, axis, keepdims=keepdims)
        assert type(result) is type(on_gpu)
        assert_same(gpu, result, function(x, axis, keepdims=keepdims))


# For each kernel, with rows that are aligned for 16 bytes and with rows that are not.
SHAPES = [(304, 528), (301, 530), (40000, 3), (3, 40001), (9, 300, 49), (13, 17000), (0, 4), (4, 0)]


@pytest.mark.parametrize("dtype", ["u1", "f2", "f4", "f8"])
@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_each_kind_of_kernel(gpu, shape, dtype):
    x = gpu.held(sample(shape, dtype))
    on_gpu, wide = gpu.put(x), "f4" if dtype == "f2" else None
    for axis in (0, -1, (0, -1)):
        assert_same(gpu, axfold.sum(on_gpu, axis, dtype=wide), axfold.sum(x, axis, dtype=wide))
    assert_same(gpu, axfold.transpose(on_gpu), x.T)


@pytest.mark.parametrize("shape", [(300, 49), (70, 4001), (35, 15000)], ids=str)
def test_a_row_has_the_same_bits_alone_or_in_a_batch(gpu, shape):
    x = np.random.default_rng(0).standard_normal(shape)
    for function in axfold.sum, axfold.var:
        assert gpu.get(function(gpu.put(x), 1))[5] == gpu.get(function(gpu.put(x[5])))


def test_options_and_pairs(gpu):
    x = sample((20, 9))
    on_gpu = gpu.put(x)
    assert_same(gpu, axfold.sum(on_gpu, 0, dtype="f8"), axfold.sum(x, 0, dtype="f8"))
    assert_same(gpu, axfold.var(on_gpu, 0, ddof=1), axfold.var(x, 0, ddof=1))
    for function in (axfold.minmax, axfold.moments, axfold.nanminmax, axfold.nanmoments):
        for actual, expected in zip(function(on_gpu, 1), function(x, 1), strict=True):
            assert_same(gpu, actual, expected)


def test_masks_weights_and_softmax(gpu):
    x, mask, weights = sample((20, 9)), np.arange(20)[:, None] % 3 != 0, sample(9) + 1
    calls = [(name, {"where": mask}) for name in (*REDUCTIONS, "softmax", "log_softmax")]
    calls += [(name, {"weights": weights}) for name in ("sum", "average", "nanvar")]
    calls += [("max", {"where": x > 2, "initial": 1}), ("softmax", {"dtype": "f8"})]
    for name, options in calls:
        function = getattr(axfold, name)
        placed = {
            key: gpu.put(value) if type(value) is np.ndarray else value
            for key, value in options.items()
        }
        for given in options, placed:
            assert_same(gpu, function(gpu.put(x), 0, **given), function(x, 0, **options))


def test_exact_has_the_same_digest(gpu):
    if gpu.held(np.zeros(1)).dtype != np.float64:
        pytest.skip("the cases are in float64 too")
    assert exact_cases.digest(gpu.put, gpu.get) == exact_cases.DIGEST


def test_complex_numbers(gpu):
    x = sample((20, 9)) * np.complex64(1 - 2j)
    for function in axfold.sum, axfold.var:
        assert_same(gpu, function(gpu.put(x), 0), function(x, 0))


def test_views(gpu):
    x = sample((40, 50))
    for view in (lambda a: a.T, lambda a: a[3:, 1::2]):
        assert_same(gpu, axfold.norm_l2(view(gpu.put(x)), 0), axfold.norm_l2(view(x), 0))


@pytest.mark.parametrize("dtype", ["u1", "f2", "f4", "f8", "c16"])
def test_transposes(gpu, dtype):
    x = gpu.held(np.arange(4 * 35 * 3).reshape(4, 35, 3).astype(dtype))
    result = gpu.get(axfold.transpose(gpu.put(x), (2, 0, 1)))
    np.testing.assert_array_equal(result, x.transpose(2, 0, 1), strict=True)


def test_equalization(gpu):
    x, w = np.random.default_rng(0).standard_normal((2, 30, 17), np.float32)
    expected = axfold.equalization_scale(x, w)
    assert_same(gpu, axfold.equalization_scale(gpu.put(x), gpu.put(w)), expected)
    seen = axfold.ChannelRange().update(gpu.put(x))
    assert_same(gpu, axfold.equalization_scale(seen, gpu.put(w)), expected)


@pytest.mark.parametrize("dtype", ["?", "i4", "f4"])
def test_a_channel_range_takes_a_mask_on_the_gpu(gpu, dtype):
    x = np.random.default_rng(0).standard_normal((4, 6, 50), np.float32)
    for mask in np.arange(200).reshape(4, 50) % 7 > 0, np.ones((4, 50), bool):
        seen = axfold.ChannelRange(1).update(gpu.put(x), gpu.put(mask.astype(dtype)))
        seen.update(gpu.put(9 * x), gpu.put(np.zeros_like(mask, dtype)))
        np.testing.assert_array_equal(seen.max, x.transpose(0, 2, 1)[mask].max(0))
    with pytest.raises(ValueError, match=r"mask holds 0\.5"):
        seen.update(gpu.put(x), gpu.put(np.full((4, 50), 0.5, np.float32)))


def test_a_padded_batch_stays_on_the_gpu(gpu, emulation):
    x, mask = gpu.put(sample((8, 256, 16))), gpu.put(np.arange(8 * 256).reshape(8, 256) != 5)
    emulation.bytes_read.clear()
    axfold.ChannelRange().update(x, mask).update(x, mask)
    assert len(emulation.bytes_read) <= 2 and sum(emulation.bytes_read) <= 16


def test_refusals(gpu):
    with pytest.raises(np.exceptions.AxisError, match="sum: axis 2"):
        axfold.sum(gpu.put(sample((2, 3))), 2)
    with pytest.raises(TypeError, match=r"max: x has dtype .*complex64"):
        axfold.max(gpu.put(sample(3, "c8")))
    with pytest.raises(ValueError, match=r"max: .*initial"):
        axfold.max(gpu.put(sample(3)), where=gpu.put(np.zeros(3, bool)))
    with pytest.raises((TypeError, ValueError), match=r"cumsum: .*(CUDA|GPU)"):
        axfold.cumsum(gpu.put(sample(3)))
    for name, arguments in ("median", ()), ("nanquantile", ([0.5],)), ("topk", (1,)):
        with pytest.raises(TypeError, match=rf"{name}: x is a CUDA array"):
            getattr(axfold, name)(gpu.put(sample(3)), *arguments)
    with pytest.raises(TypeError, match="sum: out is"):
        axfold.sum(gpu.put(sample((2, 3))), 0, out=np.zeros(3, "f4"))
