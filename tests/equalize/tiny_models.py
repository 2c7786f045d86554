"""Small random models whose norms have outlier channels, as trained ones do."""

import torch
from transformers import AutoConfig, AutoModelForCausalLM

VOCABULARY = 257
WIDTH = 32
OUTLIERS = [3, 17]


def tiny_config(kind, **options):
    sizes = {"vocab_size": VOCABULARY, "hidden_size": WIDTH, "max_position_embeddings": 64}
    sizes |= {"num_hidden_layers": 2, "num_attention_heads": 4, "initializer_range": 0.1}
    if kind.startswith("gpt"):
        sizes |= {"n_inner": WIDTH}  # square, so that the wrong axis would fit too
    else:
        sizes |= {"intermediate_size": 48, "num_key_value_heads": 2, "head_dim": 8}
    ids = {"bos_token_id": 0, "eos_token_id": 0, "pad_token_id": None}
    return AutoConfig.for_model(kind, **sizes | ids | options)


@torch.no_grad()
def tiny_model(kind, dtype=torch.float32, **options):
    torch.manual_seed(0)
    model = AutoModelForCausalLM.from_config(tiny_config(kind, **options)).eval()
    for name, parameter in model.named_parameters():
        if name.endswith("bias"):
            parameter.normal_(0, 0.1)
        if any(norm in name for norm in ("ln_1", "ln_2", "layernorm")):
            parameter[OUTLIERS] *= 60
        elif name.endswith(("c_attn.weight", "c_fc.weight")) and kind == "gpt2":
            parameter[OUTLIERS] /= 60
        elif name.endswith("weight") and any(
            reader in name for reader in ("c_attn", "c_fc", "q_p", "k_p", "v_p", "gate_p", "up_p")
        ):
            parameter[:, OUTLIERS] /= 60
    return model.to(dtype)


def token_batches(count=3, seed=0):
    generator = torch.Generator().manual_seed(seed)
    return list(torch.randint(1, VOCABULARY, (count, 4, 24), generator=generator))


@torch.no_grad()
def logits(model):
    """On tokens that no test calibrates on."""
    return model(token_batches(1, seed=99)[0]).logits
