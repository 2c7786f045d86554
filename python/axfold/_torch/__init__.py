"""The back end for PyTorch tensors.

Every call goes through an operator in `torch.ops.axfold`, where autograd and the compiler see it.
These functions only fit the arguments to the operators' schemas, and torch.compile traces them.
"""

import numbers
import operator
from typing import Any

import torch
from torch import Tensor
from torch.autograd import forward_ad

from .._conversion import as_ndarray, without_repeats
from .._signature import KEYS, Arrays, Options, grouped_name, is_grouped, listed_axes
from .._specs import QUANTILES, ROWS, SCANS, SOFTMAXES
from .._types import Array
from . import gradients  # noqa: F401  (importing it registers the operators)
from .views import as_array, as_tensor, torch_dtype

xp = torch

# As plain data, which torch.compile can read.
_PAIRS = frozenset(name for name, row in ROWS.items() if len(row.parts) == 2)


def kind_of(x: Tensor) -> str:
    return "c" if x.is_complex() else "f"


def as_pairs(x: Tensor) -> Tensor:
    return torch.view_as_real(x.resolve_conj())


def from_pairs(pairs: Tensor) -> Tensor:
    return torch.view_as_complex(pairs)


def ones_like(x: Tensor) -> Tensor:
    return x.new_ones((), dtype=torch.bool).expand(x.shape)


def _checked(operation: str, x: Tensor) -> Tensor:
    if x.layout != torch.strided or x.is_nested or x.is_quantized:
        raise TypeError(
            f"{operation}: the tensor is sparse, nested or quantized; expected a dense, plain one"
        )
    if forward_ad.unpack_dual(x).tangent is not None:
        raise NotImplementedError(
            f"{operation}: the tensor has a forward-mode tangent; expected reverse mode only"
        )
    if x.requires_grad and torch._C._are_functorch_transforms_active():
        raise NotImplementedError(
            f"{operation}: torch.func is differentiating the tensor; expected torch.autograd"
        )
    return x


def _number(operation: str, name: str, value: Any) -> float:
    if not isinstance(value, (int, float, numbers.Real)):
        raise TypeError(f"{operation}: {name} is {value!r}; expected a number")
    return float(value)


def _scalar(operation: str, name: str, value: Any) -> float | None:
    return value if value is None or isinstance(value, int) else _number(operation, name, value)


def _integer(operation: str, name: str, value: Any) -> Any:
    """Within int64, so that the operator gets to say what is wrong with it."""
    if isinstance(value, torch.SymInt):
        return value
    if isinstance(value, bool) or not (isinstance(value, int) or hasattr(value, "__index__")):
        raise TypeError(f"{operation}: {name} is {value!r}; expected an integer")
    whole = value if isinstance(value, int) else operator.index(value)
    return whole if abs(whole) < 2**63 else 2**63 - 1


def _q_on_host(operation: str, q: Array) -> Tensor:
    """With the dtype that NumPy would give it."""
    if isinstance(q, Tensor):
        return q.cpu()
    if type(q) not in (int, float, list, tuple):
        return _tensor_from(operation, q, torch.device("cpu"))
    items = q if type(q) in (list, tuple) else [q]
    are_whole = len(items) > 0 and all(type(item) is int for item in items)
    return torch.tensor(q, dtype=torch.int64 if are_whole else torch.float64, device="cpu")


def _delivered(operation: str, result: Tensor, out: Array) -> Tensor:
    if out is None:
        return result
    if not isinstance(out, Tensor):
        raise TypeError(f"{operation}: out is of type {type(out).__name__}; expected a tensor")
    if out.dtype != result.dtype:
        raise TypeError(f"{operation}: out has dtype {out.dtype}; expected {result.dtype}")
    if out.shape != result.shape:
        raise ValueError(
            f"{operation}: out has shape {tuple(out.shape)}; expected {tuple(result.shape)}"
        )
    repeats = (n > 1 and stride == 0 for n, stride in zip(out.shape, out.stride(), strict=True))
    if out.numel() > 0 and any(repeats):
        raise ValueError(
            f"{operation}: out has strides {out.stride()}; expected elements that do not overlap"
        )
    return out.copy_(result)


