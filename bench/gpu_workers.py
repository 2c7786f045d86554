"""Contenders in processes of their own, replaced after a crash, a hang or a sticky CUDA error."""

import contextlib
import json
import os
import select
import signal
import subprocess
import sys
import time
import traceback
from collections.abc import Callable
from typing import Any, TypeAlias

Answer: TypeAlias = dict[str, Any] | str  # a word says why there are no figures

FAILED, CRASHED, HUNG, UNAVAILABLE = "failed", "crashed", "hung", "unavailable"
_READY, _SPOILT = "ready", "spoilt"


def serve(answer: Callable[[Any], Answer], check_health: Callable[[], object]) -> None:
    """In a worker: answers each request. A sticky CUDA error makes `check_health` raise."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # its parent ends it
    answers = os.fdopen(int(os.environ["ANSWERS_DESCRIPTOR"]), "w", buffering=1)
    check_health()
    print(json.dumps(_READY), file=answers)
    for line in sys.stdin:
        try:
            reply = answer(json.loads(line))
        except Exception:
            traceback.print_exc()
            reply = FAILED
            try:
                check_health()
            except Exception:
                reply = _SPOILT
        print(json.dumps(reply), file=answers)


class Worker:
    """It is started when first asked. One that cannot start is not tried again."""

    def __init__(self, command: list[str], start_seconds: float, answer_seconds: float) -> None:
        self._command = command
        self._start_seconds, self._answer_seconds = start_seconds, answer_seconds
        self._process: subprocess.Popen[bytes] | None = None
        self._is_ready = False
        self.is_available = True

    def send(self, request: Any) -> None:
        if not self.is_available:
            return
        if self._process is None:
            self._start()
        assert self._process and self._process.stdin
        self._sent_at = time.monotonic()
        with contextlib.suppress(BrokenPipeError):  # `receive` finds that it has ended
            self._process.stdin.write(f"{json.dumps(request)}\n".encode())

    def receive(self) -> Answer:
        if self.is_available and not self._is_ready:
            self._is_ready = self.is_available = self._read(self._start_seconds) == _READY
            self._sent_at = time.monotonic()
        answer = self._read(self._answer_seconds) if self.is_available else UNAVAILABLE
        if answer in (_SPOILT, CRASHED, HUNG, UNAVAILABLE):
            self.end()
        return FAILED if answer == _SPOILT else answer

    def end(self) -> None:
        if self._process is None:
            return
        assert self._process.stdin
        self._process.kill()
        with contextlib.suppress(subprocess.TimeoutExpired):  # it may be stuck in the driver
            self._process.wait(5)
        self._process.stdin.close()
        self._answers.close()
        self._process, self._is_ready = None, False

    def _start(self) -> None:
        ours, theirs = os.pipe()  # not its output, to which libraries print
        self._process = subprocess.Popen(
            self._command,
            stdin=subprocess.PIPE,
            bufsize=0,
            pass_fds=[theirs],
            env=os.environ | {"ANSWERS_DESCRIPTOR": str(theirs)},
        )
        os.close(theirs)
        self._answers = os.fdopen(ours, "rb", buffering=0)  # a buffer would hide lines from select

    def _read(self, seconds: float) -> Answer:
        left = max(self._sent_at + seconds - time.monotonic(), 0)
        if not select.select([self._answers], [], [], left)[0]:
            return HUNG
        line = self._answers.readline()
        answer: Answer = json.loads(line) if line else CRASHED
        return answer
