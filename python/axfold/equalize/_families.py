"""Which layers read which, in each family of models."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, TypeAlias

from transformers import PretrainedConfig

Passage: TypeAlias = Literal["attention", "interleaved attention", "gate", "activation"]
"""What lies between two linear layers, and so which rows of the first reach the second.

- "attention": its last rows are the values, which a group of heads may share.
- "interleaved attention": each group of heads has its queries, keys and values together.
- "gate": its last rows are multiplied by a gate.
- "activation": all rows pass through the config's activation. Only ReLU lets a scale through.
"""


@dataclass(frozen=True)
class Family:
    """`blocks` names the base model's list of blocks. The other names are within a block."""

    blocks: str
    consumers: Mapping[str, Sequence[str]]
    """By norm: all the linear layers that read its output."""
    links: Mapping[str, tuple[Passage, str]] = field(default_factory=dict)
    """By linear layer: what its output passes through, and the linear layer that then reads it."""
    norm_offset: float = 0
    """The norms multiply by this plus their weight."""


_QKV = ("self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj")
_GATE_AND_UP = ("mlp.gate_proj", "mlp.up_proj")

_GPT2 = Family(
    "h",
    {"ln_1": ["attn.c_attn"], "ln_2": ["mlp.c_fc"]},
    {"attn.c_attn": ("attention", "attn.c_proj"), "mlp.c_fc": ("activation", "mlp.c_proj")},
)
_GPT_BIGCODE = replace(
    _GPT2, links={**_GPT2.links, "attn.c_attn": ("interleaved attention", "attn.c_proj")}
)
_GPT_NEOX = Family(
    "layers",
    {
        "input_layernorm": ["attention.query_key_value"],
        "post_attention_layernorm": ["mlp.dense_h_to_4h"],
    },
    {
        "attention.query_key_value": ("interleaved attention", "attention.dense"),
        "mlp.dense_h_to_4h": ("activation", "mlp.dense_4h_to_h"),
    },
)
_OPT = Family(
    "decoder.layers",
    {"self_attn_layer_norm": _QKV, "final_layer_norm": ["fc1"]},
    {"self_attn.v_proj": ("attention", "self_attn.out_proj"), "fc1": ("activation", "fc2")},
)
_LLAMA = Family(
    "layers",
    {"input_layernorm": _QKV, "post_attention_layernorm": _GATE_AND_UP},
    {
        "self_attn.v_proj": ("attention", "self_attn.o_proj"),
        "mlp.up_proj": ("gate", "mlp.down_proj"),
    },
)
_PHI3 = Family(
    "layers",
    {"input_layernorm": ["self_attn.qkv_proj"], "post_attention_layernorm": ["mlp.gate_up_proj"]},
    {
        "self_attn.qkv_proj": ("attention", "self_attn.o_proj"),
        "mlp.gate_up_proj": ("gate", "mlp.down_proj"),
    },
)
_GEMMA = replace(_LLAMA, norm_offset=1)
_GEMMA2 = replace(
    _GEMMA, consumers={"input_layernorm": _QKV, "pre_feedforward_layernorm": _GATE_AND_UP}
)

FAMILIES: dict[str, Family] = {
    "gemma": _GEMMA,
    "gemma2": _GEMMA2,
    "gemma3_text": _GEMMA2,
    "gpt2": _GPT2,
    "gpt_bigcode": _GPT_BIGCODE,
    "gpt_neox": _GPT_NEOX,
    "granite": _LLAMA,
    "llama": _LLAMA,
    "mistral": _LLAMA,
    "opt": _OPT,
    "phi3": _PHI3,
    "qwen2": _LLAMA,
    "qwen3": _LLAMA,
    "smollm3": _LLAMA,
}
"""The families, by `config.model_type`. Add an entry to cover another."""

_POST_NORM = (
    *("albert", "bart", "bert", "distilbert", "electra", "mpnet", "openai-gpt"),
    *("roberta", "xlm-roberta"),
)


def family_of(config: PretrainedConfig) -> Family:
    """Its entry, less the folds that this config's options rule out."""
    kind = config.model_type
    if kind not in FAMILIES:
        cause = (
            "it is a post-norm model, whose norms also feed the residual stream"
            if kind in _POST_NORM
            else "axfold.equalize.FAMILIES does not say which weights read its norms"
        )
        raise ValueError(
            f"equalize: cannot equalize a model of type {kind!r}: {cause}; "
            f"expected one of {', '.join(FAMILIES)}"
        )
    family = FAMILIES[kind]
    norm_options = ("do_layer_norm_before", "layer_norm_elementwise_affine")  # OPT's
    if not all(getattr(config, option, True) for option in norm_options):
        family = replace(family, consumers={})
    if getattr(config, "activation_function", getattr(config, "hidden_act", None)) != "relu":
        links = {name: link for name, link in family.links.items() if link[0] != "activation"}
        family = replace(family, links=links)
    return family