def host_view(operation: str, x: Tensor) -> Array:
    """A plain CPU tensor as a NumPy array, which spares an observer the dispatcher. Else `x`."""
    is_plain = type(x) is Tensor and x.is_cpu and not x.is_neg()
    return as_array(operation, _checked(operation, x)) if is_plain else x


def run(name: str, x: Array, options: Options, arrays: Arrays) -> Array:
    operators = torch.ops.axfold
    if name == "equalization_scale":
        first, *weights = _on_one_device(name, (x, *arrays["w"]))
        alpha = _number(name, "alpha", options["alpha"])
        return operators.equalization_scale.default(first, weights, alpha)

    if is_grouped(arrays):
        return _run_groups(name, x, options, arrays)
    x, where, weights = _on_one_device(name, (x, arrays.get("where"), arrays.get("weights")))
    if name == "topk":
        k, axis = (_integer(name, key, options[key]) for key in ("k", "axis"))
        return tuple(operators.topk.default(x, k, axis, options["largest"]))
    axes, out = listed_axes(name, options.get("axis"), x.ndim), arrays.get("out")
    dtype = None if options.get("dtype") is None else torch_dtype(name, options["dtype"])
    if name == "transpose":
        return _delivered(name, operators.transpose.default(x, axes, dtype), out)
    if name in SCANS or name in SOFTMAXES:
        return _delivered(name, operators.map_slices.default(x, name, axes, dtype, where), out)

    keepdims = bool(options.get("keepdims"))
    if name in QUANTILES:
        q, method = options.get("q", 0.5), options.get("method", "linear")
        levels, is_weak = _q_on_host(name, q), type(q) in (int, float)
        result = operators.quantile.default(x, name, levels, is_weak, axes, keepdims, method, where)
        return _delivered(name, result, out)
    given = options.get("correction")
    correction = 0.0 if given is None else _number(name, "correction", given)
    if name in _PAIRS:
        return tuple(
            operators.reduce_twice.default(x, name, axes, keepdims, correction, dtype, where)
        )
    initial = _scalar(name, "initial", options.get("initial"))
    exact = bool(options.get("exact"))
    result = operators.reduce.default(
        x, name, axes, keepdims, dtype, correction, where, weights, initial, exact
    )
    return _delivered(name, result, out)


def _run_groups(name: str, x: Array, options: Options, arrays: Arrays) -> Tensor:
    operation = grouped_name(arrays)
    others = [arrays.get(key) for key in (*KEYS, "where", "weights")]
    x, labels, lengths, indices, where, weights = _on_one_device(operation, (x, *others))
    groups, dtype = options.get("groups"), options.get("dtype")
    result = torch.ops.axfold.reduce_groups.default(
        x,
        name,
        _integer(operation, "axis", options["axis"]),
        labels,
        lengths,
        indices,
        where,
        weights,
        _number(operation, "correction", options.get("correction", 0)),
        _scalar(operation, "initial", options.get("initial")),
        None if groups is None else _integer(operation, "groups", groups),
        _scalar(operation, "fill_value", options.get("fill_value")),
        None if dtype is None else torch_dtype(operation, dtype),
        bool(options.get("exact")),
    )
    return _delivered(operation, result, arrays.get("out"))


def _on_one_device(operation: str, arrays: tuple[Array, ...]) -> list[Any]:
    """What is not a tensor, such as a NumPy mask, joins the first that is. None stays."""
    device = next(a.device for a in arrays if isinstance(a, Tensor))

    def placed(array: Array) -> Tensor:
        if isinstance(array, Tensor):
            return _checked(operation, array)
        return _tensor_from(operation, array, device)

    return [None if array is None else placed(array) for array in arrays]


def _tensor_from(operation: str, values: Array, device: torch.device) -> Tensor:
    """What repeats is copied once."""
    array = as_ndarray(operation, values)
    native = without_repeats(array).astype(array.dtype.newbyteorder("="), order="C")
    return as_tensor(operation, native).to(device).expand(array.shape)
