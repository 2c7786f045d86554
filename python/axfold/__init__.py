"""Reductions, groups, quantiles, scans, softmax, transposes and equalization at memory speed.

The functions follow NumPy's names and rules, and give the same bits on any number of threads.
"""

from . import _built  # noqa: F401

# isort: split
from . import _native, _order, _reductions
from ._channel_range import ChannelRange
from ._equalization import equalization_scale
from ._groups import group_reduce, segment_reduce
from ._order import *  # noqa: F403
from ._reductions import *  # noqa: F403
from ._scans import cumsum, nancumsum
from ._settings import cpu_target, get_num_threads, set_num_threads
from ._softmax import log_softmax, softmax
from ._transpose import transpose

__version__: str = _native.version()

__all__ = [
    "ChannelRange",
    "cpu_target",
    "cumsum",
    "equalization_scale",
    "get_num_threads",
    "group_reduce",
    "log_softmax",
    "nancumsum",
    "segment_reduce",
    "set_num_threads",
    "softmax",
    "transpose",
]
__all__ += _order.__all__
__all__ += _reductions.__all__
