"""These tests need a GPU. `make cuda-emulate` runs them on an emulated one."""

import contextlib
import os
import types

import numpy as np
import pytest

os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")


@contextlib.contextmanager
def _cupy():
    import cupy

    yield cupy.asarray, cupy.ndarray.get, np.asarray


@contextlib.contextmanager
def _torch():
    import torch

    yield lambda x: torch.tensor(x, device="cuda"), lambda x: x.cpu().numpy(), np.asarray


@contextlib.contextmanager
def _jax(is_wide):
    import jax

    def held(x):
        return np.asarray(x, jax.dtypes.canonicalize_dtype(x.dtype))

    with jax.enable_x64(is_wide):
        yield lambda x: jax.device_put(x, jax.devices("gpu")[0]), np.asarray, held


_LIBRARIES = {
    "cupy": _cupy,
    "torch": _torch,
    "jax": lambda: _jax(is_wide=False),
    "jax_x64": lambda: _jax(is_wide=True),
}


@pytest.fixture(params=_LIBRARIES)
def gpu(request):
    """`put` copies a NumPy array to the GPU, and `get` copies one back.

    `held` gives a NumPy array in the dtype that the library would hold it in.
    """
    with _LIBRARIES[request.param]() as (put, get, held):
        yield types.SimpleNamespace(put=put, get=get, held=held)


@pytest.fixture
def emulation():
    return pytest.importorskip("emulated_gpu", reason="only the emulation counts what a call does")
