"""Calibrate, fold, and check that the float outputs did not move."""

import json
import numbers
import os
from collections.abc import Iterable, Iterator, Set
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any, Literal, TypeAlias

import torch
from safetensors.torch import save
from tqdm.auto import tqdm
from transformers import PreTrainedModel

from .._atomic import replacing
from .._channel_range import ChannelRange
from .._reductions import abs_max
from ._calibration import (
    Batch,
    as_batches,
    calibrate,
    check_finite,
    inference,
    peaks_of,
    sample_activations,
)
from ._families import Group, find_groups
from ._scales import GroupPeaks

Alpha: TypeAlias = float | Literal["auto"]

_FORMAT = {"format": "pt", "content": "axfold.equalization_scales", "format_version": "1"}
_SAMPLED_TOKENS = 1024  # on which "auto" tries each alpha
# How far the outputs may move, as a share of the largest. Powers of two fold exactly, except into
# float16's subnormals; one rounding that flips there spreads to a few ulps of the outputs.
_TOLERANCE = 1e-6
_FLOAT16_TOLERANCE = 1e-2


@dataclass(frozen=True, eq=False)
class Equalization:
    """What `equalize` did to a model."""

    scales: dict[str, torch.Tensor] = field(repr=False)
    """By norm: S, as float32 powers of two. It multiplied the norm, and divided its consumers."""
    alphas: dict[str, float]
    """By norm: the alpha of its scale."""
    ranges: dict[str, ChannelRange] = field(repr=False)
    """By linear layer: the range of its input before equalization."""
    drift: float
    """The most that a float output moved, on the first batch."""

    def save_scales(self, path: str | os.PathLike[str]) -> None:
        """Writes `scales` as safetensors, with the format version and `alphas` as metadata."""
        with replacing(path) as file:
            file.write(save(self.scales, _FORMAT | {"alphas": json.dumps(self.alphas)}))


def equalize(
    model: PreTrainedModel, batches: Iterable[Any], *, alpha: Alpha = 0.5, progress: bool = False
) -> Equalization:
    """Equalizes `model` in place. On any failure, it is left exactly as it was.

    A batch is a [sequences, tokens] tensor of token ids, or a tokenizer's output, whose
    `attention_mask` marks the padding. `alpha`, from 0 to 1, is how much of the activations' range
    moves into the weights; "auto" takes, for each norm, the one with the least W8A8 error.
    """
    if not isinstance(model, PreTrainedModel):
        raise TypeError(f"equalize: model is a {type(model).__name__}; expected a PreTrainedModel")
    if alpha != "auto" and not (isinstance(alpha, numbers.Real) and 0 <= alpha <= 1):
        raise ValueError(f"equalize: alpha is {alpha!r}; expected 0 to 1, or 'auto'")
    groups = find_groups(model)
    checked = as_batches(batches, model)
    dtypes = {tensor.dtype for group in groups for tensor in (*group.gains, *group.weights)}
    plan = plan_equalization(model, groups, checked, alpha, dtypes, progress)
    before = outputs_of(model, checked[0])
    with torch.no_grad(), _restored_on_failure(groups):
        for name, factor in factors_of(groups, plan.scales).items():
            parameter = model.get_parameter(name)
            parameter.mul_(factor.to(parameter.device))
        torch.clear_autocast_cache()  # it holds copies of the weights as they were
        drift = checked_drift(before, outputs_of(model, checked[0]), dtypes)
    return replace(plan, drift=drift)


def plan_equalization(
    model: PreTrainedModel,
    groups: list[Group],
    batches: list[Batch],
    alpha: Alpha,
    dtypes: Set[torch.dtype],
    progress: bool,
) -> Equalization:
    """Chooses scales that suit weights of each of `dtypes`, and changes nothing."""
    with inference(model):
        ranges = calibrate(model, batches, progress)
        peaks = {group.name: GroupPeaks(group, ranges[group.reader], dtypes) for group in groups}
        if alpha == "auto":
            samples = sample_activations(model, batches, groups, _SAMPLED_TOKENS, progress)
            with tqdm(peaks, "choosing alpha", unit="norm", disable=not progress) as names:
                alphas = {name: peaks[name].best_alpha(samples.pop(name)) for name in names}
        else:
            alphas = dict.fromkeys(peaks, float(alpha))
        scales = {name: peaks[name].scale(alphas[name]) for name in peaks}
    return Equalization(scales, alphas, ranges, drift=0)


def factors_of(groups: list[Group], scales: dict[str, torch.Tensor]) -> dict[str, torch.Tensor]:
    """By parameter name, what folding `scales` multiplies it by."""
    return dict(item for group in groups for item in group.factors(scales[group.name]).items())


@contextmanager
def _restored_on_failure(groups: list[Group]) -> Iterator[None]:
    """From copies, since undoing the arithmetic would not give back the same bits."""
    tensors = [tensor for group in groups for tensor in (*group.gains, *group.weights)]
    copies = [tensor.to("cpu", copy=True) for tensor in tensors]
    try:
        yield
    except BaseException:
        for tensor, copy in zip(tensors, copies, strict=True):
            tensor.copy_(copy)
        torch.clear_autocast_cache()
        raise


def outputs_of(model: PreTrainedModel, batch: Batch) -> torch.Tensor:
    with inference(model):
        outputs = batch.run(model)
    is_by_token = outputs.ndim == 3  # a classifier gives one row for a whole sequence
    return (outputs[batch.is_data] if is_by_token else outputs).float()


def checked_drift(before: torch.Tensor, after: torch.Tensor, dtypes: Set[torch.dtype]) -> float:
    check_finite("the model's output", peaks_of(ChannelRange().update(before)))
    drift = float(abs_max(after.sub_(before)))
    share = _FLOAT16_TOLERANCE if torch.float16 in dtypes else _TOLERANCE
    allowed = share * float(abs_max(before))
    if not drift <= allowed:
        raise RuntimeError(
            f"equalize: folding moved the float outputs by {drift:.3g}; expected at most "
            f"{allowed:.3g}. The model has been restored. Either a norm has a consumer that its "
            "family does not list, or its output is not proportional to its weight and bias"
        )
    return drift
