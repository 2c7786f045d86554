"""The few parts of CuPy that axfold and tests/gpu use, over the emulated GPU.

An array is a NumPy view of device memory, of which only the layout is ever read.
"""

import math
import types

import emulated_gpu as gpu
import numpy as np
from numpy.lib.array_utils import byte_bounds

_streams = [[gpu.Stream(device, is_default=True)] for device in range(gpu.DEVICES)]


def _current_stream(device_id=None):
    return _streams[gpu.current_device() if device_id is None else device_id][-1]


class Device:
    def __init__(self, id):
        self.id = id

    def __eq__(self, other):
        return isinstance(other, Device) and self.id == other.id

    def __enter__(self):
        self._outer = gpu.current_device()
        gpu.set_device(self.id)
        return self

    def __exit__(self, *_):
        gpu.set_device(self._outer)


class Stream(gpu.Stream):
    def __init__(self, non_blocking):
        super().__init__(gpu.current_device())
        self.ptr = self.handle

    def __enter__(self):
        _streams[self.device].append(self)
        return self

    def __exit__(self, *_):
        _streams[self.device].pop()


cuda = types.SimpleNamespace(
    Device=Device,
    Stream=Stream,
    get_current_stream=lambda id: types.SimpleNamespace(ptr=_current_stream(id).handle),
)


class ndarray:
    def __init__(self, view, device):
        self._view, self.device = view, device
        self.shape, self.ndim, self.dtype = view.shape, view.ndim, view.dtype

    def __getitem__(self, index):
        index = index if isinstance(index, tuple) else (index,)
        kept = index if ... in index else (*index, ...)  # a scalar would be read
        return ndarray(self._view[kept], self.device)

    @property
    def T(self):
        return ndarray(self._view.T, self.device)

    @property
    def real(self):
        return ndarray(self._view.real, self.device)

    def reshape(self, shape):
        return ndarray(self._view.reshape(shape), self.device)

    def view(self, dtype):
        return ndarray(self._view.view(dtype), self.device)

    def __dlpack__(self, *, stream):
        assert stream == -1, "the consumer uses the current stream"
        return gpu.relabelled(self._view.__dlpack__(), gpu.CUDA, self.device.id)

    def _values(self):
        low, high = byte_bounds(self._view)
        host = _current_stream(self.device.id).read(low, high - low)
        offset = self._view.ctypes.data - low
        return np.ndarray(self.shape, self.dtype, host, offset, self._view.strides).copy()

    def get(self):
        gpu.bytes_read.append(self._view.nbytes)
        return self._values()

    def tolist(self):
        return self.get().tolist()

    def __ne__(self, number):
        return asarray(self._values() != number)

    def __and__(self, other):
        return asarray(self._values() & other._values())

    def any(self):
        return asarray(self._values().any())

    def all(self):
        return asarray(self._values().all())


def empty(shape, dtype):
    stream = _current_stream()
    memory = gpu.new_bytes(math.prod(shape) * np.dtype(dtype).itemsize, stream)
    return ndarray(np.ndarray(shape, dtype, memory), Device(stream.device))


def asarray(values):
    host = np.array(values, order="C")
    array = empty(host.shape, host.dtype)
    _current_stream().write(array._view.ctypes.data, host)
    return array


def broadcast_to(array, shape):
    strides = np.broadcast_to(array._view, shape).strides
    return ndarray(np.lib.stride_tricks.as_strided(array._view, shape, strides), array.device)


def stack(arrays):
    return asarray(np.stack([array._values() for array in arrays]))


def concatenate(arrays):
    return asarray(np.concatenate([array._values() for array in arrays]))


def from_dlpack(source):
    device_type, device_id = source.__dlpack_device__()
    assert device_type == gpu.CUDA
    capsule = source.__dlpack__(stream=_current_stream(device_id).handle or 1)
    as_host = types.SimpleNamespace(
        __dlpack__=lambda **_: gpu.relabelled(capsule, gpu.CPU, 0),
        __dlpack_device__=lambda: (gpu.CPU, 0),
    )
    return ndarray(np.from_dlpack(as_host), Device(device_id))
