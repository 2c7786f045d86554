"""Time calls on PyTorch tensors beside PyTorch's own, as speed.py times those on arrays.

    python tensors.py tensors.csv torch axfold

Both get the same tensor. A case that trains times the forward and the backward pass.
"""

from collections.abc import Callable
from typing import Any

import speed
from ceiling import THREADS, seconds
from contenders import Array, Axes, Call
from turns import Case, Timer

Reduce = Callable[[Array], Array]


def in_torch(op: str, axes: Axes) -> Reduce:
    import torch

    return {
        "max": lambda x: x.amax(axes),
        "argmax": lambda x: x.argmax(axes[0]),
        "softmax": lambda x: x.softmax(axes[0]),
        "var": lambda x: x.var(axes, correction=0),
        "norm_l2": lambda x: torch.linalg.vector_norm(x, 2, axes),
        "sum": lambda x: x.sum(axes),
        "mean": lambda x: x.mean(axes),
    }[op]


def in_axfold(op: str, axes: Axes) -> Reduce:
    import axfold

    function: Any = getattr(axfold, op)
    return lambda x: function(x, axes)


def on_tensor(reduce: Reduce, values: Array, trains: bool) -> Call:
    import torch

    torch.set_num_threads(THREADS)
    x = torch.from_numpy(values).requires_grad_(trains)
    if not trains:
        return lambda: reduce(x)
    dy = torch.rand(reduce(x).shape, generator=torch.Generator().manual_seed(0))
    # PyTorch's gradient of a sum is a view, which whatever comes next would have to expand.
    return lambda: torch.autograd.grad(reduce(x), x, dy)[0].contiguous()


def prepare(library: str, case: Case) -> Timer:
    import torch

    values = speed.make_input([int(n) for n in case["shape"].split("x")], "float32")
    op, axes = case["op"], tuple(map(int, case["axes"].split()))
    reference, call = (
        on_tensor(find(op, axes), values, case["mode"] == "training")
        for find in (in_torch, globals()[f"in_{library}"])
    )
    if not torch.allclose(call(), reference(), 1e-4, 1e-5):
        return lambda: "wrong"
    return lambda: seconds(call, speed.SECONDS_PER_CASE)


if __name__ == "__main__":
    speed.main(__file__, __doc__, prepare)
