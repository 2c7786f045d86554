"""Fits a call's arguments to the operators' schemas. torch.compile traces this."""

import numbers
from typing import Any

import torch
from torch import Tensor

from .._conversion import as_ndarray, without_repeats
from .._signature import Arrays, Options, as_integer, inputs, is_grouped, listed_axes, with_inputs
from .._specs import QUANTILES
from .._types import Array
from .views import as_tensor, torch_dtype


def fit(
    operation: str, name: str, x: Array, options: Options, arrays: Arrays
) -> tuple[Tensor, Options, Arrays]:
    """Every array becomes a tensor, but `out` is left out."""
    q = arrays.get("q")
    if arrays:
        others = {key: a for key, a in arrays.items() if a is not None and key not in ("out", "q")}
        x, arrays = _on_one_device(operation, x, others)
    else:
        x = checked(operation, x)

    fitted = {
        key: _FITTERS[key](operation, key, value) if key in _FITTERS else value
        for key, value in options.items()
        if key != "q" and (value is not None or key in ("alpha", "k"))
    }
    if name == "topk" or is_grouped(arrays):
        fitted["axis"] = _integer(operation, "axis", options["axis"])
    else:
        fitted["axis"] = listed_axes(name, options.get("axis"), x.ndim)
    if name == "transpose" and fitted.get("dtype") == x.dtype:
        del fitted["dtype"]
    if options.get("reduction", name) in QUANTILES:
        levels = options.get("q", 0.5)
        fitted["q_is_weak"] = q is None and type(levels) in (int, float)
        arrays = {**arrays, "q": _q_on_host(name, levels) if q is None else q.cpu()}
    return x, fitted, arrays


def checked(operation: str, x: Tensor) -> Tensor:
    if x.layout != torch.strided or x.is_nested or x.is_quantized:
        raise TypeError(
            f"{operation}: the tensor is sparse, nested or quantized; expected a dense, plain one"
        )
    return x


def _number(operation: str, name: str, value: Any) -> float:
    if not isinstance(value, (int, float, numbers.Real)):
        raise TypeError(f"{operation}: {name} is {value!r}; expected a number")
    return float(value)


def _scalar(operation: str, name: str, value: Any) -> float:
    return value if isinstance(value, int) else _number(operation, name, value)


def _integer(operation: str, name: str, value: Any) -> Any:
    return value if isinstance(value, torch.SymInt) else as_integer(operation, name, value)


def _dtype(operation: str, _name: str, value: Any) -> torch.dtype:
    return torch_dtype(operation, value)


_FITTERS = {
    "alpha": _number,
    "correction": _number,
    "dtype": _dtype,
    "fill_value": _scalar,
    "groups": _integer,
    "initial": _scalar,
    "k": _integer,
}


def _q_on_host(operation: str, q: Array) -> Tensor:
    """With the dtype that NumPy would give it."""
    if type(q) not in (int, float, list, tuple):
        return _tensor_from(operation, q, torch.device("cpu"))
    items = q if type(q) in (list, tuple) else [q]
    are_whole = len(items) > 0 and all(type(item) is int for item in items)
    return torch.tensor(q, dtype=torch.int64 if are_whole else torch.float64, device="cpu")


def _on_one_device(operation: str, x: Array, arrays: Arrays) -> tuple[Tensor, Arrays]:
    """What is not a tensor, such as a NumPy mask, joins the first that is."""
    device = next(a.device for a in inputs(x, arrays) if isinstance(a, Tensor))

    def placed(array: Array) -> Tensor:
        if isinstance(array, Tensor):
            return checked(operation, array)
        return _tensor_from(operation, array, device)

    return placed(x), with_inputs(placed, arrays)


def _tensor_from(operation: str, values: Array, device: torch.device) -> Tensor:
    """What repeats is copied once."""
    array = as_ndarray(operation, values)
    native = without_repeats(array).astype(array.dtype.newbyteorder("="), order="C")
    return as_tensor(operation, native).to(device).expand(array.shape)
