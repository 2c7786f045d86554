"""W8A8, simulated in floats: symmetric, weights by output channel, activations by tensor."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

import torch
from torch import nn
from transformers import PreTrainedModel

from .._reductions import abs_max
from ._calibration import Ranges, peaks_of
from ._families import weight_of

_LEVELS = 127


def _rounded(x: torch.Tensor, peak: torch.Tensor) -> torch.Tensor:
    step = torch.where(peak > 0, peak / _LEVELS, 1)
    return (x / step).round_().clamp_(-_LEVELS, _LEVELS).mul_(step)


def int8_product(x: torch.Tensor, peak: float, weight: torch.Tensor) -> torch.Tensor:
    """x · weightᵀ as int8 would give it. `peak` is calibrated, and what exceeds it is clipped."""
    weight = _rounded(weight, abs_max(weight, 1, keepdims=True))
    return _rounded(x, x.new_tensor(peak)) @ weight.T


@contextmanager
def simulated_int8(model: PreTrainedModel, ranges: Ranges) -> Iterator[None]:
    """Runs the layers in `ranges` as W8A8. Weights are rounded on use, so none is changed."""

    def forward(layer: nn.Module, peak: float, x: torch.Tensor) -> torch.Tensor:
        product = int8_product(x, peak, weight_of(layer))
        return product if layer.bias is None else product + layer.bias

    layers = {model.get_submodule(name): seen for name, seen in ranges.items()}
    try:
        for layer, seen in layers.items():
            layer.forward = partial(forward, layer, float(peaks_of(seen).max()))
        yield
    finally:
        for layer in layers:
            vars(layer).pop("forward", None)
