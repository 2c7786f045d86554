"""W8A8: the grids of each scheme, and their simulation in floats."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Literal, TypeAlias, get_args

import torch
from torch import nn
from transformers import PreTrainedModel

from .._channel_range import ChannelRange
from .._reductions import abs_max
from ._calibration import Ranges
from ._layers import weight_of

Scheme: TypeAlias = Literal["static-symmetric", "static-asymmetric", "per-token"]
"""How activations are quantized. Weights are always symmetric, by output channel."""

SCHEMES: tuple[Scheme, ...] = get_args(Scheme)  # from the cheapest to run

LEVELS = 127  # on each side of a symmetric grid's zero
TOP_CODE = 255
MIDDLE_CODE = 128


@dataclass(frozen=True)
class Grid:
    """The values (code - `zero`) * `step`, for each code of a byte. The rest are clipped.

    With no `step`, each row has its own: a token of the activations, or an output of a weight.
    """

    step: float | None = None
    zero: int = MIDDLE_CODE

    def steps(self, x: torch.Tensor) -> torch.Tensor:
        if self.step is not None:
            return x.new_tensor(self.step)
        return steps_for(abs_max(x, -1, keepdims=True))

    def rounded(self, x: torch.Tensor) -> torch.Tensor:
        steps = self.steps(x)
        return (x / steps).round_().clamp_(-self.zero, TOP_CODE - self.zero).mul_(steps)


BY_ROW = Grid()


def steps_for(peaks: torch.Tensor) -> torch.Tensor:
    return (peaks / LEVELS).clamp(min=torch.finfo(torch.float32).tiny)


def symmetric_grid(peak: float) -> Grid:
    return Grid(peak / LEVELS or 1)


def grid_of(scheme: Scheme, seen: ChannelRange) -> Grid:
    if scheme == "per-token":
        return BY_ROW
    least, most = min(float(seen.min.min()), 0), max(float(seen.max.max()), 0)
    if scheme == "static-symmetric":
        return symmetric_grid(max(-least, most))
    step = (most - least) / TOP_CODE or 1
    return Grid(step, round(-least / step))


def grids_of(scheme: Scheme, ranges: Ranges) -> dict[str, Grid]:
    return {name: grid_of(scheme, seen) for name, seen in ranges.items()}


def int8_product(x: torch.Tensor, grid: Grid, weight: torch.Tensor) -> torch.Tensor:
    """x · weightᵀ as int8 would give it."""
    return grid.rounded(x) @ BY_ROW.rounded(weight).T


@contextmanager
def simulated_int8(model: PreTrainedModel, grids: Mapping[str, Grid]) -> Iterator[None]:
    """Runs the layers in `grids` as W8A8. Weights are rounded on use, so none is changed."""

    def forward(layer: nn.Module, grid: Grid, x: torch.Tensor) -> torch.Tensor:
        product = int8_product(x, grid, weight_of(layer))
        return product if layer.bias is None else product + layer.bias

    layers = {model.get_submodule(name): grid for name, grid in grids.items()}
    try:
        for layer, grid in layers.items():
            layer.forward = partial(forward, layer, grid)
        yield
    finally:
        for layer in layers:
            vars(layer).pop("forward", None)
