"""Gradients of the reductions that skip NaN, which have no backward kernel of their own."""

import torch
from torch import Tensor

from .._stand_ins import reduced_axes


def gradient_skipping_nan(
    x: Tensor, name: str, axes: list[int] | None, y: Tensor, dy: Tensor, correction: float
) -> Tensor:
    """A NaN gets 0, and the other elements what they would get without it."""

    def fold(reduction: str, values: Tensor) -> Tensor:
        return torch.ops.axfold.reduce.default(values, reduction, axes, True, None, 0.0)

    reduced = reduced_axes(axes, x.ndim)
    shape = [1 if i in reduced else n for i, n in enumerate(x.shape)]
    working = torch.promote_types(x.dtype, torch.float32)
    y, dy = y.reshape(shape).to(working), dy.reshape(shape).to(working)
    counted = x == y if name in ("nanmin", "nanmax") else x == x

    if name == "nansum":
        dx = dy
    elif name in ("nanvar", "nanstd"):
        deviation = x.to(working) - fold("nanmean", x)
        deviation -= fold("nanmean", deviation)  # what the rounding of the mean lost
        weight = dy / (fold("sum", counted).to(working) - correction).clamp(min=0)
        if name == "nanvar":
            dx = deviation * (2 * weight)
        else:
            dx = torch.where(y == 0, 0, deviation / y * weight)
    else:
        dx = dy / fold("sum", counted)
    return torch.where(counted, dx, 0)
