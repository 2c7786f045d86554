"""Time what is beyond plain reductions, from masks to medians, as speed.py times those.

    python jobs.py jobs.csv numpy sorting torch=OTHER/bin/python jax bottleneck numbagg limit axfold

There is a report for each family of the table. A mask keeps a random 70%. The peers have no exact
sum, so they time their ordinary one. `sorting` finds a median with NumPy's sort.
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
    q: Array = None
    k: int = 0

    @property
    def selects(self) -> bool:
        return self.op.endswith(("median", "quantile", "topk"))


def make_job(case: Case) -> Job:
    rng = np.random.default_rng(1)
    shapes = dict(pair.split("=") for pair in f"x={case['shape']} {case['options']}".split())
    q, k, gaps = shapes.pop("q", None), int(shapes.pop("k", 0)), float(shapes.pop("nan", 0))
    draws = {key: rng.random([int(n) for n in text.split("x")]) for key, text in shapes.items()}
    op, dtype = case["op"], np.dtype(case["dtype"])
    if dtype.kind == "b":  # so rare that an early exit saves nothing
        x = draws["x"] > 1e-5 if op == "all" else draws["x"] < 1e-5
    else:
        x = (draws["x"] * 200 if dtype.kind in "iu" else draws["x"] - 0.25).astype(dtype)
    if gaps:
        x[rng.random(x.shape) < gaps] = np.nan
    return Job(
        op,
        tuple(map(int, case["axes"].split())),
        x.clip(0) if op == "count_nonzero" else x,
        draws["mask"] < 0.7 if "mask" in draws else None,
        (draws["weights"] + 0.1).astype(dtype) if "weights" in draws else None,
        None if q is None else np.array(q.split("/"), dtype),
        k,
    )


def as_in_numpy(xp: Any, job: Job) -> Array:
    x, axes = job.x, job.axes
    if job.op == "average":
        return xp.average(x, axes, np.broadcast_to(job.weights, x.shape))
    if job.op == "topk":
        if xp is not np:
            return xp.topk(x, job.k, axes[0])[0]
        best = np.partition(x, -job.k, axes[0]).take(range(-job.k, 0), axes[0])
        return np.flip(np.sort(best, axes[0]), axes[0])
    if job.q is not None:
        return getattr(xp, job.op)(x, job.q, axes)
    if job.op == "softmax" and xp is np:
        powers = np.exp(x - x.max(axes, keepdims=True))
        return powers / powers.sum(axes, keepdims=True)
    function = getattr(xp, job.op.removeprefix("where_").removeprefix("exact_"))
    options = {} if job.mask is None else {"where": job.mask}
    return function(x, axes[0] if job.op == "cumsum" else axes, **options)


def numpy_call(job: Job) -> Call:
    return lambda: as_in_numpy(np, job)


def sorting_call(job: Job) -> Call:
    if job.op != "median":
        raise NotOffered
    axis = job.axes[0]
    middle = [(job.x.shape[axis] - 1) // 2, job.x.shape[axis] // 2]
    return lambda: np.sort(job.x, axis).take(middle, axis).mean(axis)


def bottleneck_call(job: Job) -> Call:
    import bottleneck

    if not job.op.endswith("median"):
        raise NotOffered
    return lambda: getattr(bottleneck, job.op)(job.x, job.axes[0])


def numbagg_call(job: Job) -> Call:
    import numbagg

    if not job.op.endswith(("median", "quantile")):
        raise NotOffered
    return lambda: numbagg.nanquantile(job.x, 0.5 if job.q is None else job.q, axis=job.axes)


def torch_call(job: Job) -> Call:
    import torch

    if job.op in ("where_sum", "where_mean", "average", "ptp") or job.x.dtype == np.uint8:
        raise NotOffered
    torch.set_num_threads(THREADS)
    x = torch.from_numpy(job.x)
    if job.op == "topk":
        return lambda: torch.topk(x, job.k, job.axes[0])[0]
    if job.selects:  # its own median gives the lower of two
        q = 0.5 if job.q is None else torch.from_numpy(job.q)
        return lambda: getattr(torch, job.op.replace("median", "quantile"))(x, q, job.axes[0])
    function = getattr(torch, job.op.removeprefix("exact_"))
    return lambda: function(x, job.axes[0])


def jax_call(job: Job) -> Call:
    import jax

    if job.selects:
        raise NotOffered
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
