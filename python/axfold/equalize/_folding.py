"""What scales do to a model's parameters, and to its activations' ranges."""

import math
from collections import defaultdict
from collections.abc import Mapping, Set
from dataclasses import dataclass, field

import numpy as np
import torch
from torch import nn
from transformers.pytorch_utils import Conv1D

from .._channel_range import ChannelRange
from ._calibration import Ranges
from ._groups import Group
from ._layers import is_linear


@dataclass
class Fold:
    """Multiplies `offset` plus a parameter by each of `factors`, which broadcast to it.

    A layer between two others has one factor for its columns, and one for its rows.
    """

    factors: list[torch.Tensor] = field(default_factory=list)
    offset: float = 0

    def __call__(self, parameter: torch.Tensor) -> torch.Tensor:
        """In a wide dtype, so that it is rounded once, if at all."""
        wide = torch.float64 if self.offset else torch.promote_types(parameter.dtype, torch.float32)
        folded = parameter.detach().to(wide, copy=True)
        for factor in self.factors:
            factor = factor.to(folded)
            folded.mul_(factor)
            if self.offset:
                folded.add_(self.offset * (factor - 1))
        return folded.to(parameter.dtype)

    def undone(
        self, folded: torch.Tensor, original: torch.Tensor, dtypes: Set[torch.dtype]
    ) -> torch.Tensor:
        """The wide parameter that would give `folded` with no rounding to any of `dtypes`.

        It is kept within such a rounding of `original`, so that it cannot explain a wrong fold.
        """
        # A norm adds its offset in float32.
        wide = torch.float32 if self.offset else torch.promote_types(folded.dtype, torch.float32)
        folded, original = folded.detach().to(wide), original.detach().to(wide)
        factor = math.prod((f.to(folded) for f in self.factors), start=folded.new_ones(()))
        numbers = [torch.finfo(dtype) for dtype in {wide, *dtypes}]
        subnormal_step = max(number.tiny * number.eps for number in numbers)
        slack = 2 * max(number.eps for number in numbers) * (abs(self.offset) + original.abs())
        slack += subnormal_step * (1 + 1 / factor)
        undone = (self.offset + folded) / factor - self.offset
        return undone.clamp_(original - slack, original + slack)


def folds_of(groups: list[Group], scales: Mapping[str, torch.Tensor]) -> dict[str, Fold]:
    """By parameter name."""
    folds: defaultdict[str, Fold] = defaultdict(Fold)
    for group in groups:
        scale = scales[group.name]
        for name, parameter in group.source.named_parameters(group.name):
            is_matrix = is_linear(group.source) and parameter.ndim == 2
            folds[name].factors.append(
                _as_stored(group.source, scale[:, None]) if is_matrix else scale
            )
        if group.offset:
            folds[f"{group.name}.weight"].offset = group.offset
        for name, layer in group.consumers.items():
            folds[f"{name}.weight"].factors.append(
                _as_stored(layer, 1 / scale[None, group.origins])
            )
    return dict(folds)


def _as_stored(layer: nn.Module, matrix: torch.Tensor) -> torch.Tensor:
    return matrix.T if isinstance(layer, Conv1D) else matrix


def folded_ranges(
    ranges: Ranges, groups: list[Group], scales: Mapping[str, torch.Tensor]
) -> Ranges:
    """A power of two scales the bounds exactly, so there is no need to measure them again."""
    folded = dict(ranges)
    for group in groups:
        scale = scales[group.name][group.origins].numpy()
        for name in group.consumers:
            bounds = np.stack([folded[name].min, folded[name].max])
            folded[name] = ChannelRange().update(bounds * scale)
    return folded
