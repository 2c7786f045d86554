"""How each library holds an array on the GPU, waits for it, and runs a case.

The place is "cuda", or "cpu" for a rehearsal and for the result that axfold's is compared with.
"""

import os
from collections.abc import Callable
from typing import Protocol

import contenders
import ml_dtypes
import numpy as np
from contenders import Array, Axes, Call, NotOffered
from speed import VIEWS


class Library(Protocol):
    def put(self, x: Array, view: str, /) -> Array:
        """That view of a copy of a NumPy array."""

    def get(self, x: Array, /) -> Array: ...

    def wait(self, last_result: Array, /) -> None: ...

    def release(self) -> None:
        """Gives its pool's free memory back, since the contenders share one GPU."""

    def own_call(self, op: str, x: Array, axes: Axes, w: Array, /) -> Call: ...

    def axfold_call(self, op: str, x: Array, axes: Axes, w: Array, /) -> Call: ...


def gradient_for(shape: tuple[int, ...]) -> Array:
    """Small whole numbers, which every type holds."""
    return np.resize(np.arange(1, 8, dtype=np.float32), shape)


class CuPy:
    def __init__(self, place: str) -> None:
        self._xp = __import__("cupy") if place == "cuda" else np

    def put(self, x: Array, view: str) -> Array:
        if x.dtype == ml_dtypes.bfloat16:
            raise NotOffered
        return VIEWS[view](self._xp.asarray(x))

    def get(self, x: Array) -> Array:
        return np.asarray(x) if self._xp is np else x.get()

    def wait(self, _: Array) -> None:
        if self._xp is not np:
            self._xp.cuda.runtime.deviceSynchronize()

    def release(self) -> None:
        if self._xp is not np:
            self._xp.get_default_memory_pool().free_all_blocks()

    def own_call(self, op: str, x: Array, axes: Axes, w: Array) -> Call:
        if op.endswith("_gradient"):
            raise NotOffered
        return contenders.numpy_call(op, x, axes, w, self._xp)

    def axfold_call(self, op: str, x: Array, axes: Axes, w: Array) -> Call:
        return contenders.axfold_call(op, x, axes, w)


class PyTorch:
    def __init__(self, place: str) -> None:
        self._torch, self._place = __import__("torch"), place

    def put(self, x: Array, view: str) -> Array:
        if view == "flipped":
            raise NotOffered
        if x.dtype == ml_dtypes.bfloat16:
            tensor = self._torch.from_numpy(x.view(np.int16)).view(self._torch.bfloat16)
        else:
            tensor = self._torch.from_numpy(x)
        return VIEWS[view](tensor.to(self._place))

    def get(self, x: Array) -> Array:
        x = x.detach().cpu()
        if x.dtype == self._torch.bfloat16:
            return x.view(self._torch.int16).numpy().view(ml_dtypes.bfloat16)
        return x.numpy()

    def wait(self, _: Array) -> None:
        if self._place == "cuda":
            self._torch.cuda.synchronize()

    def release(self) -> None:
        if self._place == "cuda":
            self._torch.cuda.empty_cache()

    def own_call(self, op: str, x: Array, axes: Axes, w: Array) -> Call:
        return self._call(contenders.tensor_call, op, x, axes, w)

    def axfold_call(self, op: str, x: Array, axes: Axes, w: Array) -> Call:
        return self._call(contenders.axfold_call, op, x, axes, w)

    def _call(self, prepare: Callable[..., Call], op: str, x: Array, axes: Axes, w: Array) -> Call:
        def empty(x: Array, axes: Axes) -> Array:
            return x.new_empty(x.permute(axes).shape)

        if not op.endswith("_gradient"):
            return prepare(op, x, axes, w, empty)
        y = prepare(op.removesuffix("_gradient"), x.requires_grad_(), axes, w, empty)()
        dy = self.put(gradient_for(tuple(y.shape)), "").to(y.dtype)
        # The gradient of a sum may be a broadcast view, of which nothing has been written.
        return lambda: self._torch.autograd.grad(y, x, dy, retain_graph=True)[0].contiguous()


class Jax:
    def __init__(self, place: str) -> None:
        os.environ["JAX_PLATFORMS"] = place  # or it would fall back to the CPU
        os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
        self._jax = __import__("jax")
        self._jax.config.update("jax_enable_x64", True)

    def put(self, x: Array, view: str) -> Array:
        if view:
            raise NotOffered  # JAX would time a packed copy
        return self._jax.device_put(x)

    def get(self, x: Array) -> Array:
        return np.asarray(x)

    def wait(self, last_result: Array) -> None:
        last_result.block_until_ready()

    def release(self) -> None:
        """JAX has no way to."""

    def own_call(self, op: str, x: Array, axes: Axes, w: Array) -> Call:
        function = contenders.jax_function(op.removesuffix("_gradient"), axes)
        if not op.endswith("_gradient"):
            return lambda: function(x, w)
        y, pull_back = self._jax.vjp(lambda a: function(a, w), x)
        dy = self.put(gradient_for(y.shape).astype(y.dtype), "")
        backward = self._jax.jit(lambda pull_back, dy: pull_back(dy)[0])
        return lambda: backward(pull_back, dy)

    def axfold_call(self, op: str, x: Array, axes: Axes, w: Array) -> Call:
        return contenders.axfold_call(op, x, axes, w)


LIBRARIES: dict[str, Callable[[str], Library]] = {"cupy": CuPy, "torch": PyTorch, "jax": Jax}
