"""A pytest plugin: the real PyTorch for the CPU, with tensors on "cuda:0" in emulated memory.

They are plain tensors, which take the dispatcher's and autograd's ways for CUDA. PyTorch's own
operators wait for the stream, and run on copies on the host.
"""

# ruff: noqa: E402

import contextlib
import ctypes
import math
import os
import types

ctypes.CDLL(os.environ["EMULATED_TORCH_DEVICE"])  # built from torch_device.cc; it must come first

import emulated_gpu as gpu
import torch
from torch.utils._pytree import tree_leaves, tree_map

_aten = torch.ops.aten
_ON_CPU = torch._C.DispatchKeySet(torch._C.DispatchKey.CPU)
_streams = [gpu.Stream(0, is_default=True)]


def _over(memory, dtype, shape, strides, offset=0):
    """A tensor in the bytes of another."""
    return (
        memory[: len(memory) // dtype.itemsize * dtype.itemsize]
        .view(dtype)
        .as_strided(shape, strides, offset)
    )


def _empty_strided(shape, strides, dtype=None, **_):
    dtype = dtype or torch.get_default_dtype()
    last = sum((extent - 1) * stride for extent, stride in zip(shape, strides, strict=True))
    memory = gpu.new_bytes((last + 1 if math.prod(shape) else 1) * dtype.itemsize, _streams[-1])
    capsule = gpu.relabelled(memory.__dlpack__(), gpu.CUDA, 0)
    return _over(torch._C._from_dlpack(capsule), dtype, shape, strides)


def _empty(shape, dtype=None, memory_format=None, **_):
    strides = torch.empty(shape, device="meta", memory_format=memory_format).stride()
    return _empty_strided(shape, strides, dtype)


def _run_on_copies(operator, arguments, options):
    copies, originals = {}, {}

    def on_host(value):
        if isinstance(value, torch.device):
            return torch.device("cpu")
        if not (isinstance(value, torch.Tensor) and value.is_cuda):
            return value
        storage = value.untyped_storage()
        if storage.data_ptr() not in copies:
            copies[storage.data_ptr()] = _streams[-1].read(storage.data_ptr(), storage.nbytes())
        memory = torch.from_numpy(copies[storage.data_ptr()])
        copy = _over(memory, value.dtype, value.shape, value.stride(), value.storage_offset())
        copy = copy.conj() if value.is_conj() else copy
        originals[id(copy := torch._neg_view(copy) if value.is_neg() else copy)] = value
        return copy

    def on_device(value):
        if id(value) in originals or not isinstance(value, torch.Tensor):
            return originals.get(id(value), value)
        return _empty(value.shape, value.dtype).copy_(value)

    arguments, options = tree_map(on_host, (arguments, options))
    results = operator(*arguments, **options)
    for address, copy in copies.items():
        _streams[-1].write(address, copy)
    is_for_host = [
        not isinstance(result, torch.Tensor) or operator is _aten.copy_.default
        for result in tree_leaves(results)
    ]
    if all(is_for_host) and id(results) not in originals:
        gpu.bytes_read.append(getattr(results, "nbytes", 8))
        return results
    return tree_map(on_device, results)


def _run(operator, *arguments, **options):
    if operator.is_view:
        return operator.redispatch(_ON_CPU, *arguments, **options)
    return _run_on_copies(operator, arguments, options)


def _serve(operator):
    return lambda *arguments, **options: _run_on_copies(operator, arguments, options)


_kernels = torch.library.Library("aten", "IMPL")
_kernels.impl("empty.memory_format", _empty, "CUDA")
_kernels.impl("empty_strided", _empty_strided, "CUDA")
# Their kernels for any device would resize an output, or call a kernel of CUDA's by its address.
for _operator in _aten.copy_, _aten._local_scalar_dense, _aten.abs, _aten.nonzero:
    _kernels.impl(_operator.default, _serve(_operator.default), "CUDA")
_others = torch.library.Library("_", "IMPL")
_others.fallback(_run, "CUDA")


class _Graph:
    def replay(self):
        _streams[-1].replay(self.work)


@contextlib.contextmanager
def _on_stream(stream):
    _streams.append(stream)
    try:
        yield
    finally:
        _streams.pop()


@contextlib.contextmanager
def _capturing(graph):
    _streams[-1].finish()
    stream = gpu.Stream(0)
    with _on_stream(stream):
        stream.begin_capture()
        try:
            yield
        finally:
            graph.work = stream.end_capture()


torch.cuda._lazy_init = lambda: None
torch.cuda.current_stream = lambda _: types.SimpleNamespace(cuda_stream=_streams[-1].handle)
torch.cuda.Stream, torch.cuda.stream = lambda: gpu.Stream(0), _on_stream
torch.cuda.CUDAGraph, torch.cuda.graph = _Graph, _capturing
