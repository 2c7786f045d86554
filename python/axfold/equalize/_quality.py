"""How closely W8A8 follows the float model, with and without equalization."""

from dataclasses import dataclass

import torch
from tqdm.auto import tqdm
from transformers import PreTrainedModel

from .._reductions import argmax
from ._calibration import Batch, Ranges, inference
from ._int8 import simulated_int8


@dataclass(frozen=True)
class Quality:
    """Means over the predicted tokens. The last two are against the float model."""

    perplexity: float
    kl_divergence: float
    top1_agreement: float


def _log_probabilities(model: PreTrainedModel, batch: Batch, int8: Ranges) -> torch.Tensor:
    with inference(model), simulated_int8(model, int8):
        return batch.run(model)[:, :-1].log_softmax(-1)


def measures(predicted: torch.Tensor, exact: torch.Tensor, ids: torch.Tensor) -> torch.Tensor:
    """From log-probabilities, [3, tokens]: the loss, KL(exact ‖ predicted), and agreement."""
    loss = -predicted.gather(-1, ids[..., None])[..., 0]
    divergence = (exact - predicted).mul_(exact.exp()).sum(-1)
    agrees = argmax(predicted, -1) == argmax(exact, -1)
    return torch.stack([loss, divergence, agrees]).flatten(1).double()


def compare(
    original: PreTrainedModel,
    quantized: dict[str, tuple[PreTrainedModel, Ranges]],
    batches: list[Batch],
) -> dict[str, Quality]:
    """Scores "float" and each named W8A8 model, on batches without padding."""
    scores: dict[str, list[torch.Tensor]] = {name: [] for name in ("float", *quantized)}
    with tqdm(batches, "comparing", unit="batch") as bar:
        for batch in bar:
            following = batch.inputs["input_ids"][:, 1:]
            exact = _log_probabilities(original, batch, {})
            scores["float"].append(measures(exact, exact, following))
            for name, (model, ranges) in quantized.items():
                predicted = _log_probabilities(model, batch, ranges)
                scores[name].append(measures(predicted, exact, following))
    means = {name: torch.cat(parts, 1).mean(1) for name, parts in scores.items()}
    return {
        name: Quality(float(loss.exp()), float(divergence), float(agreement))
        for name, (loss, divergence, agreement) in means.items()
    }
