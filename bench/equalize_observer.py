"""ChannelRange's speed beside PyTorch's, and calibration's memory as the text grows."""

import resource
import statistics
import time
from collections.abc import Callable

import torch
from transformers import GPT2Config, GPT2Model

import axfold
from axfold.equalize import equalize

ROUNDS = 9
CALLS = 10


def median_milliseconds(calls: dict[str, Callable[[], object]], repeats: int) -> dict[str, float]:
    """In turns, so that a change in the machine's load meets every contender."""
    times: dict[str, list[float]] = {name: [] for name in calls}
    for _ in range(ROUNDS):
        for name, call in calls.items():
            settled = time.perf_counter() + 0.25  # the last one's threads may spin for 0.2 s
            while time.perf_counter() < settled:
                call()
            for _ in range(repeats):
                start = time.perf_counter()
                call()
                times[name].append(time.perf_counter() - start)
    return {name: 1e3 * statistics.median(seconds) for name, seconds in times.items()}


def show_speed() -> None:
    x, seen = torch.randn(8192, 768), axfold.ChannelRange()
    calls = {"ours": lambda: seen.update(x), "theirs": lambda: x.abs().amax(0)}
    for threads in sorted({1, axfold.get_num_threads()}):
        axfold.set_num_threads(threads)
        torch.set_num_threads(threads)
        ours, theirs = median_milliseconds(calls, CALLS).values()
        print(
            f"{threads} thread(s): update(x) {ours:.2f} ms ({x.nbytes / ours / 1e6:.0f} GB/s), "
            f"x.abs().amax(0) {theirs:.2f} ms: {theirs / ours:.1f} times as fast"
        )


def show_memory() -> None:
    model = GPT2Model(GPT2Config(n_embd=64, n_layer=2, n_head=2))
    for windows in 16, 128, 1024:
        batches = torch.randint(model.config.vocab_size, (windows, 1, 256))
        equalize(model, batches, alpha="auto")
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
        print(f"{batches.numel():7} tokens: peak memory {peak:.0f} MiB")


if __name__ == "__main__":
    show_memory()  # first, while the peak is its own
    show_speed()
