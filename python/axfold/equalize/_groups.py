"""A model's groups: the layers that share one scale, as its family says."""

from dataclasses import dataclass
from typing import get_args

import torch
from torch import nn
from transformers import PretrainedConfig, PreTrainedModel

from ._families import Passage, family_of
from ._layers import block_names, is_linear, submodule, weight_of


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
    def first_consumer(self) -> str:
        """It has the same input as the others."""
        return next(iter(self.consumers))

    @property
    def weights(self) -> list[torch.Tensor]:
        return [weight_of(layer) for layer in self.consumers.values()]

    @property
    def outputs(self) -> int:
        return len(weight_of(self.source) if is_linear(self.source) else self.origins)


def find_groups(model: PreTrainedModel) -> list[Group]:
    """Block by block, with the norms first."""
    family, groups = family_of(model.config), []
    for block in block_names(model):
        for norm, consumers in family.consumers.items():
            names = [f"{block}.{consumer}" for consumer in consumers]
            groups.append(_norm_group(model, f"{block}.{norm}", names, family.norm_offset))
        for source, (passage, consumer) in family.links.items():
            groups.append(_linked_group(model, f"{block}.{source}", passage, f"{block}.{consumer}"))
    if not groups:
        raise ValueError(
            f"equalize: this {model.config.model_type!r} model has nothing to fold; "
            "expected its family to name a norm or a link"
        )
    return groups


def _norm_group(model: PreTrainedModel, name: str, consumers: list[str], offset: float) -> Group:
    norm = submodule(model, name)
    layers = {consumer: _linear(model, consumer) for consumer in consumers}
    if not consumers or not list(norm.parameters()):
        raise ValueError(f"equalize: {name} needs a weight and a consumer to fold into")
    channels = weight_of(layers[consumers[0]]).shape[1]
    return Group(name, norm, layers, torch.arange(channels), offset)


def _linked_group(model: PreTrainedModel, name: str, passage: Passage, consumer: str) -> Group:
    if passage not in get_args(Passage):
        raise ValueError(
            f"equalize: {name} is linked through {passage!r}; expected one of {get_args(Passage)}"
        )
    source, layer = _linear(model, name), _linear(model, consumer)
    rows, channels = len(weight_of(source)), weight_of(layer).shape[1]
    origins = _origins(passage, model.config, rows, channels)
    if len(origins) != channels or origins.min() < 0:
        raise ValueError(
            f"equalize: {name} has {rows} outputs; expected those that reach the {channels} "
            f"channels of {consumer} through {passage!r}"
        )
    return Group(name, source, {consumer: layer}, origins)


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


def _linear(model: nn.Module, name: str) -> nn.Module:
    layer = submodule(model, name)
    if not is_linear(layer):
        raise ValueError(
            f"equalize: {name} is a {type(layer).__module__}.{type(layer).__name__}; "
            "expected a plain Linear or Conv1D, not quantized and with any adapter merged"
        )
    if layer.weight.is_meta:
        raise ValueError(f"equalize: {name} is offloaded; expected its weight in memory")
    return layer
