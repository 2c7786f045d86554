"""Time masks, weights, running totals, softmax and exact sums, as speed.py times plain reductions.

    python jobs.py jobs.csv numpy torch=OTHER/bin/python jax limit axfold

There is a report for each family of the table. A mask keeps a random 70%. The peers have no exact
sum, so they time their ordinary one.
"""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import speed
from ceiling import THREADS, read_seconds, seconds
from contenders import Array, Axes, Call, NotOffered
from turns import Case, Timer


@dataclass(frozen=True)
class Job:
    op: str
    axes: Axes
    x: Array
    mask: Array = None
    weights: Array = None


def make_job(case: Case) -> Job:
    rng = np.random.default_rng(1)
    shapes = dict(pair.split("=") for pair in f"x={case['shape']} {case['options']}".split())
    draws = {key: rng.random([int(n) for n in text.split("x")]) for key, text in shapes.items()}
    op, dtype = case["op"], np.dtype(case["dtype"])
    if dtype.kind == "b":  # so rare that an early exit saves nothing
        x = draws["x"] > 1e-5 if op == "all" else draws["x"] < 1e-5
    else:
        x = (draws["x"] * 200 if dtype.kind == "i" else draws["x"] - 0.25).astype(dtype)
    return Job(
        op,
        tuple(map(int, case["axes"].split())),
        x.clip(0) if op == "count_nonzero" else x,
        draws["mask"] < 0.7 if "mask" in draws else None,
        (draws["weights"] + 0.1).astype(dtype) if "weights" in draws else None,
    )


def as_in_numpy(xp: Any, job: Job) -> Array:
    x, axes = job.x, job.axes
    if job.op == "average":
        return xp.average(x, axes, np.broadcast_to(job.weights, x.shape))
    if job.op == "softmax" and xp is np:
        powers = np.exp(x - x.max(axes, keepdims=True))
        return powers / powers.sum(axes, keepdims=True)
    function = getattr(xp, job.op.removeprefix("where_").removeprefix("exact_"))
    options = {} if job.mask is None else {"where": job.mask}
    return function(x, axes[0] if job.op == "cumsum" else axes, **options)


def numpy_call(job: Job) -> Call:
    return lambda: as_in_numpy(np, job)


def torch_call(job: Job) -> Call:
    import torch

    if job.op in ("where_sum", "where_mean", "average", "ptp"):
        raise NotOffered
    torch.set_num_threads(THREADS)
    function, x = getattr(torch, job.op.removeprefix("exact_")), torch.from_numpy(job.x)
    return lambda: function(x, job.axes[0])


def jax_call(job: Job) -> Call:
    import jax

    jax.config.update("jax_enable_x64", True)

    @jax.jit
    def function(x: Array, mask: Array, weights: Array) -> Array:
        if weights is not None:
            return jax.numpy.average(x, job.axes, jax.numpy.broadcast_to(weights, x.shape))
        return as_in_numpy(
            jax.nn if job.op == "softmax" else jax.numpy, Job(job.op, job.axes, x, mask)
        )

    arrays = jax.device_put((job.x, job.mask, job.weights))
    return lambda: function(*arrays).block_until_ready()


def axfold_call(job: Job) -> Call:
    import axfold

    axfold.set_num_threads(THREADS)
    if job.op == "exact_sum":
        return lambda: axfold.sum(job.x, job.axes, exact=True)
    return lambda: as_in_numpy(axfold, job)


def is_right(result: Array, job: Job, tight: bool) -> bool:
    result = np.asarray(result)
    if tight and job.op == "exact_sum":
        slices = np.moveaxis(job.x, job.axes[0], -1).reshape(result.size, -1)
        some = range(0, result.size, 97)
        return all(result.flat[i] == job.x.dtype.type(math.fsum(slices[i])) for i in some)
    if job.x.dtype.kind != "f":
        return np.array_equal(result, as_in_numpy(np, job))
    wanted = as_in_numpy(np, replace(job, x=job.x.astype(np.float64)))
    tolerance = (2e-6 if tight else 5e-3) * np.abs(wanted).max()
    return result.shape == wanted.shape and np.allclose(result, wanted, 0, tolerance)


def limit_timer(job: Job) -> Timer:
    """Reading as many bytes as the job reads and writes."""
    arrays = job.x, job.mask, job.weights, as_in_numpy(np, job)
    moved = sum(array.nbytes for array in arrays if array is not None) / job.x.nbytes
    return lambda: moved * read_seconds(job.x, job.x.nbytes, 2 * speed.SECONDS_PER_CASE)


def prepare(library: str, case: Case) -> Timer:
    job = make_job(case)
    if library == "limit":
        return limit_timer(job)
    try:
        call: Call = globals()[f"{library}_call"](job)
    except NotOffered:
        return lambda: "-"
    if not is_right(call(), job, tight=library == "axfold"):
        return lambda: "wrong"
    return lambda: seconds(call, speed.SECONDS_PER_CASE)


if __name__ == "__main__":
    speed.main(__file__, __doc__, prepare)
