"""Whether PyTorch's thread pool and axfold's starve each other when their calls alternate."""

import statistics
import time
from collections.abc import Callable

import torch

import axfold

ROUNDS = 5
SECONDS = 0.2
SETTLING_SECONDS = 0.25  # PyTorch's threads may spin for 0.2 s after the last loop


def microseconds(*calls: Callable[[], object]) -> float:
    """The mean time of a turn through `calls`, so that a rare stall counts."""
    mean_turn(calls, SETTLING_SECONDS)
    return mean_turn(calls, SECONDS) * 1e6


def mean_turn(calls: tuple[Callable[[], object], ...], seconds: float) -> float:
    turns, start = 0, time.perf_counter()
    while (elapsed := time.perf_counter() - start) < seconds:
        for call in calls:
            call()
        turns += 1
    return elapsed / turns


def compare(rows: int) -> None:
    x = torch.randn(rows, 1024)
    y = torch.empty_like(x)

    def theirs() -> object:
        return torch.mul(x, 2, out=y)

    def ours() -> object:
        return axfold.var(y, 1)

    theirs(), ours()
    loops = [(theirs,), (ours,), (theirs, ours)]
    rounds = [[microseconds(*calls) for calls in loops] for _ in range(ROUNDS)]
    first, second, both = map(statistics.median, zip(*rounds, strict=True))
    print(f"{rows:6} {first:10.0f} {second:10.0f} {both:12.0f} {both / (first + second):6.2f}")


def main() -> None:
    print(f"Microseconds, on {torch.get_num_threads()} and {axfold.get_num_threads()} threads")
    print("  rows  torch.mul axfold.var  alternating  ratio")
    for rows in 64, 1024, 16384:
        compare(rows)


if __name__ == "__main__":
    main()
