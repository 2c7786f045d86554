"""pandas' nullable integers and bools, which keep their dtype wherever no result is NaN."""

import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._signature import Arrays, Options, Run, inputs, is_grouped, over_same_slices
from ._specs import QUANTILES, ROWS
from ._types import Array


def run(inner: Run, name: str, x: Array, options: Options, arrays: Arrays) -> Array:
    """None for any other input, or if its digits must be checked as its gaps become NaN."""
    parts = parts_of(x)
    if parts is None:
        return None
    values, gaps = parts
    if not gaps.any():
        return inner(name, values, options, arrays)
    if name == "nancumsum":
        return inner(name, np.where(gaps, values.dtype.type(0), values), options, arrays)
    reduces = name in ROWS or name in QUANTILES
    if not reduces or any(type(a) is not np.ndarray for a in inputs(values, arrays)):
        return None if values.dtype != bool else _run_as_floats(inner, name, parts, options, arrays)

    def slices_where(test: str) -> NDArray[np.bool_]:
        along, beside = over_same_slices(options, arrays)
        filled = {"fill_value": False} if is_grouped(arrays) else {}  # no members is not a gap
        return np.asarray(_native.run(test, gaps, along | filled, beside))

    skips = name.startswith("nan") or name == "count"
    if skips:
        needs_one = (
            name.endswith(("min", "max")) or name in QUANTILES
        ) and "initial" not in options
        gives_nan = slices_where("all") if needs_one else np.zeros((), bool)
    else:
        gives_nan = slices_where("any")
    if not gives_nan.any():
        return inner(name, values, options, {**arrays, "hidden": gaps if skips else None})
    keeps_digits = gives_nan.all() or values.dtype.itemsize < 8
    return _run_as_floats(inner, name, parts, options, arrays) if keeps_digits else None


def _run_as_floats(
    inner: Run, name: str, parts: tuple[Array, Array], options: Options, arrays: Arrays
) -> Array:
    values, gaps = parts
    floats = values.astype(np.float64)
    floats[gaps] = np.nan
    return inner(name, floats, options, arrays)


def parts_of(x: Array) -> tuple[NDArray[Any], NDArray[np.bool_]] | None:
    """The values and the gaps of such a column, or of a table of integers that has one."""
    pandas = sys.modules.get("pandas")
    if pandas is None:
        return None
    is_table = isinstance(x, pandas.DataFrame)
    if not is_table and not isinstance(
        x, (pandas.Series, pandas.Index, pandas.api.extensions.ExtensionArray)
    ):
        return None
    dtypes = list(x.dtypes) if is_table else [x.dtype]
    plain = [getattr(dtype, "numpy_dtype", dtype) for dtype in dtypes]
    if all(isinstance(dtype, np.dtype) for dtype in dtypes):
        return None
    if not all(isinstance(dtype, np.dtype) and dtype.kind in "biu" for dtype in plain):
        return None
    if np.result_type(*plain).kind == "f":  # int64 beside uint64
        return None

    def split(column: Array, dtype: np.dtype[Any]) -> tuple[Any, Any]:
        array: Any = getattr(column, "array", column)
        if isinstance(array, (pandas.arrays.IntegerArray, pandas.arrays.BooleanArray)):
            return array._data, array._mask  # which pandas' public methods would copy
        return array.fillna(dtype.type(0).item()).to_numpy(dtype), np.asarray(array.isna())

    if not is_table:
        return split(x, plain[0])
    values, gaps = zip(*map(split, (column for _, column in x.items()), plain), strict=True)
    return np.stack(values).T, np.stack(gaps).T
