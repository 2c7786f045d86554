"""A model's groups: the layers that share one scale, as its family says."""

from dataclasses import dataclass
from typing import get_args

import torch
from torch import nn
from transformers import PretrainedConfig, PreTrainedModel
from transformers.pytorch_utils import Conv1D

from ._families import Passage, family_of


@dataclass(frozen=True)
class Group:
    """A source, which is a norm or a linear layer, and the linear layers that read it.

    A scale has an element for each of the source's outputs. Names are those in the model.
    """

    name: str
    source: nn.Module
    consumers: dict[str, nn.Module]
    origins: torch.Tensor
    """For each of the consumers' channels, the source's output that it is proportional to."""
    offset: float = 0
    """What a norm adds to its weight."""

    @property
    def reader(self) -> str:
        """One of the consumers, which all have the same input."""
        return next(iter(self.consumers))

    @property
    def weights(self) -> list[torch.Tensor]:
        return [weight_of(layer) for layer in self.consumers.values()]

    @property
    def outputs(self) -> int:
        return len(weight_of(self.source) if is_linear(self.source) else self.origins)


def weight_of(layer: nn.Module) -> torch.Tensor:
    """A view of the weight as [out, in]. The type decides, since a square's shape cannot."""
    return layer.weight.T if isinstance(layer, Conv1D) else layer.weight


def is_linear(layer: nn.Module) -> bool:
    """Quantized layers are subclasses, whose `weight` is not the matrix that they apply."""
    return type(layer) in (nn.Linear, Conv1D)


def linear_layers(model: PreTrainedModel) -> dict[str, nn.Module]:
    """Every linear layer in the blocks, whether or not it is in a group."""
    return {
        name: layer
        for prefix in _block_names(model)
        for name, layer in model.get_submodule(prefix).named_modules(prefix=prefix)
        if is_linear(layer)
    }


def find_groups(model: PreTrainedModel) -> list[Group]:
    """Block by block, with the norms first."""
    family, groups = family_of(model.config), []
    for block in _block_names(model):
        for norm, readers in family.consumers.items():
            names = [f"{block}.{reader}" for reader in readers]
            groups.append(_norm_group(model, f"{block}.{norm}", names, family.norm_offset))
        for source, (passage, reader) in family.links.items():
            groups.append(_linked_group(model, f"{block}.{source}", passage, f"{block}.{reader}"))
    if not groups:
        raise ValueError(
            f"equalize: this {model.config.model_type!r} model has nothing to fold; "
            "expected its family to name a norm or a link"
        )
    return groups


def _norm_group(model: PreTrainedModel, name: str, readers: list[str], offset: float) -> Group:
    norm = _submodule(model, name)
    consumers = {reader: _linear(model, reader) for reader in readers}
    if not consumers or not list(norm.parameters()):
        raise ValueError(f"equalize: {name} needs a weight and a consumer to fold into")
    channels = weight_of(consumers[readers[0]]).shape[1]
    return Group(name, norm, consumers, torch.arange(channels), offset)


def _linked_group(model: PreTrainedModel, name: str, passage: Passage, reader: str) -> Group:
    if passage not in get_args(Passage):
        raise ValueError(
            f"equalize: {name} is linked through {passage!r}; expected one of {get_args(Passage)}"
        )
    source, consumer = _linear(model, name), _linear(model, reader)
    rows, channels = len(weight_of(source)), weight_of(consumer).shape[1]
    origins = _origins(passage, model.config, rows, channels)
    if len(origins) != channels or origins.min() < 0:
        raise ValueError(
            f"equalize: {name} has {rows} outputs; expected those that reach the {channels} "
            f"channels of {reader} through {passage!r}"
        )
    return Group(name, source, {reader: consumer}, origins)


def _origins(passage: Passage, config: PretrainedConfig, rows: int, channels: int) -> torch.Tensor:
    if passage in ("gate", "activation"):
        return torch.arange(rows - channels, rows)
    heads = config.num_attention_heads
    width = channels // heads
    if passage == "attention":
        value_heads, stride = getattr(config, "num_key_value_heads", None) or heads, width
    else:  # beside the queries, there are as many keys as values
        value_heads = max((rows - channels) // (2 * width), 1)
        stride = rows // value_heads
    starts = rows - width - stride * torch.arange(value_heads).flip(0)
    return (starts.repeat_interleave(heads // value_heads)[:, None] + torch.arange(width)).flatten()


def _block_names(model: PreTrainedModel) -> list[str]:
    base = "" if model.base_model is model else f"{model.base_model_prefix}."
    blocks = base + family_of(model.config).blocks
    return [f"{blocks}.{name}" for name, _ in _submodule(model, blocks).named_children()]


def _submodule(model: nn.Module, name: str) -> nn.Module:
    try:
        return model.get_submodule(name)
    except AttributeError:
        raise ValueError(f"equalize: the model has no {name}, which its family names") from None


def _linear(model: nn.Module, name: str) -> nn.Module:
    layer = _submodule(model, name)
    if not is_linear(layer):
        raise ValueError(
            f"equalize: {name} is a {type(layer).__module__}.{type(layer).__name__}; "
            "expected a plain Linear or Conv1D, not quantized and with any adapter merged"
        )
    if layer.weight.is_meta:
        raise ValueError(f"equalize: {name} is offloaded; expected its weight in memory")
    return layer
