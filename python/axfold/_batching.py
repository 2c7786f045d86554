"""A batch of calls as one call, for the `vmap` of PyTorch and of JAX.

Every array starts with the batch's axes, where an extent of 1 means that the calls share it. So
does every result. `axis` is a list, None or a lone integer, and has been checked for one call.
"""

import math
from typing import Any

import numpy as np

from ._signature import (
    BACKWARD,
    KEYS,
    Arrays,
    Options,
    Run,
    is_grouped,
    resolved_axes,
    with_inputs,
)
from ._specs import SCANS
from ._types import Array


def run_batch(
    run: Run, xp: Any, batch: tuple[int, ...], name: str, x: Array, options: Options, arrays: Arrays
) -> Array:
    """The batch is not empty. An `out` is only an offer: the result may be another array."""
    depth = len(batch)
    rank = x.ndim - depth
    # These have no axis of `x` to hold the batch.
    lone = [key for key in (*KEYS, "q") if key in arrays]
    if is_grouped(arrays) and "weights" in arrays:
        lone.append("weights")
    if (
        name == "equalization_scale"
        or any(n != 1 for key in lone for n in arrays[key].shape[:depth])
        or ("weights" in lone and options.get("of_weights"))
    ):
        return _run_each(run, xp, batch, name, x, options, arrays)

    def widened(array: Array) -> Array:
        return xp.broadcast_to(array, (*batch, *array.shape[depth:]))

    joined = {}
    for key, array in arrays.items():
        if key in lone:
            joined[key] = array[(*[0] * depth, ...)]
        elif key in ("where", "weights"):
            missing = x.ndim - array.ndim
            joined[key] = widened(array)[(*[slice(None)] * depth, *[None] * missing, ...)]
        else:
            joined[key] = array if key == "out" else widened(array)

    x, axis = widened(x), options.get("axis")
    if name in SCANS and axis is None:
        x, axis = x.reshape((*batch, math.prod(x.shape[depth:]))), [depth]
    elif isinstance(axis, int):
        axis = depth + axis % rank
    else:
        own = [depth + i for i in resolved_axes(name, axis, rank)]
        axis = [*range(depth), *own] if name == "transpose" else own
    options = {**options, "axis": axis}

    # The axes of `q` come before all others.
    levels = joined["q"].ndim if "q" in joined else np.ndim(options.get("q", 0))
    before, after = tuple(range(levels)), tuple(range(depth, depth + levels))
    if levels and name != BACKWARD:
        joined.pop("out", None)
        return xp.moveaxis(run(name, x, options, joined), before, after)
    if levels:
        joined["dy"] = xp.moveaxis(joined["dy"], after, before)
    result = run(name, x, options, joined)
    if options.get("of_weights"):
        return result[0], result[1].reshape((*batch, *arrays["weights"].shape[depth:]))
    return result


def _run_each(
    run: Run, xp: Any, batch: tuple[int, ...], name: str, x: Array, options: Options, arrays: Arrays
) -> Array:
    if "labels" in arrays and name != BACKWARD and options.get("groups") is None:
        labels = arrays["labels"]
        if math.prod(labels.shape[: len(batch)]) > 1:
            raise ValueError("group_reduce: groups is None; expected it, as vmap maps the labels")

    def one(place: tuple[int, ...]) -> Array:
        def own(array: Array) -> Array:
            return array[(*(i % n for i, n in zip(place, array.shape, strict=False)), ...)]

        others = {key: array for key, array in arrays.items() if key != "out"}
        return run(name, own(x), options, with_inputs(own, others))

    def stacked(parts: Array) -> Array:
        return xp.stack(parts).reshape((*batch, *parts[0].shape))

    results = [one(place) for place in np.ndindex(*map(int, batch))]
    if isinstance(results[0], tuple):
        return tuple(map(stacked, zip(*results, strict=True)))
    return stacked(results)
