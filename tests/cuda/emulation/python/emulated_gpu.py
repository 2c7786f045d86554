"""The emulated GPU, for the libraries' stand-ins and for tests that count what a call does."""

import ctypes
from ctypes import POINTER, c_char_p, c_int, c_int32, c_int64, c_size_t, c_void_p, py_object

import numpy as np

from axfold import _native

DEVICES = 3
CPU, CUDA = 1, 2  # as DLPack numbers them

_library = ctypes.CDLL(_native.__file__)


def _function(name, result, *arguments):
    return ctypes.CFUNCTYPE(result, *arguments)((f"emulation_{name}", _library))


class _Counters(ctypes.Structure):
    """As in emulation.h."""

    _fields_ = (
        ("synchronizations", c_int64),
        ("allocations", c_int64),
        ("cudnn_transforms", c_int64),
        ("bytes_in_use", c_size_t),
        ("allocation_nodes", c_int64),
        ("launches", c_int64),
        ("memsets", c_int64),
        ("context_requests", c_int64 * DEVICES),
    )


counters = _function("counters", POINTER(_Counters))().contents
"""Of axfold's own calls of CUDA."""

bytes_read = []
"""An entry for each time that a library has read from a GPU for the host."""

current_device = _function("current_device", c_int)
set_device = _function("set_device", None, c_int)
open_loans = _function("open_loans", c_int64)
_new_stream = _function("new_stream", c_void_p, c_int)
_destroy_stream = _function("destroy_stream", None, c_void_p)
_finish = _function("finish", None, c_void_p, c_int)
_allocate = _function("allocate", c_void_p, c_size_t, c_int)
_release = _function("release", None, c_void_p, c_void_p, c_int)
_transfer = _function("transfer", None, c_void_p, c_void_p, c_size_t, c_void_p, c_int)
_begin_capture = _function("begin_capture", None, c_void_p)
_end_capture = _function("end_capture", c_void_p, c_void_p)
_replay = _function("replay", None, c_void_p, c_void_p, c_int)
_lend = _function("lend", None, c_void_p, c_int)
_mirror = _function("mirror", None, c_void_p, c_void_p, c_void_p)
_opened = ctypes.PYFUNCTYPE(c_void_p, py_object, c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


class Stream:
    def __init__(self, device, is_default=False):
        self.device, self.handle = device, 0 if is_default else _new_stream(device)

    def __del__(self, destroy=_destroy_stream):
        if self.handle:
            destroy(self.handle)

    def finish(self):
        _finish(self.handle, self.device)

    def write(self, address, host):
        _transfer(address, host.ctypes.data, host.nbytes, self.handle, self.device)

    def read(self, address, size):
        host = np.empty(size, np.uint8)
        _transfer(host.ctypes.data, address, size, self.handle, self.device)
        return host

    def begin_capture(self):
        _begin_capture(self.handle)

    def end_capture(self):
        return _end_capture(self.handle)

    def replay(self, graph):
        _replay(graph, self.handle, self.device)


class _Block:
    def __init__(self, address, size, stream):
        self._release_arguments = address, stream.handle, stream.device
        self.__array_interface__ = {"data": (address, False), "shape": (size,), "typestr": "u1"}

    def __del__(self, release=_release):
        release(*self._release_arguments)


def new_bytes(size, stream):
    """Device memory as an ndarray, whose values must not be read. It is freed in stream order."""
    size = max(size, 1)
    address = _allocate(size, stream.device)
    if address is None:
        raise MemoryError(f"the emulated GPU cannot hold {size} bytes more")
    return np.asarray(_Block(address, size, stream))


def relabelled(capsule, device_type, device):
    """A DLTensor's device follows its pointer."""
    (c_int32 * 2).from_address(_opened(capsule, b"dltensor") + 8)[:] = device_type, device
    return capsule


def lent(capsule, device):
    """A capsule of the host's, as one of that GPU."""
    _lend(_opened(capsule, b"dltensor"), device)
    return relabelled(capsule, CUDA, device)


def mirrored(capsule, ready, reader):
    """A capsule of a GPU's, as one of the host. See emulation_mirror()."""
    _mirror(_opened(capsule, b"dltensor"), ready.handle, reader.handle)
    return relabelled(capsule, CPU, ready.device)
