"""Gathers a reduction's arguments into the options and the arrays of `_signature`."""

from typing import Any

import numpy as np
from numpy import ndarray

from . import _native
from ._backends import GATES, is_compiling, is_traced
from ._dispatch import run
from ._native import run_plain
from ._signature import Arrays, Options, dtype_name, is_unset, mask_given
from ._specs import TOTAL_WEIGHT
from ._types import Array, Axis


def is_set(operation: str, name: str, flag: Any) -> bool:
    """What a flag that is true means."""
    if is_unset(flag):
        return False
    if not isinstance(flag, (int, np.integer, np.bool_)):
        raise TypeError(f"{operation}: {name} is {flag!r}; expected True or False")
    return True


def either(operation: str, correction: float | None, ddof: float) -> Any:
    if correction is None or is_unset(correction):
        return ddof if type(ddof) is int else as_number(operation, "ddof", ddof)
    if ddof != 0:
        raise ValueError(
            f"{operation}: correction is {correction} and ddof is {ddof}; expected only one"
        )
    return as_number(operation, "correction", correction)


def as_number(operation: str, name: str, given: Any) -> Any:
    """A NumPy scalar, or any array of rank 0, as Python's. A time becomes NumPy's scalar.

    Gradients and compiled calls keep their options, so none may be an array that can change.
    """
    if type(given) in (int, float) or not hasattr(given, "ndim"):  # torch.compile needs the first
        return given
    if given.ndim != 0:
        raise TypeError(f"{operation}: {name} has shape {tuple(given.shape)}; expected a number")
    if is_traced(given):
        raise TypeError(f"{operation}: {name} is a JAX tracer; expected a number that is static")
    if getattr(given, "requires_grad", False) or np.ma.is_masked(given):
        raise TypeError(
            f"{operation}: {name} is {given!r}; expected a number with no mask or gradient"
        )
    return given[()] if getattr(given.dtype, "kind", "f") in "mM" else given.item()


def reduce(
    name: str,
    x: Array,
    axis: Axis,
    keepdims: bool,
    where: Array,
    out: Array = None,
    dtype: Any = None,
    weights: Array = None,
    initial: Any = None,
    exact: bool = False,
    correction: float | None = None,
) -> Array:
    """Runs the reduction of that name."""
    # The dicts are a fifth of a tiny call, so they hold only what is given, or are left out.
    if keepdims is exact is False and where is dtype is weights is initial is correction is None:
        if type(x) is ndarray:
            try:
                return run_plain(name, x, axis, out)
            except TypeError:  # asking first would slow every call
                if x.dtype.kind not in "cmM":
                    raise
        elif out is None and not is_compiling():
            gate = GATES.get(type(x))
            if gate is not None and (result := gate.reduce(name, x, axis)) is not None:
                return result
    options: Options = {} if axis is None else {"axis": axis}
    arrays: Arrays = {} if out is None else {"out": out}
    if keepdims:
        options["keepdims"] = is_set(name, "keepdims", keepdims)
    if exact:
        options["exact"] = is_set(name, "exact", exact)
    if correction is not None:
        options["correction"] = correction
    if initial is not None and not is_unset(initial):
        options["initial"] = as_number(name, "initial", initial)
    if where is not None and mask_given(where) is not None:
        arrays["where"] = where
    if weights is not None:
        if type(weights) in (int, float) and dtype is None and name in ("sum", "nansum"):
            weights, dtype = as_weak_beside(weights, x)
        arrays["weights"] = weights
    if dtype is not None:
        options["dtype"] = dtype
    if (
        type(x) is ndarray
        and where is weights is None
        and x.dtype.kind not in "cmM"
        and name != TOTAL_WEIGHT
    ):
        return _native.run(name, x, options, arrays)  # there is nothing to unwrap
    return run(name, x, options, arrays)


def as_weak_beside(weight: float, x: Array) -> tuple[Any, Any]:
    """The weight and the dtype of a sum. In `x * weight`, a Python number yields to the array."""
    name = dtype_name(getattr(x, "dtype", ""))
    if name.startswith("uint") and type(weight) is int and weight >= 0:
        return np.uint64(weight), None
    return weight, x.dtype if name in ("float16", "bfloat16", "float32", "complex64") else None
