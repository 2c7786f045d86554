"""Time reductions by label and by segment, as speed.py times plain ones.

    python groups.py groups.csv numpy torch=OTHER/bin/python numbagg flox pandas limit axfold

A case has `groups` and a pattern of `labels`, or `bags` of random rows with a mean `length`. Each
peer is told the number of groups if it can be.
"""

from dataclasses import dataclass, replace

import numpy as np
import speed
from ceiling import THREADS, read_seconds, seconds
from contenders import Array, Call, NotOffered
from turns import Case, Timer

RUN = 30  # as the days of a month


@dataclass(frozen=True)
class Job:
    op: str
    axis: int
    x: Array
    groups: int
    labels: Array = None
    lengths: Array = None
    indices: Array = None

    @property
    def starts(self) -> Array:
        return np.cumsum(self.lengths) - self.lengths


def make_job(case: Case) -> Job:
    rng = np.random.default_rng(1)
    options = dict(pair.split("=") for pair in case["options"].split())
    axis = int(case["axes"])
    x = (rng.random([int(n) for n in case["shape"].split("x")]) - 0.25).astype(case["dtype"])
    x[rng.random(x.shape) < float(options.get("nan", 0))] = np.nan
    length = x.shape[axis]
    if "bags" in options:
        lengths = rng.integers(1, 2 * int(options["length"]), int(options["bags"]))
        indices = rng.integers(0, length, lengths.sum())
        return Job(case["op"], axis, x, len(lengths), None, lengths, indices)
    groups, places = int(options["groups"]), np.arange(length)
    patterns = {
        "random": rng.integers(0, groups, length),
        "cycle": places % groups,
        "runs": places // RUN % groups,
        "sorted": places * groups // length,
    }
    return Job(case["op"], axis, x, groups, patterns[options["labels"]])


def numpy_call(job: Job) -> Call:
    x, labels, axis, reduce = job.x, job.labels, job.axis, getattr(np, job.op)
    if labels is None:
        starts = job.starts
        return lambda: np.add.reduceat(x[job.indices], starts)
    if job.op == "sum" and x.ndim == 1:
        return lambda: np.bincount(labels, x, job.groups)
    return lambda: np.stack(
        [reduce(x.compress(labels == group, axis), axis) for group in range(job.groups)], axis
    )


def torch_call(job: Job) -> Call:
    import torch

    torch.set_num_threads(THREADS)
    x = torch.from_numpy(job.x)
    if job.labels is None:
        indices, starts = torch.from_numpy(job.indices), torch.from_numpy(job.starts)
        return lambda: torch.nn.functional.embedding_bag(indices, x, starts, mode="sum")
    if job.op not in ("sum", "mean"):
        raise NotOffered
    labels, shape = torch.from_numpy(job.labels), list(x.shape)
    shape[job.axis] = job.groups

    def call() -> Array:
        totals = x.new_zeros(shape).index_add_(job.axis, labels, x)
        if job.op == "sum":
            return totals
        return totals / labels.bincount().view(-1, *[1] * (x.ndim - job.axis - 1))

    return call


def numbagg_call(job: Job) -> Call:
    import numbagg

    if job.labels is None:
        raise NotOffered
    function = getattr(numbagg, f"group_nan{job.op.removeprefix('nan')}")
    options = {"axis": job.axis, "num_labels": job.groups} | (
        {"ddof": 0} if job.op == "var" else {}
    )
    return lambda: np.moveaxis(function(job.x, job.labels, **options), -1, job.axis)


def flox_call(job: Job) -> Call:
    import flox

    if job.labels is None:
        raise NotOffered
    x = np.moveaxis(job.x, job.axis, -1)
    options = {"func": job.op, "expected_groups": np.arange(job.groups)}
    return lambda: np.moveaxis(flox.groupby_reduce(x, job.labels, **options)[0], -1, job.axis)


def pandas_call(job: Job) -> Call:
    import pandas as pd

    if job.labels is None or job.axis > 0 or job.x.ndim > 2:
        raise NotOffered
    table = pd.Series(job.x) if job.x.ndim == 1 else pd.DataFrame(job.x)
    options = {"ddof": 0} if job.op == "var" else {}
    return lambda: getattr(table.groupby(job.labels), job.op.removeprefix("nan"))(**options).values


def axfold_call(job: Job) -> Call:
    import axfold

    axfold.set_num_threads(THREADS)
    if job.labels is None:
        return lambda: axfold.segment_reduce(job.x, job.lengths, job.op, indices=job.indices)
    return lambda: axfold.group_reduce(job.x, job.labels, job.op, job.axis, groups=job.groups)


def prepare(library: str, case: Case) -> Timer:
    job = make_job(case)
    wanted = numpy_call(replace(job, x=job.x.astype(np.float64)))()
    if library == "limit":  # reading as many bytes as the job reads and writes
        rows = job.x.shape[job.axis] if job.indices is None else len(job.indices)
        keys = job.labels if job.indices is None else job.indices
        moved = (rows + job.groups) / job.x.shape[job.axis] + keys.nbytes / job.x.nbytes
        return lambda: moved * read_seconds(job.x, job.x.nbytes, 2 * speed.SECONDS_PER_CASE)
    try:
        call: Call = globals()[f"{library}_call"](job)
    except NotOffered:
        return lambda: "-"
    tolerance = (2e-6 if library == "axfold" else 5e-3) * np.abs(wanted).max()
    result = np.asarray(call())
    if result.shape != wanted.shape or not np.allclose(result, wanted, 0, tolerance):
        return lambda: "wrong"
    return lambda: seconds(call, speed.SECONDS_PER_CASE)


if __name__ == "__main__":
    speed.main(__file__, __doc__, prepare)
