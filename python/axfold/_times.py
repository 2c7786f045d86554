"""datetime64 and timedelta64, as the int64s that they are."""

from typing import Any

import numpy as np

from ._signature import Arrays, Options, Run, mapped
from ._specs import ROWS
from ._types import Array


def _as_integers(dtype: np.dtype[Any]) -> np.dtype[Any]:
    return np.dtype(np.int64).newbyteorder("=" if dtype.isnative else "S")


def run(inner: Run, backend: Any, name: str, x: Array, options: Options, arrays: Arrays) -> Array:
    """`backend` is that of ndarrays or of Dask, the only ones with such dtypes."""
    if name not in ROWS or not ROWS[name].takes_times:
        raise TypeError(
            f"{name}: x has dtype {x.dtype}; expected a number type, as only the extremes and "
            "their places take times"
        )
    own = x.dtype.newbyteorder("=")
    ticks = backend.viewed(x, _as_integers(x.dtype))[...]
    options = {**options, "holds_times": True}
    if "initial" in options:
        options["initial"] = _ticks_of(name, "initial", options["initial"], own)
    if ROWS[name].gives_index:
        return inner(name, ticks, options, arrays)

    dtype = np.dtype(own.str.replace("M", "m", 1) if name == "ptp" and own.kind == "M" else own)
    if "fill_value" in options:
        options["fill_value"] = _ticks_of(name, "fill_value", options["fill_value"], dtype)
    out = arrays.get("out")
    if out is None:
        return mapped(lambda part: backend.viewed(part, dtype), inner(name, ticks, options, arrays))
    if not isinstance(out, np.ndarray) or out.dtype.newbyteorder("=") != dtype:
        raise TypeError(f"{name}: out is not an array of {dtype}; expected one")
    inner(name, ticks, options, {**arrays, "out": out.view(_as_integers(out.dtype))})
    return out


def _ticks_of(name: str, option: str, time: Any, dtype: np.dtype[Any]) -> int:
    try:
        given = dtype.type(time.to_numpy() if hasattr(time, "to_numpy") else time)
        converted = given.astype(dtype)
        if converted == given or np.isnat(given):
            return int(converted.astype(np.int64))
    except (TypeError, ValueError):
        pass
    raise ValueError(f"{name}: {option} is {time!r}; expected a time that {dtype} holds exactly")
