"""What the extension can tell without data, for arrays that have none yet: lazy or traced ones."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._signature import BACKWARD, Arrays, Options, inputs, is_grouped, with_inputs
from ._types import Array

ROWS = {row.name: row for row in _native.rows()}
"""The table of reductions."""


def _options_of(row: _native.Row) -> list[str]:
    takes = {
        "dtype": row.takes_dtype,
        "weights": row.takes_weights,
        "initial": row.takes_initial,
        "exact": row.takes_exact,
        "correction": row.takes_correction,
        "ddof": row.takes_correction,
    }
    return ["out", "where", *(option for option, is_taken in takes.items() if is_taken)]


GROUPED_OPTIONS = {name: _options_of(row) for name, row in ROWS.items() if len(row.parts) == 1}
"""The reductions that groups and segments take, as plain data, which torch.compile can read."""

WITHOUT_GRADIENT = frozenset(
    name for name, row in ROWS.items() if not ROWS[row.parts[0]].has_gradient
)
SCANS = ("cumsum", "nancumsum")
SOFTMAXES = ("softmax", "log_softmax")
QUANTILES = ("median", "nanmedian", "quantile", "nanquantile", "percentile", "nanpercentile")

# These two go no further than `_dispatch`.
AVERAGE = "average"  # a mean, whose weights may have the shape of the reduced axes
TOTAL_WEIGHT = "total_weight"  # what that divides by


def stand_in(shape: Sequence[Any], dtype: Any) -> NDArray[Any]:
    """For `_native.result_spec`, in no memory. An extent that is NaN or symbolic becomes 1."""
    extents = [int(n) if isinstance(n, (int, np.integer)) else 1 for n in shape]
    return np.broadcast_to(np.zeros((), dtype), extents)


def result_shape(spec: _native.ResultSpec, shape: Sequence[Any]) -> list[Any]:
    """From the true `shape` of the input, whose unknown extents stay so."""
    if spec.is_flat:
        return [math.prod(shape)]
    return [*spec.leading, *(1 if axis is None else shape[axis] for axis in spec.source_axes)]


@dataclass(slots=True)
class Like:
    """An array, but for its values."""

    shape: Sequence[Any]
    dtype: Any


def results_like(name: str, x: Array, options: Options, arrays: Arrays) -> list[Like]:
    """What a call would give, after the checks that need no values. The dtypes are NumPy's.

    Extents, `k` and `groups` may be symbolic. If the labels decide `groups`, that extent is None.
    """
    if name == BACKWARD:
        wanted = [x, arrays["weights"]] if options.get("of_weights") else [x]
        return [Like(array.shape, x.dtype) for array in wanted]

    given = list(inputs(x, {**arrays, "q": None}))
    is_static = all(isinstance(n, int) for array in given for n in array.shape)

    def described(array: Array) -> NDArray[Any]:
        if type(array) is np.ndarray and is_static:  # a `q`, say, is then checked too
            return array
        # Between several arrays, only the run can tell whether symbolic extents agree.
        is_known = is_static or len(given) == 1
        return stand_in(array.shape if is_known else [None] * len(array.shape), array.dtype)

    known = dict(options)
    if "k" in options and not (is_static and isinstance(options["k"], int)):
        known["k"] = 0
    if not isinstance(options.get("groups"), int):
        known["groups"] = None
    spec = _native.result_spec(name, described(x), known, with_inputs(described, arrays))
    shape = result_shape(spec, x.shape)
    if name == "topk":
        shape[options["axis"]] = options["k"]
        return [Like(shape, spec.dtype), Like(shape, np.dtype(np.int64))]
    if is_grouped(arrays):
        lengths = arrays.get("lengths")
        shape[options["axis"]] = options.get("groups") if lengths is None else lengths.shape[0]
    elif "q" in arrays:
        shape[: len(spec.leading)] = arrays["q"].shape
    return [Like(shape, spec.dtype)] * spec.results
