"""Streams, devices and `out`, as CuPy shows them."""

from concurrent.futures import ThreadPoolExecutor

import cupy
import numpy as np
import pytest

import axfold
from axfold._native import cuda

X = np.arange(35 * 40, dtype=np.float32).reshape(35, 40)


def test_work_goes_on_the_current_stream():
    with cupy.cuda.Stream(non_blocking=True):
        total = axfold.sum(axfold.transpose(cupy.asarray(X)), 0)
        assert np.array_equal(total.get(), X.sum(1))


def test_no_call_waits(emulation):
    x = cupy.asarray(X)
    before = emulation.counters.synchronizations, len(emulation.bytes_read)
    axfold.equalization_scale(axfold.transpose(axfold.transpose(x)), x)
    axfold.nanargmax(axfold.moments(x, 0)[1])
    axfold.mean(axfold.softmax(x), weights=x[0], where=axfold.any(x, 0))
    assert (emulation.counters.synchronizations, len(emulation.bytes_read)) == before


def test_temporaries_are_cupys(emulation):
    x = cupy.asarray(np.ones((2, 100_000), np.float32))
    before = emulation.counters.allocations
    assert axfold.sum(x).get() == 200_000
    assert axfold.equalization_scale(x.T, x.T).tolist() == [1, 1]
    assert emulation.counters.allocations == before


def test_cupys_lack_of_memory_is_passed_on(monkeypatch):
    def empty(shape, dtype, empty=cupy.empty):
        if dtype == "uint8":
            raise MemoryError("no temporaries")
        return empty(shape, dtype)

    x = cupy.asarray(np.ones((100_000, 2), np.float32))
    with monkeypatch.context() as patched:
        patched.setattr(cupy, "empty", empty)
        with pytest.raises(MemoryError, match="no temporaries"):
            axfold.equalization_scale(x, x)
    assert axfold.equalization_scale(x, x).tolist() == [1, 1]


def test_a_channel_range_keeps_its_bounds_on_the_device():
    seen = axfold.ChannelRange().update(cupy.asarray(X)).update(cupy.asarray(-X), X[:, 0] < 80)
    assert isinstance(seen._bounds, cupy.ndarray)
    assert np.array_equal(seen.min, -X[1]) and np.array_equal(seen.max, X[-1])


def test_a_result_of_our_own_is_ready_on_any_stream_and_outlives_its_own():
    """As for JAX."""
    with cupy.cuda.Stream(non_blocking=True) as ours:
        x = cupy.asarray(X)
        kernels = cuda.Kernels(0, ours.ptr, lambda a: a.__dlpack__(stream=-1), None)
        moved = kernels.run("transpose", x, {}, {})
        total = kernels.run("sum", x, {}, {})
    del ours, kernels
    with cupy.cuda.Stream(non_blocking=True):
        assert np.array_equal(cupy.from_dlpack(moved).get(), X.T)
        assert cupy.from_dlpack(total).get() == X.sum()


def test_reversed_views():
    assert np.array_equal(axfold.argmax(cupy.asarray(X)[::-1, ::-2], 0).get(), np.zeros(20))


def test_what_is_not_yet_on_the_gpu_is_copied_there():
    x = cupy.asarray(X)
    assert np.array_equal(axfold.average(x, 0, returned=True)[1].get(), np.full(40, 35))
    assert np.array_equal(axfold.sum(x, 0, weights=np.float32(2)).get(), 2 * X.sum(0))


@pytest.mark.skipif(not hasattr(cupy, "RawKernel"), reason="too large for the emulation")
def test_more_elements_than_32_bits_count():
    x = cupy.ones((2**16 + 1, 2**16), np.uint8)
    x[-1, -2] = 7
    assert axfold.sum(x).get() == x.size + 6 and axfold.argmax(x).get() == x.size - 2
    assert axfold.argmax(x, 0)[-2].get() == 2**16 and axfold.max(x, 1)[-1].get() == 7
    assert axfold.transpose(x)[-2, -1].get() == 7


def test_out():
    x, out = cupy.asarray(X), cupy.asarray(np.zeros(80, np.float32))
    axfold.max(x, 0, out=out[::2])
    assert np.array_equal(out.get().reshape(40, 2).T, [X[-1], np.zeros(40)])
    with pytest.raises(ValueError, match=r"out has shape \(80,\); expected \(40,\)"):
        axfold.max(x, 0, out=out)
    with pytest.raises(TypeError, match="out has dtype int32; expected float32"):
        axfold.transpose(x, out=cupy.empty((40, 35), "i4"))


def test_backward():
    x, out = cupy.asarray(X), cupy.empty(X.shape, X.dtype)
    kernels = cuda.Kernels(0, 0, lambda a: a.__dlpack__(stream=-1), None)
    arrays = {"y": axfold.max(x, 0), "dy": cupy.asarray(X[1]), "out": out}
    kernels.run("reduce_backward", x, {"reduction": "max", "axis": 0}, arrays)
    assert np.array_equal(out.get(), (X.max(0) == X) * X[1])


@pytest.mark.skipif(cuda.device_count() < 2, reason="there is one GPU")
def test_the_input_decides_the_device():
    with cupy.cuda.Device(1):
        x = cupy.asarray(X)
    total = axfold.sum(x, 0)
    assert total.device.id == 1 and np.array_equal(total.get(), X.sum(0))
    with pytest.raises(ValueError, match="w is on GPU 0; expected it on GPU 1"):
        axfold.equalization_scale(x, cupy.asarray(X))


def test_a_thread_that_chose_no_device_gets_no_context_on_the_first(emulation):
    with cupy.cuda.Device(1):
        x = cupy.asarray(X)
    before = emulation.counters.context_requests[0]
    with ThreadPoolExecutor(1) as new_thread:
        total = new_thread.submit(axfold.sum, x, 0, where=X >= 0).result()
    assert emulation.counters.context_requests[0] == before
    assert np.array_equal(total.get(), X.sum(0))
