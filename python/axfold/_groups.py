"""Reductions by label and by segment."""

from typing import Any, SupportsIndex

import numpy as np
from numpy import ndarray

from . import _native, _nullable
from ._backends import is_labelled, own_backend
from ._conversion import unmasked
from ._dispatch import run
from ._options import as_number, as_weak_beside, either, is_set
from ._signature import Arrays, Options, given, is_unset, mask_given
from ._specs import GROUPED_OPTIONS, QUANTILES
from ._types import Array, gives_array


def _plain_keys(operation: str, name: str, keys: Array, x: Array) -> Array:
    """A label that is masked or missing leaves its place out. Categories count by their codes."""
    if own_backend(keys) is not None and type(keys) is not ndarray:
        return keys
    if is_labelled(keys):
        return keys if is_labelled(x) else _plain_keys(operation, name, keys.data, x)
    if type(getattr(keys, "dtype", None)).__name__ == "CategoricalDtype" and name == "labels":
        keys = keys.array.codes if hasattr(keys, "array") else keys.codes
    values, mask = _nullable.parts_of(keys) or unmasked(operation, keys)
    if values.dtype.kind not in "biuf":
        advice = ", such as np.unique(labels, return_inverse=True) gives" * (name == "labels")
        raise TypeError(f"{operation}: {name} has dtype {values.dtype}; expected integers{advice}")
    if mask is None or not mask.any():
        return values
    if name != "labels":
        raise ValueError(f"{operation}: some {name} are masked or missing; expected all of them")
    if values.dtype.kind == "f":
        return values
    if values.dtype == np.uint64:  # one beyond int64 must stay too great
        values = np.minimum(values, np.iinfo(np.int64).max)
    return np.where(mask, -1, values.astype(np.int64))


def _reduce(
    operation: str, x: Array, reduction: str, options: Options, keys: Arrays, own: dict[str, Any]
) -> Array:
    """`own` has the options of the reduction itself."""
    name = "mean" if isinstance(reduction, str) and reduction == "average" else reduction
    if not isinstance(name, str) or name not in GROUPED_OPTIONS:
        reason = ", which is an order statistic" if str(name) in QUANTILES else ""
        raise ValueError(
            f"{operation}: reduction is {reduction!r}{reason}; "
            f"expected one of {', '.join(sorted(GROUPED_OPTIONS))}"
        )
    own = given(**own)
    for key in own:
        if key not in GROUPED_OPTIONS[name]:
            raise TypeError(
                f"{operation}: {key} is given; expected only options of {name}: "
                + ", ".join(GROUPED_OPTIONS[name])
            )
    arrays = {key: _plain_keys(operation, key, array, x) for key, array in keys.items()}
    weights: Array = own.get("weights")
    dtype = own.get("dtype")
    if type(weights) in (int, float) and dtype is None and name in ("sum", "nansum"):
        weights, dtype = as_weak_beside(weights, x)
    arrays.update(given(out=own.get("out"), where=mask_given(own.get("where")), weights=weights))
    options.update(given(dtype=dtype))
    if own.get("exact"):
        options["exact"] = is_set(operation, "exact", own["exact"])
    if "correction" in own or "ddof" in own:
        options["correction"] = either(operation, own.get("correction"), own.get("ddof", 0))
    if "initial" in own and not is_unset(own["initial"]):
        options["initial"] = as_number(operation, "initial", own["initial"])
    if "fill_value" in options:
        options["fill_value"] = as_number(operation, "fill_value", options["fill_value"])
    is_plain = type(x) is ndarray and all(type(array) is ndarray for array in arrays.values())
    if is_plain and x.dtype.kind not in "cmM":
        return _native.run(name, x, options, arrays)  # there is nothing to unwrap
    return run(name, x, options, arrays)


@gives_array  # type: ignore[arg-type]  # mypy fears an `x` among the options
def group_reduce(
    x: Array,
    labels: Array,
    reduction: str,
    axis: SupportsIndex | str = 0,
    *,
    groups: SupportsIndex | None = None,
    fill_value: Any = None,
    **options: Any,
) -> Array:
    """Reduces the elements that share a label. The result has one place along `axis` for each.

    `labels` has an integer for each place along `axis`; a negative one leaves it out. `groups` is
    the greatest label plus 1 unless it is given, and one with no members gets `fill_value`.
    `reduction` names a function such as "nanmean", whose `options` it takes.
    """
    own = {"axis": axis, **given(groups=groups, fill_value=fill_value)}
    if labels is None:
        raise TypeError("group_reduce: labels is None; expected integers")
    return _reduce("group_reduce", x, reduction, own, {"labels": labels}, options)


@gives_array  # type: ignore[arg-type]  # mypy fears an `x` among the options
def segment_reduce(
    x: Array,
    lengths: Array,
    reduction: str,
    axis: SupportsIndex | str = 0,
    *,
    indices: Array = None,
    fill_value: Any = None,
    **options: Any,
) -> Array:
    """Reduces segments of those `lengths`, which lie end to end along `axis`.

    With `indices`, they are segments of the elements at those places, which are not copied. The
    rest is as for `group_reduce`.
    """
    own = {"axis": axis, **given(fill_value=fill_value)}
    if lengths is None:
        raise TypeError("segment_reduce: lengths is None; expected integers")
    keys = given(lengths=lengths, indices=indices)
    return _reduce("segment_reduce", x, reduction, own, keys, options)
