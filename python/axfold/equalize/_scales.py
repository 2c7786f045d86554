"""A group's scale: one that its dtype can hold, at a given alpha or at the best one."""

from collections.abc import Set
from typing import Any

import torch

from .._channel_range import ChannelRange
from .._equalization import equalization_scale
from .._groups import group_reduce
from .._reductions import abs_max, sum_squares
from ._calibration import Ranges, check_finite, peaks_of
from ._groups import Group
from ._int8 import int8_product, symmetric_grid
from ._layers import is_linear, weight_of

# From the middle outwards, so that a tie goes to the most even split.
_ALPHAS = (0.5, 0.6, 0.4, 0.7, 0.3, 0.8, 0.2, 0.9, 0.1, 1.0, 0.0)
_HEADROOM = 16  # kept from each end of a dtype's range, for text that calibration did not see


class GroupPeaks:
    """The greatest magnitudes, by output of its source, of all that a group's scale touches.

    They must stay within the range of each of `dtypes`. `incoming` is the scale that another group
    has put on a linear source's own input.
    """

    def __init__(
        self, group: Group, ranges: Ranges, dtypes: Set[torch.dtype], incoming: torch.Tensor | None
    ) -> None:
        weights = ChannelRange()
        for name, layer in group.consumers.items():
            check_finite(f"the weight of {name}", peaks_of(weights.update(weight_of(layer))))
        self._group = group
        self._activations = _by_origin(group, ranges[group.first_consumer])
        self._weights = _by_origin(group, weights)
        self._least, self._most = self._limits(ranges, dtypes, incoming)

    def scale(self, alpha: float) -> torch.Tensor:
        """S as the nearest power of two at which nothing that it scales leaves its dtype's range.

        Only a power of two folds without rounding. Any other factor rounds 16-bit weights afresh,
        and even in float32 it moves some of GPT-2's logits by 0.008.
        """
        exact = equalization_scale(self._activations[None], self._weights[None], alpha=alpha)
        exponents = torch.log2(exact).round()
        if self._group.offset:
            # (1 + w) * S - 1 loses the gain's digits as S falls below 1. Int8 does not see a common
            # factor, so the other channels grow where one would have shrunk.
            is_live = (self._activations > 0) & (self._weights > 0)
            exponents -= is_live * exponents.min().clamp(max=0)
        return exponents.clamp(self._least.log2().ceil(), self._most.log2().floor()).exp2().float()

    def best_alpha(self, sample: torch.Tensor) -> float:
        """The alpha at which static symmetric W8A8 gives the consumers the least squared error."""
        x, weight = sample.float(), torch.cat(self._group.weights).float()

        def error(alpha: float) -> float:
            scale = self.scale(alpha)
            grid = symmetric_grid(float((self._activations * scale).max()))
            scale = scale[self._group.origins].to(x.device)
            return float(sum_squares(int8_product(x * scale, grid, weight / scale) - exact))

        with torch.autocast(x.device.type, enabled=False):
            exact = x @ weight.T
            return min(_ALPHAS, key=error)

    def _limits(
        self, ranges: Ranges, dtypes: Set[torch.dtype], incoming: torch.Tensor | None
    ) -> tuple[torch.Tensor, torch.Tensor]:
        """The least and most that S may be. 1 is always allowed, since it changes nothing."""
        number = min(map(torch.finfo, {torch.float32, *dtypes}), key=lambda limits: limits.max)
        floor, ceiling = number.tiny * _HEADROOM, number.max / _HEADROOM
        ones = torch.ones_like(self._activations)
        multiplied = torch.stack(
            [ones, self._activations, *_source_peaks(self._group, ranges, incoming)]
        )
        multiplied = torch.where(multiplied > 0, multiplied, 1)
        least = torch.maximum(floor / multiplied.amin(0), self._weights / ceiling)
        most = torch.minimum(ceiling / multiplied.amax(0), self._weights / floor)
        return least.clamp(max=1), most.clamp(min=1)


def _by_origin(group: Group, seen: ChannelRange) -> torch.Tensor:
    """Heads that share values share their peaks. An output that no channel comes from has 0."""
    options: dict[str, Any] = {"groups": group.outputs, "fill_value": 0}
    peaks = group_reduce(peaks_of(seen), group.origins.numpy(), "max", **options)
    return torch.from_numpy(peaks).double()


def _source_peaks(group: Group, ranges: Ranges, incoming: torch.Tensor | None) -> torch.Tensor:
    """[kinds, outputs]: of the source's parameters, and of its outputs if no consumer saw them."""
    source = group.source
    if not is_linear(source):
        parameters = torch.stack(list(source.parameters())).cpu().double()
        return abs_max(parameters + group.offset, 0, keepdims=True)
    weight = weight_of(source).cpu().double().abs()
    bias = (
        weight.new_zeros(len(weight)) if source.bias is None else source.bias.cpu().double().abs()
    )
    # A closed gate hides a large output from the consumer, so this is a bound and no measurement.
    outputs = weight @ torch.from_numpy(peaks_of(ranges[group.name])).double() + bias
    rows = abs_max(weight if incoming is None else weight / incoming, 1)
    return torch.stack([torch.maximum(rows, bias), outputs])
