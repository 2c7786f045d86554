"""A model's blocks and their linear layers."""

import hashlib

import torch
from torch import nn
from transformers import PreTrainedModel
from transformers.pytorch_utils import Conv1D

from .._reductions import abs_max
from ._families import family_of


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
        for prefix in block_names(model)
        for name, layer in model.get_submodule(prefix).named_modules(prefix=prefix)
        if is_linear(layer)
    }


def weights_digest(model: PreTrainedModel) -> str:
    """Of each row's peak, which scaling or training changes, and saving again does not."""
    peaks = [
        abs_max(weight_of(layer).detach(), 1).float() for layer in linear_layers(model).values()
    ]
    return hashlib.sha256(torch.cat(peaks).numpy().astype("<f4").tobytes()).hexdigest()


def block_names(model: PreTrainedModel) -> list[str]:
    base = "" if model.base_model is model else f"{model.base_model_prefix}."
    blocks = base + family_of(model.config).blocks
    return [f"{blocks}.{name}" for name, _ in submodule(model, blocks).named_children()]


def submodule(model: nn.Module, name: str) -> nn.Module:
    try:
        return model.get_submodule(name)
    except AttributeError:
        raise ValueError(f"equalize: the model has no {name}, which its family names") from None
