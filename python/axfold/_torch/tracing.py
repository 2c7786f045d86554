"""What a call would give, for tensors that have no values."""

import torch
from torch import Tensor

from .._signature import BACKWARD, Arrays, Options, with_inputs
from .._specs import Like, results_like
from .._types import Array
from .kernels import check_devices, with_numpy_dtype
from .views import numpy_dtype, torch_dtype


def results_of(
    name: str, x: Tensor, options: Options, arrays: Arrays, skipped_axes: int = 0
) -> list[Like]:
    """With PyTorch's dtypes, and as if every tensor lacked its first `skipped_axes`."""
    check_devices(name, x, arrays)
    only_moves = name == "transpose" and options.get("dtype") is None

    def like(tensor: Tensor) -> Like:
        dtype = "u1" if only_moves else numpy_dtype(name, tensor.dtype)
        return Like(tensor.shape[skipped_axes:], dtype)

    results = results_like(
        name, like(x), with_numpy_dtype(name, options), with_inputs(like, arrays)
    )
    return [Like(y.shape, x.dtype if only_moves else torch_dtype(name, y.dtype)) for y in results]


def run_fake(name: str, x: Tensor, options: Options, arrays: Arrays) -> Array:
    """Results are contiguous, but the gradient of `x` is laid out as autograd prefers."""

    def empty(like: Like) -> Tensor:
        context = torch.library.get_ctx
        shape = [context().new_dynamic_size() if n is None else n for n in like.shape]
        return x.new_empty(shape, dtype=like.dtype)

    first, *others = results_of(name, x, options, arrays)
    result = torch.empty_like(x) if name == BACKWARD else empty(first)
    return (result, *map(empty, others)) if others else result
