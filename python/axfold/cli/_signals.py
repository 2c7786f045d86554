"""Signals as exceptions, so that a command that is stopped still removes its drafts."""

import signal
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager


class Stopped(KeyboardInterrupt):
    def __init__(self, signal_number: int) -> None:
        self.exit_status = 128 + signal_number


def _stop(signal_number: int, _: object) -> None:
    if not isinstance(sys.exception(), Stopped):  # a second signal must not cut the cleanup short
        raise Stopped(signal_number)


@contextmanager
def stopping_on_signals() -> Iterator[None]:
    with ExitStack() as handlers:
        for number in signal.SIGHUP, signal.SIGINT, signal.SIGTERM:
            if signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
                handlers.callback(signal.signal, number, signal.signal(number, _stop))
        yield
