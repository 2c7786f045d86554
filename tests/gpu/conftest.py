"""These tests need a GPU. Under the emulation, CuPy's stand-in is the one library."""

import os
import types

import numpy as np
import pytest

os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")


def _cupy():
    import cupy

    return cupy.asarray, cupy.ndarray.get


def _torch():
    import torch

    return lambda x: torch.tensor(x, device="cuda"), lambda x: x.cpu().numpy()


def _jax():
    import jax

    jax.config.update("jax_enable_x64", True)
    return lambda x: jax.device_put(x, jax.devices("gpu")[0]), np.asarray


@pytest.fixture(params=[_cupy, _torch, _jax], ids=["cupy", "torch", "jax"])
def gpu(request):
    """`put` copies a NumPy array to the GPU, and `get` copies one back."""
    put, get = request.param()
    return types.SimpleNamespace(put=put, get=get)
