"""A lock for each of some objects, which neither a fork nor a signal handler can leave stuck."""

import os
import threading
from collections.abc import Callable
from typing import TypeVar
from weakref import WeakKeyDictionary

T = TypeVar("T")


class _Turn:
    def __init__(self) -> None:
        self.lock = threading.RLock()
        self.is_taken = False


_turns: WeakKeyDictionary[object, _Turn] = WeakKeyDictionary()
os.register_at_fork(after_in_child=_turns.clear)  # their holders do not exist there


def in_turn(operation: str, owner: object, work: Callable[[], T]) -> T:
    """Calls `work` once no other thread is at work for `owner`."""
    # Not a context manager: Ctrl-C can come between one written in Python and its block.
    turn = _turns.get(owner) or _turns.setdefault(owner, _Turn())
    with turn.lock:
        if turn.is_taken:
            raise RuntimeError(
                f"{operation}: called by a signal handler in mid-run; expected one run at a time"
            )
        try:
            turn.is_taken = True
            return work()
        finally:
            turn.is_taken = False
