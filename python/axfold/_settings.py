"""Threads and instruction sets. Neither changes a result."""

import operator

from . import _native

_MOST_THREADS = 1024


def set_num_threads(n: int) -> None:
    """Sets how many threads a call may use, its own included: 1 to 1024."""
    try:
        count = operator.index(n)
    except TypeError:
        raise TypeError(f"set_num_threads: the count is {n!r}; expected an integer") from None
    if not 1 <= count <= _MOST_THREADS:
        raise ValueError(f"set_num_threads: the count is {count}; expected 1..{_MOST_THREADS}")
    _native.set_num_threads(count)


def get_num_threads() -> int:
    """By default AXFOLD_NUM_THREADS, else OMP_NUM_THREADS, else the usable cores."""
    return _native.get_num_threads()


def cpu_target() -> str:
    """One of "avx512", "avx2", "neon" and "baseline". AXFOLD_CPU_TARGET selects a lower one."""
    return _native.cpu_target()
