"""Small random models with outlier channels, as trained ones have."""

import torch
from transformers import AutoConfig, AutoModelForCausalLM
from transformers.pytorch_utils import Conv1D

VOCABULARY = 257
WIDTH = 32
OUTLIERS = [3, 17]  # of each norm that linear layers read
NORMS = ("ln_1", "ln_2", "input_layernorm", "self_attn_layer_norm", "final_layer_norm")
NORM_READERS = (
    *("c_attn", "c_fc", "q_proj", "k_proj", "v_proj", "gate_proj", "up_proj", "fc1"),
    *("query_key_value", "dense_h_to_4h", "qkv_proj", "gate_up_proj"),
)
# By the end of their names: the layers that make values or hidden units, and those that read them.
MAKERS = ("c_attn", "v_proj", "query_key_value", "up_proj", "fc1")
LINKED = ("attn.c_proj", "o_proj", "out_proj", "attention.dense", "down_proj", "fc2")


def tiny_config(kind, **options):
    sizes = {"vocab_size": VOCABULARY, "hidden_size": WIDTH, "max_position_embeddings": 64}
    sizes |= {"num_hidden_layers": 2, "num_attention_heads": 4, "initializer_range": 0.1}
    if kind in ("gpt2", "gpt_bigcode"):
        sizes |= {"n_inner": WIDTH}  # square, so that the wrong axis would fit too
    elif kind == "gpt_neox":
        sizes |= {"intermediate_size": 48}
    elif kind == "opt":
        sizes |= {"ffn_dim": 48, "word_embed_proj_dim": WIDTH, "init_std": 0.1}
    else:
        sizes |= {"intermediate_size": 48, "num_key_value_heads": 2, "head_dim": 8}
    ids = {"bos_token_id": 0, "eos_token_id": 0, "pad_token_id": None}
    return AutoConfig.for_model(kind, **sizes | ids | options)


def rows_of(layer):
    return layer.weight.T if isinstance(layer, Conv1D) else layer.weight


@torch.no_grad()
def tiny_model(kind, dtype=torch.float32, **options):
    torch.manual_seed(0)
    model = AutoModelForCausalLM.from_config(tiny_config(kind, **options)).eval()
    for name, parameter in model.named_parameters():
        if name.endswith("bias") or (kind.startswith("gemma") and "norm" in name):
            parameter.normal_(0, 0.1)
    _plant_at_norms(model, kind)
    _plant_at_links(model)
    return model.to(dtype)


def _plant_at_norms(model, kind):
    before_mlp = "pre_feedforward" if kind in ("gemma2", "gemma3_text") else "post_attention"
    for name, module in model.named_modules():
        if name.count(".") < 3:  # outside the blocks
            continue
        if name.endswith(NORM_READERS):
            rows_of(module)[:, OUTLIERS] /= 60
        elif name.endswith((*NORMS, f"{before_mlp}_layernorm")):
            for parameter in module.parameters():
                parameter[OUTLIERS] = parameter[OUTLIERS] * 60 + 59 * kind.startswith("gemma")


def _plant_at_links(model):
    """A maker's last row is a value or a hidden unit in any layout. Where it goes is observed."""
    before = inputs_of(model, LINKED)
    for name, module in model.named_modules():
        if name.endswith(MAKERS):
            rows_of(module)[-1] *= 64
            if module.bias is not None:
                module.bias[-1] *= 64
    for name, x in before.items():
        reached = (inputs_of(model, name)[name] != x).any(0)
        rows_of(model.get_submodule(name))[:, reached] /= 64


@torch.no_grad()
def inputs_of(model, endings, batches=None):
    """By name, as [tokens, channels]: what the layers whose names end so are given."""
    inputs = {}
    hooks = [
        module.register_forward_pre_hook(lambda _, x, name=name: inputs.update({name: x[0]}))
        for name, module in model.named_modules()
        if name.endswith(endings)
    ]
    model(torch.cat(batches or token_batches()))
    for hook in hooks:
        hook.remove()
    return {name: x.flatten(0, -2) for name, x in inputs.items()}


def token_batches(count=3, seed=0):
    generator = torch.Generator().manual_seed(seed)
    return list(torch.randint(1, VOCABULARY, (count, 4, 24), generator=generator))


@torch.no_grad()
def logits(model):
    """On tokens that no test calibrates on."""
    return model(token_batches(1, seed=99)[0]).logits
