"""Runs stages of commands within a time limit, and keeps all that they print as it comes."""

import contextlib
import math
import os
import re
import shlex
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

GRACE_SECONDS = 3.0  # once interrupted, pytest prints its failures and the benchmark its summary
PASSED = "passed"


@dataclass
class Step:
    name: str
    command: list[str]
    variables: dict[str, str] = field(default_factory=dict)
    seconds: float = math.inf
    quoted: str | None = None  # a pattern for what the summary repeats of its output


@dataclass
class Stage:
    """Its time is `seconds`, or else its weight's share of what the earlier stages have left."""

    name: str
    steps: list[Step]
    weight: float = 0
    seconds: float | None = None
    is_needed: bool = False  # by all that follows, so a failed step ends the run


def _stop(process: subprocess.Popen[bytes]) -> None:
    """With all that it started, which might otherwise hold the GPU."""
    for number in signal.SIGINT, signal.SIGKILL:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, number)
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(GRACE_SECONDS)


def _run_step(step: Step, seconds: float, log: Path) -> str:
    """The command writes to the log itself, so nothing is lost if this process is killed."""
    deadline = time.monotonic() + min(seconds, step.seconds)
    with log.open("ab", buffering=0) as written, log.open("rb") as unseen:
        unseen.seek(0, os.SEEK_END)

        def echo() -> None:
            sys.stdout.buffer.write(unseen.read())
            sys.stdout.flush()

        written.write(f"\n$ {shlex.join(step.command)}\n".encode())
        try:
            process = subprocess.Popen(
                step.command,
                env=os.environ | step.variables,
                stdin=subprocess.DEVNULL,
                stdout=written,
                stderr=written,
                process_group=0,
                # A shell's background job starts with interrupts ignored.
                preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
            )
        except OSError as error:
            return f"FAILED ({step.command[0]}: {error.strerror})"
        try:
            while (status := process.poll()) is None and time.monotonic() < deadline:
                echo()
                time.sleep(0.05)
        finally:
            _stop(process)
            echo()
    if status is None:
        return "OUT OF TIME"
    if status < 0:
        return f"CRASHED ({signal.strsignal(-status)})"
    return "FAILED" if status else PASSED


def _run_stage(stage: Stage, seconds: float, log: Path) -> tuple[list[str], list[str]]:
    """What went wrong, and the quotations."""
    deadline = time.monotonic() + seconds
    log.write_bytes(b"")
    faults, quotations = [], []
    for index, step in enumerate(stage.steps):
        sharers = 1 if stage.is_needed else len(stage.steps) - index
        earlier_bytes = log.stat().st_size
        outcome = _run_step(step, (deadline - time.monotonic()) / sharers, log)
        if step.quoted:
            printed = log.read_bytes()[earlier_bytes:].decode(errors="replace")
            quotations += [f"{step.name}: {it[0]}" for it in re.finditer(step.quoted, printed)]
        if outcome != PASSED:
            faults.append(f"{outcome} at {step.name}" if len(stage.steps) > 1 else outcome)
            if stage.is_needed:
                break
    return faults, quotations


def run_stages(
    stages: Sequence[Stage], seconds: float, folder: Path, figures: Callable[[], list[str]]
) -> bool:
    """Whether all passed. The folder's summary.txt has the outcomes so far, and the figures."""
    states = ["not run"] * len(stages)

    def write_summary() -> str:
        lines = [f"== {stage.name} {state}" for stage, state in zip(stages, states, strict=True)]
        summary = "\n".join([*lines, *figures(), ""])
        (folder / "summary.txt").write_text(summary, encoding="utf-8")
        return summary

    deadline = time.monotonic() + seconds
    has_passed = True
    for index, stage in enumerate(stages):
        start = time.monotonic()
        weights = sum(later.weight for later in stages[index:])
        share = stage.seconds or (deadline - start) * stage.weight / weights
        states[index] = "did not finish"
        write_summary()
        try:
            faults, quotations = _run_stage(stage, share, folder / f"{stage.name}.log")
        except KeyboardInterrupt:
            has_passed = False
            break
        taken = time.monotonic() - start
        has_passed &= not faults
        outcome = f"{', '.join(faults) or PASSED} in {taken:.0f} s"
        states[index] = "\n   ".join([outcome, *quotations])
        print(f"== {stage.name} {states[index]}", flush=True)
        if stage.is_needed and faults:
            break
        if stage.seconds and taken > 0.75 * seconds:  # the rest cannot fit, so let it have its time
            deadline = time.monotonic() + seconds
    print(f"\n{write_summary()}", end="", flush=True)
    return has_passed
