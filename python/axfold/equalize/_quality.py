"""How closely a W8A8 model follows the float one, and how sure a difference between two is."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TypeVar

import torch
from tqdm.auto import tqdm
from transformers import PreTrainedModel

from .._reductions import argmax
from ._calibration import Batch, inference
from ._int8 import Grid, simulated_int8

_Key = TypeVar("_Key")

# Neighbouring tokens err alike, so noise is judged from the means of long stretches of them.
_STRETCHES = 16
_STUDENTS_T = 2.131  # for 95% on both sides, with 15 degrees of freedom


@dataclass(frozen=True)
class Quality:
    """Each has an element for every predicted token. The last two are against the float model."""

    losses: torch.Tensor
    divergences: torch.Tensor
    agreements: torch.Tensor

    @property
    def perplexity(self) -> float:
        return float(self.losses.mean().exp())

    @property
    def kl_divergence(self) -> float:
        return float(self.divergences.mean())

    @property
    def top1_agreement(self) -> float:
        return float(self.agreements.mean())


@dataclass(frozen=True)
class Estimate:
    """A figure from the held-out text, and the half-width of its 95% interval."""

    value: float
    noise: float

    def side_of(self, mark: float) -> int:
        """-1 if it is surely below `mark`, 1 if surely above, and else 0."""
        return (self.value - self.noise > mark) - (self.value + self.noise < mark)


def mean_of(by_token: torch.Tensor) -> Estimate:
    means = torch.stack([stretch.mean() for stretch in by_token.tensor_split(_STRETCHES)])
    return Estimate(
        float(by_token.mean()), _STUDENTS_T * float(means.std()) / math.sqrt(_STRETCHES)
    )


def ratio_of(after: torch.Tensor, before: torch.Tensor) -> Estimate:
    """Of their means. A passage that is hard for both adds no noise to it."""
    base = float(before.mean())
    if base <= 0:
        return Estimate(1, 0)
    ratio = float(after.mean()) / base
    return Estimate(ratio, mean_of(after - ratio * before).noise / base)


def measures(predicted: torch.Tensor, exact: torch.Tensor, ids: torch.Tensor) -> torch.Tensor:
    """From log-probabilities, [3, tokens]: the loss, KL(exact ‖ predicted), and agreement."""
    loss = -predicted.gather(-1, ids[..., None])[..., 0]
    divergence = (exact - predicted).mul_(exact.exp()).sum(-1)
    agrees = argmax(predicted, -1) == argmax(exact, -1)
    return torch.stack([loss, divergence, agrees]).flatten(1).double()


def compare(
    original: PreTrainedModel,
    quantized: Mapping[_Key, tuple[PreTrainedModel, Mapping[str, Grid]]],
    batches: list[Batch],
) -> tuple[Quality, dict[_Key, Quality]]:
    """Scores the float model and each W8A8 one, on batches without padding."""
    in_float: list[torch.Tensor] = []
    scores: dict[_Key, list[torch.Tensor]] = {key: [] for key in quantized}
    with tqdm(total=len(batches) * len(quantized), desc="comparing", unit="run") as bar:
        for batch in batches:
            following = batch.inputs["input_ids"][:, 1:]
            exact = _log_probabilities(original, batch, {})
            in_float.append(measures(exact, exact, following))
            for key, (model, grids) in quantized.items():
                predicted = _log_probabilities(model, batch, grids)
                scores[key].append(measures(predicted, exact, following))
                bar.update()
    qualities = {key: Quality(*torch.cat(parts, 1)) for key, parts in scores.items()}
    return Quality(*torch.cat(in_float, 1)), qualities


def _log_probabilities(
    model: PreTrainedModel, batch: Batch, grids: Mapping[str, Grid]
) -> torch.Tensor:
    with inference(model), simulated_int8(model, grids):
        return batch.run(model)[:, :-1].log_softmax(-1)
