"""The few parts of CuPy that axfold and tests/gpu use, over the emulated GPU.

An array is a NumPy view of device memory, of which only the layout is ever read. None is freed.
"""

import contextlib
import ctypes
import itertools
import types
from ctypes import c_char_p, c_int, c_int32, c_int64, c_size_t, c_void_p, py_object

import numpy as np
from numpy.lib.array_utils import byte_bounds

from axfold import _native

_CPU, _CUDA = 1, 2

_library = ctypes.CDLL(_native.__file__)
_allocate = ctypes.CFUNCTYPE(c_void_p, c_size_t, c_int)(("emulation_allocate", _library))
_transfer = ctypes.CFUNCTYPE(None, c_void_p, c_void_p, c_size_t, c_void_p)(
    ("emulation_transfer", _library)
)
synchronizations = ctypes.CFUNCTYPE(c_int64)(("emulation_synchronizations", _library))
_opened = ctypes.PYFUNCTYPE(c_void_p, py_object, c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def _relabelled(capsule, device_type, device_id):
    """A DLTensor's device follows its pointer."""
    (c_int32 * 2).from_address(_opened(capsule, b"dltensor") + 8)[:] = device_type, device_id
    return capsule


class _Current(contextlib.AbstractContextManager):
    def __enter__(self):
        self.stack.append(self)
        return self

    def __exit__(self, *_):
        self.stack.pop()


class Device(_Current):
    def __init__(self, id):
        self.id = id


class Stream(_Current):
    handles = itertools.count(0, 128)

    def __init__(self, non_blocking=True):
        self.ptr = next(self.handles)


Device.stack, Stream.stack = [Device(0)], [Stream()]
cuda = types.SimpleNamespace(
    Device=Device, Stream=Stream, get_current_stream=lambda device_id=-1: Stream.stack[-1]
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

    def view(self, dtype):
        return ndarray(self._view.view(dtype), self.device)

    def __dlpack__(self, *, stream):
        assert stream == -1, "the consumer uses the current stream"
        return _relabelled(self._view.__dlpack__(), _CUDA, self.device.id)

    def get(self):
        low, high = byte_bounds(self._view)
        host = np.empty(high - low, np.uint8)
        _transfer(host.ctypes.data, low, host.size, Stream.stack[-1].ptr)
        offset = self._view.ctypes.data - low
        return np.ndarray(self.shape, self.dtype, host, offset, self._view.strides).copy()

    def tolist(self):
        return self.get().tolist()


def empty(shape, dtype):
    device = Device.stack[-1]
    size = max(int(np.prod(shape)) * np.dtype(dtype).itemsize, 1)
    memory = (ctypes.c_char * size).from_address(_allocate(size, device.id))
    return ndarray(np.ndarray(shape, dtype, memory), device)


def asarray(values):
    host = np.array(values, order="C")
    array = empty(host.shape, host.dtype)
    _transfer(array._view.ctypes.data, host.ctypes.data, host.nbytes, Stream.stack[-1].ptr)
    return array


def stack(arrays):
    return asarray(np.stack([array.get() for array in arrays]))


def concatenate(arrays):
    return asarray(np.concatenate([array.get() for array in arrays]))


def from_dlpack(source):
    device_type, device_id = source.__dlpack_device__()
    assert device_type == _CUDA
    capsule = _relabelled(source.__dlpack__(stream=Stream.stack[-1].ptr or 1), _CPU, 0)
    as_host = types.SimpleNamespace(
        __dlpack__=lambda **_: capsule, __dlpack_device__=lambda: (_CPU, 0)
    )
    return ndarray(np.from_dlpack(as_host), Device(device_id))
