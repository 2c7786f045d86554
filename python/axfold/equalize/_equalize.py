"""Calibrate, fold, and check that the float outputs did not move."""

import numbers
import os
from collections.abc import Iterable, Iterator, Set
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any, Literal, TypeAlias

import torch
from tqdm.auto import tqdm
from transformers import PreTrainedModel

from .._channel_range import ChannelRange
from ._calibration import Batch, as_batches, calibrate, inference, sample_activations
from ._drift import DriftCheck
from ._folding import folded_ranges, folds_of
from ._formats import save_ranges, save_scales
from ._groups import Group, find_groups
from ._scales import GroupPeaks

Alpha: TypeAlias = float | Literal["auto"]

_SAMPLED_TOKENS = 1024  # on which "auto" tries each alpha


@dataclass(frozen=True, eq=False)
class Equalization:
    """What `equalize` did to a model."""

    scales: dict[str, torch.Tensor] = field(repr=False)
    """By norm or linear layer: S, the float32 powers of two that now multiply its outputs."""
    alphas: dict[str, float]
    """The alpha of each scale."""
    ranges: dict[str, ChannelRange] = field(repr=False)
    """By linear layer: the range of its input before equalization."""
    equalized_ranges: dict[str, ChannelRange] = field(repr=False)
    """The same, after it."""
    drift: float
    """The most that a float output moved, on the first batch."""

    def save_scales(self, path: str | os.PathLike[str]) -> None:
        """Writes `scales` as safetensors, with the format version and `alphas` as metadata."""
        save_scales(path, self.scales, self.alphas)

    def save_ranges(self, path: str | os.PathLike[str]) -> None:
        """Writes `equalized_ranges` as safetensors, for static quantization."""
        save_ranges(path, self.equalized_ranges)


def equalize(
    model: PreTrainedModel, batches: Iterable[Any], *, alpha: Alpha = 0.5, progress: bool = False
) -> Equalization:
    """Equalizes `model` in place. On any failure, it is left exactly as it was.

    A batch is a [sequences, tokens] tensor of token ids, or a tokenizer's output, whose
    `attention_mask` marks the padding. `alpha`, from 0 to 1, is how much of the activations' range
    moves into the weights; "auto" takes, for each scale, the one with the least W8A8 error.
    `torch.autocast` is turned off meanwhile, unless the model's parameters mix dtypes.
    """
    if not isinstance(model, PreTrainedModel):
        raise TypeError(f"equalize: model is a {type(model).__name__}; expected a PreTrainedModel")
    if alpha != "auto" and not (isinstance(alpha, numbers.Real) and 0 <= alpha <= 1):
        raise ValueError(f"equalize: alpha is {alpha!r}; expected 0 to 1, or 'auto'")
    groups = find_groups(model)
    checked = as_batches(batches, model)
    layers = [layer for group in groups for layer in (group.source, *group.consumers.values())]
    dtypes = {parameter.dtype for layer in layers for parameter in layer.parameters()}
    plan = plan_equalization(model, groups, checked, alpha, dtypes, progress)
    folds = folds_of(groups, plan.scales)

    def folded(name: str) -> torch.Tensor:
        return folds[name](model.get_parameter(name))

    check = DriftCheck(model, checked[0], folds, dtypes, folded)
    with torch.no_grad(), _restored_on_failure([model.get_parameter(name) for name in folds]):
        for name in folds:
            model.get_parameter(name).copy_(folded(name))
        torch.clear_autocast_cache()  # it holds copies of the weights as they were
        return replace(plan, drift=check.drift_of(model))


def plan_equalization(
    model: PreTrainedModel,
    groups: list[Group],
    batches: list[Batch],
    alpha: Alpha,
    dtypes: Set[torch.dtype],
    progress: bool,
) -> Equalization:
    """Chooses scales that suit weights of each of `dtypes`, and changes nothing."""
    scales: dict[str, torch.Tensor] = {}
    alphas: dict[str, float] = {}
    incoming: dict[str, torch.Tensor] = {}  # by linear layer, the scale on its input
    with inference(model):
        ranges = calibrate(model, batches, progress)
        if is_auto := alpha == "auto":
            samples = sample_activations(model, batches, groups, _SAMPLED_TOKENS, progress)
        with tqdm(
            groups, "choosing alpha", unit="scale", disable=not (progress and is_auto)
        ) as bar:
            for group in bar:
                name = group.name
                peaks = GroupPeaks(group, ranges, dtypes, incoming.get(name))
                alphas[name] = peaks.best_alpha(samples.pop(name)) if is_auto else float(alpha)
                scales[name] = peaks.scale(alphas[name])
                incoming |= dict.fromkeys(group.consumers, scales[name][group.origins])
    return Equalization(scales, alphas, ranges, folded_ranges(ranges, groups, scales), drift=0)


@contextmanager
def _restored_on_failure(tensors: list[torch.Tensor]) -> Iterator[None]:
    """From copies, since undoing the arithmetic would not give back the same bits."""
    copies = [tensor.to("cpu", copy=True) for tensor in tensors]
    try:
        yield
    except BaseException:
        for tensor, copy in zip(tensors, copies, strict=True):
            tensor.copy_(copy)
        torch.clear_autocast_cache()
        raise
