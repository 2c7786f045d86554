"""Gradients of the reductions that skip NaN, which have no backward kernel of their own."""

import torch
from torch import Tensor

from .._stand_ins import reduced_axes

_FAR_FROM_ONE = 2.0**60


def gradient_skipping_nan(
    x: Tensor, name: str, axes: list[int] | None, y: Tensor, dy: Tensor, correction: float
) -> Tensor:
    """A NaN gets 0, and the other elements what they would get without it."""

    def fold(reduction: str, values: Tensor, correction: float = 0.0) -> Tensor:
        return torch.ops.axfold.reduce.default(values, reduction, axes, True, None, correction)

    reduced = reduced_axes(axes, x.ndim)
    shape = [1 if i in reduced else n for i, n in enumerate(x.shape)]
    working = torch.promote_types(x.dtype, torch.float32)
    dy = dy.reshape(shape).to(working)
    counted = x == y.reshape(shape) if name in ("nanmin", "nanmax") else x == x

    if name == "nansum" or x.numel() == 0:
        dx = dy
    elif name in ("nanvar", "nanstd"):
        # Slices near the ends of the range are moved inward, which changes no digit.
        values = x.to(working)
        peak = fold("nanmax", values.abs())
        scale = torch.ones_like(peak).masked_fill(peak < 1 / _FAR_FROM_ONE, _FAR_FROM_ONE)
        scale = scale.masked_fill(peak > _FAR_FROM_ONE, 1 / _FAR_FROM_ONE)
        values = values * scale
        deviation = values - fold("nanmean", values)
        deviation -= fold("nanmean", deviation)  # what the rounding of the mean lost
        weight = dy / (fold("sum", counted).to(working) - correction).clamp(min=0)
        if name == "nanvar":
            dx = deviation * (2 * weight) / scale
        else:
            spread = fold("nanstd", values, correction)
            dx = torch.where(spread == 0, 0, deviation / spread * weight)
    else:
        dx = dy / fold("sum", counted)
    return torch.where(counted, dx, 0)
