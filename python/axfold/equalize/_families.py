"""Which weights read which norm, in each family of models."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import torch
from torch import nn
from transformers import PretrainedConfig, PreTrainedModel
from transformers.pytorch_utils import Conv1D


@dataclass(frozen=True)
class Family:
    """`blocks` names the base model's list of blocks. Within a block, `consumers` gives each
    norm's name with the names of all the linear layers that read its output.
    """

    blocks: str
    consumers: Mapping[str, Sequence[str]]


_GPT2 = Family("h", {"ln_1": ["attn.c_attn"], "ln_2": ["mlp.c_fc"]})
_LLAMA = Family(
    "layers",
    {
        "input_layernorm": ["self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj"],
        "post_attention_layernorm": ["mlp.gate_proj", "mlp.up_proj"],
    },
)

FAMILIES: dict[str, Family] = {
    "gpt2": _GPT2,
    "gpt_bigcode": _GPT2,
    "llama": _LLAMA,
    "mistral": _LLAMA,
    "qwen2": _LLAMA,
    "qwen3": _LLAMA,
}
"""The families, by `config.model_type`. Add an entry to cover another."""

_UNFOLDABLE = {
    "it is a post-norm model, whose norms also feed the residual stream": (
        *("albert", "bart", "bert", "distilbert", "electra", "mpnet", "openai-gpt"),
        *("roberta", "xlm-roberta"),
    ),
    "its norms multiply by 1 + weight, so scaling the weight does not scale their output": (
        *("gemma", "gemma2", "gemma3", "gemma3_text"),
    ),
}


@dataclass(frozen=True)
class Group:
    """A norm and the linear layers that read it, under their names in the model."""

    name: str
    norm: nn.Module
    consumers: dict[str, nn.Module]

    @property
    def reader(self) -> str:
        """A layer whose input is the norm's output."""
        return next(iter(self.consumers))

    @property
    def gains(self) -> list[torch.Tensor]:
        """What the norm's output is proportional to: its weight, and its bias if it has one."""
        return list(self.norm.parameters())

    @property
    def weights(self) -> list[torch.Tensor]:
        return [weight_of(layer) for layer in self.consumers.values()]

    def factors(self, scale: torch.Tensor) -> dict[str, torch.Tensor]:
        """By parameter name, what folding `scale` multiplies it by."""
        factors = {name: scale for name, _ in self.norm.named_parameters(self.name)}
        for name, layer in self.consumers.items():
            factors[f"{name}.weight"] = 1 / (scale[:, None] if isinstance(layer, Conv1D) else scale)
        return factors


def weight_of(layer: nn.Module) -> torch.Tensor:
    """A view of the weight as [out, in]. The type decides, since a square's shape cannot."""
    return layer.weight.T if isinstance(layer, Conv1D) else layer.weight


def family_of(config: PretrainedConfig) -> Family:
    kind = config.model_type
    if kind in FAMILIES:
        return FAMILIES[kind]
    cause = next(
        (cause for cause, kinds in _UNFOLDABLE.items() if kind in kinds),
        "axfold.equalize.FAMILIES does not say which weights read its norms",
    )
    raise ValueError(
        f"equalize: cannot equalize a model of type {kind!r}: {cause}; "
        f"expected one of {', '.join(FAMILIES)}"
    )


def linear_layers(model: PreTrainedModel) -> dict[str, nn.Module]:
    """Every linear layer in the blocks, whether or not it reads a norm."""
    return {
        name: layer
        for prefix in _block_names(model)
        for name, layer in model.get_submodule(prefix).named_modules(prefix=prefix)
        if _is_linear(layer)
    }


def find_groups(model: PreTrainedModel) -> list[Group]:
    groups = [
        Group(
            f"{block}.{norm}",
            _submodule(model, f"{block}.{norm}"),
            {f"{block}.{name}": _submodule(model, f"{block}.{name}") for name in consumers},
        )
        for block in _block_names(model)
        for norm, consumers in family_of(model.config).consumers.items()
    ]
    for group in groups:
        _check_foldable(group)
    return groups


def _is_linear(layer: nn.Module) -> bool:
    """Quantized layers are subclasses, whose `weight` is not the matrix that they apply."""
    return type(layer) in (nn.Linear, Conv1D)


def _submodule(model: nn.Module, name: str) -> nn.Module:
    try:
        return model.get_submodule(name)
    except AttributeError:
        raise ValueError(f"equalize: the model has no {name}, which its family names") from None


def _block_names(model: PreTrainedModel) -> list[str]:
    base = "" if model.base_model is model else f"{model.base_model_prefix}."
    blocks = base + family_of(model.config).blocks
    return [f"{blocks}.{name}" for name, _ in _submodule(model, blocks).named_children()]


def _check_foldable(group: Group) -> None:
    if not group.gains or not group.consumers:
        raise ValueError(f"equalize: {group.name} needs a weight and a consumer to fold into")
    for name, layer in group.consumers.items():
        if not _is_linear(layer):
            raise ValueError(
                f"equalize: {name} is a {type(layer).__module__}.{type(layer).__name__}; "
                "expected a plain Linear or Conv1D, not quantized and with any adapter merged"
            )
        if layer.weight.is_meta:
            raise ValueError(f"equalize: {name} is offloaded; expected its weight in memory")
