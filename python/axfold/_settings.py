"""Threads and instruction sets. Neither changes a result."""

import contextlib
import operator

from . import _native

_MOST_THREADS = 1024

_user_has_chosen = False


def set_num_threads(n: int) -> None:
    """Sets how many threads a call may use, its own included: 1 to 1024."""
    global _user_has_chosen
    try:
        count = operator.index(n)
    except TypeError:
        raise TypeError(f"set_num_threads: the count is {n!r}; expected an integer") from None
    if not 1 <= count <= _MOST_THREADS:
        raise ValueError(f"set_num_threads: the count is {count}; expected 1..{_MOST_THREADS}")
    _native.set_num_threads(count)
    _user_has_chosen = True


def get_num_threads() -> int:
    """By default AXFOLD_NUM_THREADS, else OMP_NUM_THREADS, else the usable cores."""
    return _native.get_num_threads()


def cpu_target() -> str:
    """One of "avx512", "avx2", "neon" and "baseline". AXFOLD_CPU_TARGET selects a lower one."""
    return _native.cpu_target()


def _register_with_threadpoolctl() -> None:
    from threadpoolctl import LibController, register

    class Controller(LibController):  # type: ignore[misc]
        user_api = internal_api = "axfold"
        filename_prefixes = ("_native",)
        check_symbols = ("axfold_has_thread_pool",)

        def get_version(self) -> str:
            return _native.version()

        def get_num_threads(self) -> int:
            return get_num_threads()

        def set_num_threads(self, count: int) -> None:
            # A limit ends by setting the old count, which must not turn a default into a choice.
            _native.reset_num_threads()
            if _user_has_chosen or count != get_num_threads():
                _native.set_num_threads(max(1, min(count, _MOST_THREADS)))

    register(Controller)


# It has no way to discover a library, and may be imported only later.
with contextlib.suppress(ImportError):
    _register_with_threadpoolctl()
