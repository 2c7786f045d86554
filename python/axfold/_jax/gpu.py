"""Calls on JAX arrays that lie on a GPU."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.dlpack
import numpy as np

from .._native import cuda
from .._types import Array
from .narrowing import narrowed

_LEGACY_STREAM = 1  # JAX does not show its own


def on_gpu(operation: str, x: Array, call: Callable[[cuda.Kernels], Any]) -> Any:
    """JAX lets go of memory while work on it is queued, trusting the order of its own stream.

    So the kernels wait for our work before they give up the inputs. The caller gets a copy of our
    result, in JAX's own memory, and we hold the original until that is made.
    """
    (device,) = x.devices()
    kernels = cuda.Kernels(
        device.local_hardware_id,
        _LEGACY_STREAM,
        lambda array: array.__dlpack__(stream=_LEGACY_STREAM),
        None,
    )
    is_wide = jax.dtypes.canonicalize_dtype(np.int64) == np.int64
    with jax.enable_x64(True):  # or JAX would narrow our result unseen
        ours = jax.tree.map(jax.dlpack.from_dlpack, call(kernels))
        copies = jax.tree.map(jax.numpy.copy if is_wide else partial(narrowed, operation), ours)
    return jax.block_until_ready(copies)
