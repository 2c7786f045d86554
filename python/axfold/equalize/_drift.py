"""The check that folding left the float outputs where they were."""

from collections.abc import Callable, Iterator, Mapping, Set
from contextlib import contextmanager
from dataclasses import dataclass

import torch
from transformers import PreTrainedModel

from .._channel_range import ChannelRange
from .._reductions import abs_max
from ._calibration import Batch, check_finite, inference, peaks_of
from ._groups import Group, find_groups

# How far the outputs may move, as a share of the largest. Powers of two fold exactly, except into
# float16's subnormals; one rounding that flips there spreads to a few ulps of the outputs.
_TOLERANCE = 1e-6
_FLOAT16_TOLERANCE = 1e-2


@dataclass(frozen=True)
class DriftCheck:
    """A model's outputs on one batch before folding, and those that it should give afterwards."""

    batch: Batch
    before: torch.Tensor
    expected: torch.Tensor
    tolerance: float

    def drift_of(self, folded: PreTrainedModel) -> float:
        """The most that an output has moved. Raises if folding cannot account for it."""
        after = _outputs_of(folded, self.batch)
        moved = float(abs_max(after - self.expected))
        allowed = self.tolerance * float(abs_max(self.expected))
        if not moved <= allowed:
            raise RuntimeError(
                f"equalize: folding moved the float outputs by {moved:.3g}; expected at most "
                f"{allowed:.3g}. The model has been restored. Either a layer has a consumer that "
                "its family does not list, or what they read is not proportional to its weights"
            )
        return float(abs_max(after.sub_(self.before)))


def prepare_check(
    model: PreTrainedModel,
    batch: Batch,
    scales: Mapping[str, torch.Tensor],
    dtypes: Set[torch.dtype],
    folded: Callable[[str], torch.Tensor],
) -> DriftCheck:
    """Runs `model`, which is not yet folded. `folded` gives what a parameter will be, by name.

    A norm with an offset cannot fold without rounding its gain. The outputs are expected of the
    model with those rounded gains, so that the check is as tight there as anywhere.
    """
    expected = before = _outputs_of(model, batch)
    check_finite("the model's output", peaks_of(ChannelRange().update(before)))
    rounded = {
        f"{g.name}.weight": _unfolded(g, scales[g.name], folded(f"{g.name}.weight"), dtypes)
        for g in find_groups(model)
        if g.offset
    }
    if rounded:
        with _substituted(model, rounded):
            expected = _outputs_of(model, batch)
    tolerance = _FLOAT16_TOLERANCE if torch.float16 in dtypes else _TOLERANCE
    return DriftCheck(batch, before, expected, tolerance)


def _unfolded(
    group: Group, scale: torch.Tensor, folded: torch.Tensor, dtypes: Set[torch.dtype]
) -> torch.Tensor:
    """The float32 weight that would give `folded` with no rounding.

    It is kept within a rounding of the original, so that it cannot explain away a wrong fold.
    """
    original = group.source.weight.detach().float()
    epsilon = max(torch.finfo(dtype).eps for dtype in {torch.float32, *dtypes})
    slack = 2 * epsilon * (abs(group.offset) + original.abs())
    unfolded = (group.offset + folded.detach().float()) / scale.to(folded.device) - group.offset
    return unfolded.clamp(original - slack, original + slack)


@contextmanager
def _substituted(model: PreTrainedModel, values: Mapping[str, torch.Tensor]) -> Iterator[None]:
    kept = {name: model.get_parameter(name).data for name in values}
    try:
        for name, value in values.items():
            model.get_parameter(name).data = value
        yield
    finally:
        for name, value in kept.items():
            model.get_parameter(name).data = value


def _outputs_of(model: PreTrainedModel, batch: Batch) -> torch.Tensor:
    with inference(model):
        outputs = batch.run(model)
    is_by_token = outputs.ndim == 3  # a classifier gives one row for a whole sequence
    return (outputs[batch.is_data] if is_by_token else outputs).float()
