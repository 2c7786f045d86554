"""Each library's CUDA arrays give what the CPU gives."""

import exact_cases
import numpy as np
import pytest

import axfold
from axfold._specs import ROWS

REDUCTIONS = [name for name in ROWS if len(ROWS[name].parts) == 1]


def sample(shape, dtype="f4"):
    return np.random.default_rng(0).choice([1] * 12 + [0, 2, 3], shape).astype(dtype)


def assert_same(actual, expected):
    tolerance = 4 * np.finfo(expected.dtype).eps if expected.dtype.kind == "f" else 0
    np.testing.assert_allclose(actual, expected, tolerance, strict=True)


@pytest.mark.parametrize("dtype", ["?", "u1", "i4", "f2", "f4", "f8"])
@pytest.mark.parametrize("name", REDUCTIONS)
def test_reductions(gpu, name, dtype):
    function, x = getattr(axfold, name), sample((3, 5, 37), dtype)
    on_gpu = gpu.put(x)
    for axis, keepdims in [(None, False), (0, True), ((0, 2), False)]:
        result = function(on_gpu, axis, keepdims=keepdims)
        assert type(result) is type(on_gpu)
        assert_same(gpu.get(result), function(x, axis, keepdims=keepdims))


@pytest.mark.parametrize(
    "shape", [(700, 1030), (70000, 3), (3, 70000), (9, 300, 49), (0, 4), (4, 0)], ids=str
)
def test_each_kind_of_kernel(gpu, shape):
    x = sample(shape)
    on_gpu = gpu.put(x)
    for axis in (0, -1, (0, -1)):
        assert_same(gpu.get(axfold.sum(on_gpu, axis)), axfold.sum(x, axis))
    assert_same(gpu.get(axfold.transpose(on_gpu)), x.T)


def test_options_and_pairs(gpu):
    x = sample((20, 9))
    on_gpu = gpu.put(x)
    assert_same(gpu.get(axfold.sum(on_gpu, 0, dtype="f8")), axfold.sum(x, 0, dtype="f8"))
    assert_same(gpu.get(axfold.var(on_gpu, 0, ddof=1)), axfold.var(x, 0, ddof=1))
    for function in (axfold.minmax, axfold.moments, axfold.nanminmax, axfold.nanmoments):
        for actual, expected in zip(function(on_gpu, 1), function(x, 1), strict=True):
            assert_same(gpu.get(actual), expected)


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
            assert_same(gpu.get(function(gpu.put(x), 0, **given)), function(x, 0, **options))


def test_exact_has_the_same_digest(gpu):
    assert exact_cases.digest(gpu.put, gpu.get) == exact_cases.DIGEST


def test_complex_numbers(gpu):
    x = sample((20, 9)) * np.complex64(1 - 2j)
    for function in axfold.sum, axfold.var:
        assert_same(gpu.get(function(gpu.put(x), 0)), function(x, 0))


def test_views(gpu):
    x = sample((40, 50))
    for view in (lambda a: a.T, lambda a: a[3:, 1::2]):
        assert_same(gpu.get(axfold.norm_l2(view(gpu.put(x)), 0)), axfold.norm_l2(view(x), 0))


@pytest.mark.parametrize("dtype", ["u1", "f2", "f4", "f8", "c16"])
def test_transposes(gpu, dtype):
    x = np.arange(4 * 35 * 3).reshape(4, 35, 3).astype(dtype)
    result = gpu.get(axfold.transpose(gpu.put(x), (2, 0, 1)))
    np.testing.assert_array_equal(result, x.transpose(2, 0, 1), strict=True)


def test_equalization(gpu):
    x, w = np.random.default_rng(0).standard_normal((2, 30, 17), np.float32)
    expected = axfold.equalization_scale(x, w)
    assert_same(gpu.get(axfold.equalization_scale(gpu.put(x), gpu.put(w))), expected)
    seen = axfold.ChannelRange().update(gpu.put(x))
    assert_same(gpu.get(axfold.equalization_scale(seen, gpu.put(w))), expected)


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
