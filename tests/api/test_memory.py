"""What a call needs beyond its input and output. `pytest -s` prints the most that was seen."""

import sys

import numpy as np
import pytest

import axfold

# Each call runs in a forked child, which starts with no scratch and its own high-water mark.
MEASURE = """
    import os
    from pathlib import Path

    def status(field):
        return 1024 * int(Path("/proc/self/status").read_text().split(field + ":")[1].split()[0])

    def measure(label, x, call):
        if os.fork() == 0:
            before = status("VmRSS")
            results = call()
            extra = status("VmHWM") - before - sum(result.nbytes for result in results)
            print(extra, x.nbytes, label, flush=True)
            os._exit(0)
        assert os.wait()[1] == 0, label

    def backward(name, x, axis):
        y = np.broadcast_to(np.float32(0), np.delete(x.shape, axis))
        options = {"reduction": name, "axis": axis}
        return [axfold._native.run("reduce_backward", x, options, {"y": y, "dy": y})]

    base = np.ones(6_000_000, np.float32)
    arrays = {
        "two rows": base.reshape(2, -1),
        "two columns": base.reshape(-1, 2),
        "swapped, reversed": base.view(">f4").reshape(2000, 3000)[::-1, ::-1],
        "unaligned": base.view("u1")[1:-3999].view("f4").reshape(1000, -1).T,
        "bytes": base.view("i1").reshape(24, -1),
    }
    for layout, x in arrays.items():
        for axis in (0, 1):
            for name in ["sum", "nanstd", "logsumexp", "nanargmax"]:
                measure(f"{name}, {layout}", x, lambda: [getattr(axfold, name)(x, axis)])
            measure(f"moments, {layout}", x, lambda: axfold.moments(x, axis))
            flags, line = np.arange(len(x))[:, None] != 1, np.ones(x.shape[1], np.float32)
            for name, options in [
                ("var", {"where": flags, "weights": line}),
                ("max", {"where": flags, "initial": 0}),
                ("mean", {"where": flags, "exact": True}),
                ("softmax", {"where": flags}),
                ("cumsum", {}),
            ]:
                call = lambda: [getattr(axfold, name)(x, axis, **options)]
                measure(f"{name} with {list(options)}, {layout}", x, call)
            if x.dtype.kind == "f":
                for name in ["var", "std"]:  # a result of 0 is found anew
                    measure(f"gradient of {name}, {layout}", x, lambda: backward(name, x, axis))
        measure(f"transpose, {layout}", x, lambda: [axfold.transpose(x)])
        measure(f"equalization_scale, {layout}", x, lambda: [axfold.equalization_scale(x, x)])

    # Selection, on one huge slice, on a few, and on many.
    noise = np.random.default_rng(0).random(24_000_000, np.float32)
    levels, kept = np.linspace(0, 1, 10_000), np.arange(8) != 1
    few = noise[:6_000_000]
    tall = [noise, few.view("f8"), few.view("u1"), noise.reshape(-1, 120), few.reshape(-1, 8)]
    for x in *tall, few.reshape(2000, -1), few.reshape(3, -1):
        label = f"{x.dtype} {x.shape}"
        for q in [0.5], levels[::2200], levels[:: 1 if x.ndim == 1 else 1500]:
            measure(f"{len(q)} quantiles, {label}", x, lambda: [axfold.quantile(x, q, 0)])
        measure(f"top 3, {label}", x, lambda: axfold.topk(x, 3, 0))
    x = noise[:1_000_000]
    measure("top half", x, lambda: axfold.topk(x, x.size // 2))
    hidden = np.ma.array(noise.reshape(-1, 8), mask=noise.reshape(-1, 8) < 0.1)
    measure("masked median", noise, lambda: [axfold.median(hidden, where=kept)])
    for x in noise, few.reshape(3, -1):
        given = {"reduction": "median", "axis": 0}, {"dy": x[0, ...]}
        measure("gradient of median", x, lambda: [axfold._native.run("reduce_backward", x, *given)])

    # Groups, whose keys are inputs too.
    keys = np.random.default_rng(0).integers(0, 1000, 6_000_000)
    for x in few, few.view("u1")[: few.size], few.reshape(-1, 40), noise.reshape(-1, 40)[:, :1]:
        labels, label = keys[: len(x)], f"{x.dtype} {x.shape}"
        for name in "var", "argmax":
            measure(f"{name} of groups, {label}", x, lambda: [axfold.group_reduce(x, labels, name)])
        bags = lambda: [axfold.segment_reduce(x, [5, len(x) - 5], "mean", indices=labels)]
        measure(f"bags, {label}", x, bags)
    x = noise.reshape(4, -1)
    measure("wide groups", x, lambda: [axfold.group_reduce(x, [1, 0, 1, 0], "var")])
    measure("many rows of groups", x, lambda: [axfold.group_reduce(x.T, [1, 0, 1, 0], "var", 1)])

    # None of these is unwrapped by copying it.
    waves, ticks = base.view("c8").reshape(2, -1), base.view("M8[s]").reshape(2, -1)
    masked = np.ma.array(np.ones((24, 1_000_000), "i1"), mask=np.eye(24, 1_000_000, dtype=bool))
    for name, x in ("std", waves), ("nanmax", ticks), ("mean", masked):
        for axis in (0, 1):
            measure(f"{name}, {x.dtype}", x, lambda: [getattr(axfold, name)(x, axis)])
    measure("flat cumsum, complex", waves, lambda: [axfold.cumsum(waves.T)])
"""


@pytest.mark.parametrize("threads", ["8", "64"])
def test_the_budget(run_python, threads):
    lines = [
        line.split(" ", 2) for line in run_python(MEASURE, AXFOLD_NUM_THREADS=threads).split("\n")
    ]
    print(
        "\nthe most: {} bytes for an input of {}; {}".format(*max(lines, key=lambda v: int(v[0])))
    )
    assert [label for extra, size, label in lines if int(extra) >= 16e6 + 0.05 * int(size)] == []


def test_a_result_too_large_to_hold():
    x = np.broadcast_to(1.0, (2**25, 2**25, 2))
    for call in [
        lambda: axfold.sum(x, 2),
        lambda: axfold.minmax(x, 2),
        lambda: axfold.transpose(x),
    ]:
        with pytest.raises(MemoryError):
            call()


def test_running_out_in_mid_call_spoils_nothing(run_python):
    code = """
        import resource
        x = np.arange(9e6).reshape(3000, 3000)
        used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (used + 20_000_000, resource.RLIM_INFINITY))
        try:
            axfold.transpose(x, out=x)
        except MemoryError:
            print(x[0, 1], axfold.max(x))  # with room for only some of the threads' stacks
    """
    assert run_python(code, AXFOLD_NUM_THREADS="8") == "1.0 8999999.0"


def test_calls_keep_no_reference():
    x, out = np.ones((3, 4), ">f4"), np.empty(4, np.float32)
    watched = [x, x.dtype, out, out.dtype]
    before = list(map(sys.getrefcount, watched))
    for _ in range(100):
        axfold.sum(x, 0, dtype=out.dtype, out=out), axfold.moments(x), axfold.transpose(x)
        with pytest.raises(ValueError):
            axfold.max(x, 1, out=out)
    assert list(map(sys.getrefcount, watched)) == before
