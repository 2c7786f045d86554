"""What the extension can tell without data, for arrays that have none yet: lazy or traced ones."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _native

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

SCANS = ("cumsum", "nancumsum")
SOFTMAXES = ("softmax", "log_softmax")
QUANTILES = ("median", "nanmedian", "quantile", "nanquantile", "percentile", "nanpercentile")

# These two go no further than `_dispatch`.
AVERAGE = "average"  # a mean, whose weights may have the shape of the reduced axes
TOTAL_WEIGHT = "total_weight"  # what that divides by


def stand_in(shape: Sequence[Any], dtype: Any) -> NDArray[Any]:
    """For `_native.result_spec`, in no memory. An extent that is NaN or symbolic becomes 1."""
    extents = [int(n) if isinstance(n, (int, np.integer)) else 1 for n in shape]
    return np.broadcast_to(np.empty((), dtype), extents)


def result_shape(spec: _native.ResultSpec, shape: Sequence[Any]) -> list[Any]:
    """From the true `shape` of the input, whose unknown extents stay so."""
    if spec.is_flat:
        return [math.prod(shape)]
    return [*spec.leading, *(1 if axis is None else shape[axis] for axis in spec.source_axes)]
