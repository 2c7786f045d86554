"""Contenders in processes of their own, which take turns within each case.

A shared machine's speed drifts by half within a minute, so only times that are taken close together
compare. A process is stopped while it waits, because idle thread pools spin.
"""

import json
import os
import signal
import subprocess
import sys
import traceback
from collections.abc import Callable
from typing import TypeAlias

Case: TypeAlias = dict[str, str]
Time: TypeAlias = float | str  # seconds, or why there are none
Timer: TypeAlias = Callable[[], Time]

FAILED = "failed"


def serve(prepare: Callable[[Case], Timer]) -> None:
    """In a contender's process: answers each case that arrives with a time."""
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # what a library prints is no answer
    current, timer = "", None
    for line in sys.stdin:
        try:
            if line != current:
                current, timer = line, None
                timer = prepare(json.loads(line))
            time = timer() if timer else FAILED
        except Exception:
            traceback.print_exc()
            time, timer = FAILED, None
        print(json.dumps(time), file=answers, flush=True)


class Contender:
    def __init__(self, command: list[str]) -> None:
        pipe = subprocess.PIPE
        self._process = subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True, bufsize=1)

    def time(self, case: Case) -> Time:
        """If the process has ended, this case and all that follow have failed."""
        process = self._process
        assert process.stdin and process.stdout
        if process.poll() is not None:
            return FAILED
        process.send_signal(signal.SIGCONT)
        os.write(process.stdin.fileno(), f"{json.dumps(case)}\n".encode())
        answer = process.stdout.readline()
        if not answer:
            process.wait()
            return FAILED
        process.send_signal(signal.SIGSTOP)
        return json.loads(answer)

    def end(self) -> None:
        self._process.kill()


def take_turns(
    commands: dict[str, list[str]], cases: list[Case], rounds: int
) -> dict[str, dict[str, Time]]:
    """Each contender's best time for each case, unless some round gave none."""
    contenders = {name: Contender(command) for name, command in commands.items()}
    times: dict[str, dict[str, Time]] = {name: {} for name in commands}
    try:
        for case in cases:
            print(case["name"], file=sys.stderr)
            turns = [
                {name: one.time(case) for name, one in contenders.items()} for _ in range(rounds)
            ]
            for name in contenders:
                own = [turn[name] for turn in turns]
                words = [time for time in own if isinstance(time, str)]
                times[name][case["name"]] = words[0] if words else min(own)
    finally:
        for contender in contenders.values():
            contender.end()
    return times
