"""CPU tensors as NumPy arrays and back, sharing their memory."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

_SHARED_NAMES = (
    "bool int8 int16 int32 int64 uint8 uint16 uint32 uint64 "
    "float16 float32 float64 complex64 complex128"
)
_NUMPY_DTYPES = {getattr(torch, name): np.dtype(name) for name in _SHARED_NAMES.split()}
_BITS = {1: torch.uint8, 2: torch.uint16, 4: torch.uint32}


def numpy_dtype(operation: str, dtype: torch.dtype) -> np.dtype[Any]:
    if dtype in _NUMPY_DTYPES:
        return _NUMPY_DTYPES[dtype]
    import ml_dtypes  # bfloat16 and the 8-bit floats, under PyTorch's names

    scalar = getattr(ml_dtypes, str(dtype).removeprefix("torch."), None)
    if scalar is None:
        raise TypeError(f"{operation}: the dtype is {dtype}; expected one that NumPy can hold")
    extended: np.dtype[Any] = np.dtype(scalar)
    return extended


def torch_dtype(operation: str, dtype: Any) -> torch.dtype:
    if isinstance(dtype, torch.dtype):
        return dtype
    try:
        found = getattr(torch, np.dtype(dtype).name, None)
    except TypeError:
        found = None
    if not isinstance(found, torch.dtype):
        raise TypeError(f"{operation}: dtype is {dtype}; expected one that PyTorch has")
    return found


def as_bits(x: Tensor) -> Tensor:
    """With a dtype that NumPy and DLPack have."""
    return x if x.dtype in _NUMPY_DTYPES else x.view(_BITS[x.dtype.itemsize])


def as_array(operation: str, x: Tensor) -> NDArray[Any]:
    """Through DLPack, since `x.numpy()` would forbid resizing `x` for ever."""
    return np.from_dlpack(as_bits(x.detach())).view(numpy_dtype(operation, x.dtype))


def as_tensor(operation: str, result: Any) -> Tensor:
    array = np.asarray(result)
    if array.dtype in _NUMPY_DTYPES.values():
        return torch.from_numpy(array)
    bits = torch.from_numpy(array.view(f"u{array.itemsize}"))
    return bits.view(torch_dtype(operation, array.dtype))
