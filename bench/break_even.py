"""From what size axfold is quicker than PyTorch's or JAX's own function, on their arrays.

    python break_even.py torch|jax

It prints their time over axfold's, along the rows of float32, and both times at the least size.
"""

import functools
import sys

import speed
import tensors
from ceiling import THREADS, seconds
from contenders import Array, Call
from turns import Case, Timer, serve, take_turns

MODES = {"torch": ("inference", "training"), "jax": ("jit", "jit of grad", "eager")}
OPS = "sum", "max", "argmax", "var", "softmax"
SHAPES = "16x16", "64x64", "128x128", "256x256", "512x512", "1024x1024", "4096x4096"


def on_jax_array(library: str, op: str, mode: str, values: Array) -> Call:
    import jax

    import axfold

    axfold.set_num_threads(THREADS)
    module = axfold if library == "axfold" else jax.nn if op == "softmax" else jax.numpy
    function = functools.partial(getattr(module, op), axis=1)
    x = jax.numpy.asarray(values)
    if mode == "jit of grad":
        dy = jax.random.uniform(jax.random.key(0), function(x).shape)
        backward = jax.jit(lambda x, dy: jax.vjp(function, x)[1](dy)[0])
        return lambda: backward(x, dy).block_until_ready()
    run = jax.jit(function) if mode == "jit" else function
    return lambda: run(x).block_until_ready()


def prepare(library: str, case: Case) -> Timer:
    op, mode = case["op"], case["mode"]
    values = speed.make_input([int(n) for n in case["shape"].split("x")], "float32")
    if mode in MODES["jax"]:
        call = on_jax_array(library, op, mode, values)
    else:
        reduce = getattr(tensors, f"in_{library}")(op, (1,))
        call = tensors.on_tensor(reduce, values, mode == "training")
    return lambda: seconds(call, speed.SECONDS_PER_CASE)


def main(peer: str) -> None:
    commands = {name: [sys.executable, __file__, "--serve", name] for name in (peer, "axfold")}
    rows = [(mode, op) for mode in MODES[peer] for op in OPS]
    rows = [row for row in rows if row not in (("training", "argmax"), ("jit of grad", "argmax"))]
    cases = [
        {"name": f"{mode} {op} {shape}", "mode": mode, "op": op, "shape": shape}
        for mode, op in rows
        for shape in SHAPES
    ]
    times = take_turns(commands, cases, rounds=3)
    print(f"{'':20}", *(f"{shape:>9}" for shape in SHAPES), "  microseconds")
    for mode, op in rows:
        pairs = [[own[f"{mode} {op} {shape}"] for own in times.values()] for shape in SHAPES]
        ratios = (f"{theirs / ours:9.2f}" for theirs, ours in pairs)
        print(f"{mode:12}{op:8}", *ratios, *(f"{time * 1e6:6.1f}" for time in pairs[0]))


if __name__ == "__main__":
    if sys.argv[1:2] == ["--serve"]:
        serve(functools.partial(prepare, sys.argv[2]))
    elif len(sys.argv) == 2 and sys.argv[1] in MODES:
        main(sys.argv[1])
    else:
        sys.exit(__doc__)
