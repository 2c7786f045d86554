"""Running a model over batches, and watching what its linear layers are given."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeAlias

import numpy as np
import torch
from torch import nn
from tqdm.auto import tqdm
from transformers import PretrainedConfig, PreTrainedModel

from .._channel_range import ChannelRange
from ._groups import Group
from ._layers import linear_layers

Ranges: TypeAlias = dict[str, ChannelRange]
"""The range of each linear layer's input, by the layer's name."""


@dataclass(frozen=True)
class Batch:
    """A model's inputs, and which of their [sequences, tokens] are not padding."""

    inputs: dict[str, torch.Tensor]
    is_data: torch.Tensor

    def run(self, model: PreTrainedModel) -> torch.Tensor:
        """The model's first output: the logits, or a base model's hidden states."""
        inputs = {name: tensor.to(model.device) for name, tensor in self.inputs.items()}
        return model(**inputs, use_cache=False)[0]


def as_batches(batches: Iterable[Any], model: PreTrainedModel) -> list[Batch]:
    checked = [batch for item in batches if (batch := _as_batch(item, model)).is_data.any()]
    if not checked:
        raise ValueError("equalize: the batches hold no tokens; expected some besides padding")
    return checked


def _as_batch(item: Any, model: PreTrainedModel) -> Batch:
    fields = item if isinstance(item, Mapping) else {"input_ids": item}
    names = ("input_ids", "attention_mask", "position_ids", "token_type_ids")
    inputs = {name: fields[name] for name in names if name in fields}
    if "input_ids" not in inputs or not all(map(torch.is_tensor, inputs.values())):
        raise TypeError(
            f"equalize: a batch is a {type(item).__name__} without tensors; expected a tensor of "
            "token ids, or a tokenizer's output with return_tensors='pt'"
        )
    ids = inputs["input_ids"]
    for name, tensor in inputs.items():
        if tensor.ndim != 2 or tensor.shape[1] != ids.shape[1]:
            raise ValueError(
                f"equalize: {name} has shape {tuple(tensor.shape)}; expected (sequences, tokens)"
            )
    vocabulary = model.get_input_embeddings().num_embeddings
    if (strays := ids[(ids < 0) | (ids >= vocabulary)]).numel():
        raise ValueError(f"equalize: a token id is {strays[0]}; expected 0..{vocabulary - 1}")
    if ids.shape[1] > (longest := longest_sequence(model.config, ids.shape[1])):
        raise ValueError(
            f"equalize: a sequence has {ids.shape[1]} tokens; expected at most {longest}"
        )
    return Batch(inputs, inputs.get("attention_mask", torch.ones_like(ids)).bool().cpu())


def longest_sequence(config: PretrainedConfig, wanted: int) -> int:
    return min(wanted, getattr(config, "max_position_embeddings", wanted))


@contextmanager
def inference(model: PreTrainedModel) -> Iterator[None]:
    """No dropout or gradients, and no autocast unless mixed dtypes need it."""
    modes = {module: module.training for module in model.modules()}
    needs_autocast = len({parameter.dtype for parameter in model.parameters()}) > 1
    casts = nullcontext() if needs_autocast else torch.autocast(model.device.type, enabled=False)
    try:
        model.eval()
        with torch.no_grad(), casts:
            yield
    finally:
        for module, training in modes.items():
            module.training = training


def _watch(
    model: PreTrainedModel,
    batches: Iterable[Batch],
    layers: Iterable[str],
    observe: Callable[[str, torch.Tensor, Batch], None],
) -> None:
    """Shows `observe` each layer's input, as [sequences, tokens, channels] even where the model
    has flattened it. The head does not run: its logits are large.
    """

    def hook(name: str, _: nn.Module, arguments: tuple[torch.Tensor, ...]) -> None:
        observe(name, arguments[0].reshape(*current.is_data.shape, -1), current)

    with inference(model), ExitStack() as hooks:
        for name in layers:
            layer = model.get_submodule(name)
            hooks.enter_context(layer.register_forward_pre_hook(partial(hook, name)))
        for current in batches:
            current.run(model.base_model)


def check_finite(subject: str, peaks: Any) -> None:
    if (faulty := np.flatnonzero(~np.isfinite(peaks))).size:
        fault = "NaN" if np.isnan(peaks[faulty[0]]) else "infinity"
        others = f" (and {faulty.size - 1} more are not finite)" if faulty.size > 1 else ""
        raise ValueError(
            f"equalize: {subject} holds {fault} in channel {faulty[0]}{others}; "
            "expected finite values"
        )


def peaks_of(seen: ChannelRange) -> Any:
    """Each channel's greatest magnitude."""
    return np.maximum(-seen.min, seen.max)


def calibrate(model: PreTrainedModel, batches: list[Batch], progress: bool) -> Ranges:
    """Stops at the first layer to be given NaN or infinity, which is the nearest to the cause."""
    ranges: Ranges = {}

    def observe(name: str, x: torch.Tensor, batch: Batch) -> None:
        seen = ranges.setdefault(name, ChannelRange()).update(x, batch.is_data.numpy())
        check_finite(f"the input of {name}", peaks_of(seen))

    with tqdm(batches, "calibrating", unit="batch", disable=not progress) as bar:
        _watch(model, bar, linear_layers(model), observe)
    return ranges


def sample_activations(
    model: PreTrainedModel, batches: list[Batch], groups: list[Group], tokens: int, progress: bool
) -> dict[str, torch.Tensor]:
    """Each group's activations at up to `tokens` places, drawn evenly and repeatably.

    A stride would not do: it can fall in step with the sequences, whose first tokens are unusual.
    """
    counts = [int(batch.is_data.sum()) for batch in batches]
    drawn = torch.zeros(sum(counts), dtype=torch.bool)
    drawn[np.random.default_rng(0).choice(len(drawn), min(tokens, len(drawn)), False)] = True
    thinned = [
        Batch(batch.inputs, batch.is_data.masked_scatter(batch.is_data, share))
        for batch, share in zip(batches, drawn.split(counts), strict=True)
        if share.any()
    ]
    # Allocated beforehand: small pieces, kept between large activations, fragment the heap.
    size = int(drawn.sum())
    samples = {
        g.first_consumer: g.weights[0].new_empty(size, g.weights[0].shape[1]) for g in groups
    }
    unfilled = dict(samples)

    def observe(name: str, x: torch.Tensor, batch: Batch) -> None:
        rows = x[batch.is_data]
        unfilled[name][: len(rows)] = rows
        unfilled[name] = unfilled[name][len(rows) :]

    with tqdm(thinned, "sampling", unit="batch", disable=not progress) as bar:
        _watch(model, bar, samples, observe)
    return {group.name: samples[group.first_consumer] for group in groups}
