"""A pytest plugin: the real JAX, whose second CPU device passes for emulated GPU 1.

Its arrays stay on the host, and count as device memory while they are exported. What it imports,
its own stream reads only once the host waits for JAX, as late as a GPU might.
"""

import types

import emulated_gpu as gpu
import jax
import jax.dlpack

from axfold._jax import eager

jax.config.update("jax_platforms", "cpu")
jax.config.update("jax_num_cpu_devices", 2)
jax.config.update("jax_cpu_enable_async_dispatch", False)  # so it lets go of memory at once

_DEVICE = jax.devices()[1]
_ID = _DEVICE.local_hardware_id
_Array = type(jax.numpy.zeros(1))
_own_stream, _import_stream = gpu.Stream(_ID), gpu.Stream(_ID)
_export, _import, _devices = _Array.__dlpack__, jax.dlpack.from_dlpack, jax.devices


def _exported(array, *, stream=None, **options):
    capsule = _export(array, **options)
    if array.devices() != {_DEVICE}:
        return capsule
    assert stream == 1, "JAX makes only the stream that is named wait for the values"
    return gpu.lent(capsule, _ID)


def _imported(source):
    assert source.__dlpack_device__() == (gpu.CUDA, _ID)
    capsule = source.__dlpack__(stream=_import_stream.handle)
    capsules = [gpu.mirrored(capsule, _import_stream, _own_stream)]
    return _import(
        types.SimpleNamespace(
            __dlpack__=lambda **_: capsules.pop(), __dlpack_device__=lambda: (gpu.CPU, _ID)
        )
    )


def _waiting(function):
    def wait_and_call(*arguments):
        _own_stream.finish()
        return function(*arguments)

    return wait_and_call


def _listed(array, tolist=_Array.tolist):
    gpu.bytes_read.append(array.nbytes)
    return tolist(array)


_Array.__dlpack__ = _exported
_Array.__bool__ = _waiting(_Array.__bool__)
_Array.tolist = _waiting(_listed)
jax.block_until_ready = _waiting(jax.block_until_ready)
jax.dlpack.from_dlpack = _imported
jax.devices = lambda backend=None: [_DEVICE] if backend == "gpu" else _devices(backend)
eager._is_on_gpu = lambda _operation, x: x.devices() == {_DEVICE}
