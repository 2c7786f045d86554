"""A group's scale: one that its dtype can hold, at a given alpha or at the best one."""

from collections.abc import Set

import torch

from .._channel_range import ChannelRange
from .._equalization import equalization_scale
from .._reductions import abs_max, sum_squares
from ._calibration import check_finite, peaks_of
from ._families import Group, weight_of
from ._int8 import int8_product

# From the middle outwards, so that a tie goes to the most even split.
_ALPHAS = (0.5, 0.6, 0.4, 0.7, 0.3, 0.8, 0.2, 0.9, 0.1, 1.0, 0.0)
_HEADROOM = 16  # kept from each end of a dtype's range, for text that calibration did not see


class GroupPeaks:
    """The greatest magnitudes, by channel, of all that a group's scale multiplies or divides.

    They must stay within the range of each of `dtypes`.
    """

    def __init__(self, group: Group, seen: ChannelRange, dtypes: Set[torch.dtype]) -> None:
        weights = ChannelRange()
        for name, layer in group.consumers.items():
            check_finite(f"the weight of {name}", peaks_of(weights.update(weight_of(layer))))
        self._group = group
        self._seen = seen
        self._dtypes = {torch.float32, *dtypes}
        self._activations = torch.from_numpy(peaks_of(seen)).double()
        self._weights = torch.from_numpy(peaks_of(weights)).double()

    def scale(self, alpha: float) -> torch.Tensor:
        """S as the nearest power of two at which nothing that it scales leaves its dtype's range.

        Only a power of two folds without rounding. Any other factor rounds 16-bit weights afresh,
        and even in float32 it moves some of GPT-2's logits by 0.008.
        """
        exact = equalization_scale(self._seen, self._weights[None].numpy(), alpha=alpha)
        exponents = torch.from_numpy(exact).log2().round()
        least, most = self._limits()
        return exponents.clamp(least.log2().ceil(), most.log2().floor()).exp2().float()

    def best_alpha(self, sample: torch.Tensor) -> float:
        """The alpha at which W8A8 gives the consumers' outputs the least squared error."""
        x, weight = sample.float(), torch.cat(self._group.weights).float()

        def error(alpha: float) -> float:
            scale = self.scale(alpha)
            peak = float((self._activations * scale).max())
            scale = scale.to(x.device)
            return float(sum_squares(int8_product(x * scale, peak, weight / scale) - exact))

        with torch.autocast(x.device.type, enabled=False):
            exact = x @ weight.T
            return min(_ALPHAS, key=error)

    def _limits(self) -> tuple[torch.Tensor, torch.Tensor]:
        """The least and most that S may be. 1 is always allowed, since it changes nothing."""
        number = min(map(torch.finfo, self._dtypes), key=lambda limits: limits.max)
        gains = abs_max(torch.stack(self._group.gains), 0).cpu().double()
        multiplied = torch.stack([torch.ones_like(gains), gains, self._activations])
        multiplied = torch.where(multiplied > 0, multiplied, 1)
        floor, ceiling = number.tiny * _HEADROOM, number.max / _HEADROOM
        least = torch.maximum(floor / multiplied.amin(0), self._weights / ceiling)
        most = torch.minimum(ceiling / multiplied.amax(0), self._weights / floor)
        return least.clamp(max=1), most.clamp(min=1)
