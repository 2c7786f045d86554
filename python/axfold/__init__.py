"""Reductions, arg-extremes, transposes and equalization scales at the speed of memory.

The functions follow NumPy's names and rules, and give the same bits on any number of threads.
"""

from . import _native
from ._channel_range import ChannelRange
from ._equalization import equalization_scale
from ._reductions import (
    abs_max,
    argmax,
    argmin,
    logsumexp,
    max,
    mean,
    min,
    minmax,
    moments,
    nanargmax,
    nanargmin,
    nanmax,
    nanmean,
    nanmin,
    nanstd,
    nansum,
    nanvar,
    norm_l1,
    norm_l2,
    prod,
    std,
    sum,
    sum_squares,
    var,
)
from ._settings import cpu_target, get_num_threads, set_num_threads
from ._transpose import transpose

__version__: str = _native.version()

__all__ = [
    "ChannelRange",
    "abs_max",
    "argmax",
    "argmin",
    "cpu_target",
    "equalization_scale",
    "get_num_threads",
    "logsumexp",
    "max",
    "mean",
    "min",
    "minmax",
    "moments",
    "nanargmax",
    "nanargmin",
    "nanmax",
    "nanmean",
    "nanmin",
    "nanstd",
    "nansum",
    "nanvar",
    "norm_l1",
    "norm_l2",
    "prod",
    "set_num_threads",
    "std",
    "sum",
    "sum_squares",
    "transpose",
    "var",
]
