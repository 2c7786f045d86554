"""Columns of pandas, Polars and Arrow, whose integers may have gaps that count as NaN."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._types import Array

_EXACT_INTEGERS = np.float64(2**53)  # float64 tells apart all below this


def with_gaps_checked(operation: str, x: Array, values: NDArray[Any]) -> NDArray[Any]:
    """`values` is what NumPy made of `x`, which may be any object."""
    libraries = (base.__module__.partition(".")[0] for base in type(x).__mro__)
    library = next((name for name in libraries if name in _COLUMN_TYPES), None)
    if library == "pyarrow" and values.dtype.kind in "biuf":  # it fills a dictionary's gaps
        gaps = sum(getattr(column, "null_count", 0) for column in getattr(x, "columns", [x]))
        if gaps and gaps > np.isnan(values).sum():
            raise TypeError(
                f"{operation}: the input has missing values that do not convert to NaN; "
                "expected them to be dropped or filled, or a dictionary to be decoded"
            )
    if library == "pandas" and values.dtype == object and _has_only_numbers(x):
        values = x.to_numpy(np.float64, na_value=np.nan)
    if library is None or values.dtype.kind != "f":
        return values
    is_integer = [
        str(kind).lower().startswith(("int", "uint")) for kind in _COLUMN_TYPES[library](x)
    ]
    if not any(is_integer):
        return values
    integers = values if all(is_integer) else values[..., is_integer]
    if np.isnan(integers).any() and (abs(integers) >= _EXACT_INTEGERS).any():
        raise TypeError(
            f"{operation}: the input has missing values beside integers of 2^53 or more, which "
            "would be rounded to floats; expected the missing values to be dropped or filled"
        )
    return values.astype(np.float64, copy=False)  # a float32 total would lose digits


def _has_only_numbers(x: Array) -> bool:
    """NumPy makes objects of a table of nullable columns."""
    return all(getattr(kind, "kind", "O") in "biuf" for kind in _pandas_types(x))


def _pandas_types(x: Array) -> list[object]:
    kinds = x.dtypes if x.ndim == 2 and hasattr(x, "columns") else [x.dtype]
    return [kind.categories.dtype if kind.name == "category" else kind for kind in kinds]


def _polars_types(x: Array) -> list[object]:
    if hasattr(getattr(x, "dtype", None), "fields"):
        return [field.dtype for field in x.dtype.fields]
    return list(x.dtypes) if hasattr(x, "dtypes") else [getattr(x.dtype, "inner", x.dtype)]


def _arrow_types(x: Array) -> list[object]:
    kinds = x.schema.types if hasattr(x, "schema") else [x.type]
    return [getattr(kind, "value_type", kind) for kind in kinds]


_COLUMN_TYPES = {"pandas": _pandas_types, "polars": _polars_types, "pyarrow": _arrow_types}
