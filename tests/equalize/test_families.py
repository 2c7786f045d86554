"""Every family folds wherever it can, and a wrong entry is caught."""

from dataclasses import replace

import pytest
import torch
from refusal import assert_refused
from tiny_models import LINKED, NORM_READERS, inputs_of, logits, tiny_model, token_batches
from torch.testing import assert_close
from transformers import AutoConfig, AutoModel

from axfold.equalize import FAMILIES, Family, _folding, equalize

DTYPES = [torch.float32, torch.bfloat16]
GEMMAS = ["gemma", "gemma2", "gemma3_text"]
WITH_GELU = ["gpt2", "gpt_bigcode", "gpt_neox"]


def spreads(model):
    """By layer: how far the largest channel of its input stands out."""
    peaks = {n: x.float().abs().amax(0) for n, x in inputs_of(model, NORM_READERS + LINKED).items()}
    return {name: float(peak.max() / peak.median()) for name, peak in peaks.items()}


@pytest.mark.parametrize("dtype", [*DTYPES, torch.float16], ids=str)
@pytest.mark.parametrize("kind", FAMILIES)
def test_outliers_shrink_and_the_logits_stay(kind, dtype):
    model = tiny_model(kind, dtype)
    before, planted = logits(model), spreads(model)
    result = equalize(model, iter(token_batches()))
    assert len(result.scales) == (6 if kind in WITH_GELU else 8)
    assert min(planted.values()) > 12
    assert max(spreads(model).values()) < 4
    if kind in GEMMAS or dtype == torch.float16:
        assert_close(
            logits(model), before, rtol=0, atol=8 * torch.finfo(dtype).eps * before.max().item()
        )
    else:
        assert torch.equal(logits(model), before)
        assert result.drift == 0


@pytest.mark.parametrize("alpha", [0.5, "auto"])
@pytest.mark.parametrize(
    ("kind", "options", "scales_in_a_block"),
    [
        ("llama", {"num_key_value_heads": 1, "attention_bias": True, "mlp_bias": True}, 4),
        ("llama", {"num_key_value_heads": 4, "head_dim": 12}, 4),
        ("phi3", {"num_key_value_heads": 1}, 4),
        ("gpt2", {"activation_function": "relu"}, 4),
        ("gpt_bigcode", {"multi_query": False}, 3),
        ("gpt_neox", {"hidden_act": "relu", "use_parallel_residual": False}, 4),
        ("opt", {"activation_function": "gelu", "enable_bias": False}, 3),
        ("opt", {"do_layer_norm_before": False, "word_embed_proj_dim": 16}, 2),
        ("opt", {"layer_norm_elementwise_affine": False}, 2),
    ],
    ids=str,
)
def test_a_configs_options_decide_what_folds(kind, options, scales_in_a_block, alpha):
    model = tiny_model(kind, **options)
    before = logits(model)
    scales = equalize(model, token_batches(), alpha=alpha).scales
    assert len(scales) == 2 * scales_in_a_block
    assert torch.equal(logits(model), before)


def test_heads_that_share_values_share_the_scale_of_their_greatest_peaks():
    model, block = tiny_model("llama"), "model.layers.1.self_attn"
    a = inputs_of(model, "o_proj")[f"{block}.o_proj"].abs().amax(0)
    b = model.get_submodule(block).o_proj.weight.abs().amax(0)
    a, b = (peaks.view(2, 2, 8).amax(1).flatten() for peaks in (a, b))
    scale = equalize(model, token_batches()).scales[f"{block}.v_proj"]
    assert torch.equal(scale, 2 ** (b / a).sqrt().log2().round())


def test_the_queries_and_keys_of_a_fused_layer_are_not_scaled():
    scale = equalize(tiny_model("gpt_neox"), token_batches()).scales
    by_head = scale["gpt_neox.layers.0.attention.query_key_value"].view(4, 3, 8)
    assert (by_head[:, :2] == 1).all()
    assert (by_head[:, 2] != 1).any(1).all()


def test_flattened_tokens_lose_their_padding():
    padded = [
        {
            "input_ids": torch.nn.functional.pad(ids, (0, 9)),
            "attention_mask": (torch.arange(33) < 24).repeat(4, 1),
        }
        for ids in token_batches()
    ]
    found, expected = (equalize(tiny_model("opt"), b).ranges for b in (padded, token_batches()))
    name = "model.decoder.layers.1.fc2"
    assert_close(found[name].max, expected[name].max, rtol=1e-4, atol=1e-6)


@pytest.mark.parametrize("dtype", [*DTYPES, torch.float16], ids=str)
@pytest.mark.parametrize("alpha", [0, 0.5, 1])
def test_each_of_gemmas_gains_is_rounded_at_most_once(alpha, dtype):
    model, name = tiny_model("gemma", dtype), "model.layers.0.input_layernorm"
    weight = model.get_submodule(name).weight.data
    weight[4:10] = torch.tensor([-1, -0.996, -0.6, 1e-5, -2.5, 300])
    gains = 1 + weight.double()
    scale = equalize(model, token_batches(), alpha=alpha).scales[name]
    assert scale.max() >= 4
    assert_close(1 + weight.double(), gains * scale, rtol=torch.finfo(dtype).eps, atol=0)


@pytest.mark.parametrize(
    ("kind", "dtype"),
    [*(("gemma", dtype) for dtype in DTYPES), ("gpt_neox", torch.float16)],
    ids=str,
)
def test_a_fold_that_rounds_is_checked_more_tightly_than_it_rounds(monkeypatch, kind, dtype):
    exact = _folding.Fold.__call__

    def slightly_off(fold, parameter):
        folded = exact(fold, parameter)
        if folded.shape == (32, 32):
            folded[:, 0] *= 1 + 8 * torch.finfo(dtype).eps + 2**-10
        return folded

    monkeypatch.setattr(_folding.Fold, "__call__", slightly_off)
    model = tiny_model(kind, dtype)
    assert_refused(model, RuntimeError, "moved the float outputs")
    assert model.config._attn_implementation == "sdpa"


@pytest.mark.parametrize(
    ("kind", "fault"),
    [
        ("llama", {"consumers": {"input_layernorm": ["self_attn.q_proj", "self_attn.k_proj"]}}),
        ("llama", {"links": {"mlp.gate_proj": ("gate", "mlp.down_proj")}}),
        ("llama", {"norm_offset": 1}),
        ("gemma", {"norm_offset": 0}),
        ("gemma2", {"consumers": FAMILIES["gemma"].consumers}),
        ("gpt2", {"links": {"mlp.c_fc": ("gate", "mlp.c_proj")}}),
        ("gpt2", {"links": FAMILIES["gpt_bigcode"].links}),
    ],
    ids=str,
)
def test_a_wrong_entry_is_caught_and_the_model_restored(monkeypatch, kind, fault):
    monkeypatch.setitem(FAMILIES, kind, replace(FAMILIES[kind], **fault))
    assert_refused(tiny_model(kind), RuntimeError, "moved the float outputs.*restored")


@pytest.mark.parametrize(
    ("family", "message"),
    [
        (FAMILIES["phi3"], "has no model.layers.0.self_attn.qkv_proj"),
        (Family("layers", {}), "nothing to fold"),
        (Family("layers", {}, {"mlp.up_proj": ("silu", "mlp.down_proj")}), "through 'silu'; exp"),
        (Family("layers", {}, {"self_attn.v_proj": ("gate", "mlp.down_proj")}), "has 16 outputs"),
    ],
)
def test_an_entry_that_does_not_fit(monkeypatch, family, message):
    monkeypatch.setitem(FAMILIES, "llama", family)
    assert_refused(tiny_model("llama"), ValueError, message)


def test_an_entry_of_norms_alone_folds_only_those(monkeypatch):
    model = tiny_model("phi3")
    monkeypatch.delitem(FAMILIES, "phi3")
    assert_refused(model, ValueError, "'phi3'.*FAMILIES")
    fused = Family("layers", {"input_layernorm": ["self_attn.qkv_proj"]})
    monkeypatch.setitem(FAMILIES, "phi3", fused)
    scales = equalize(model, token_batches()).scales
    assert list(scales) == [f"model.layers.{block}.input_layernorm" for block in (0, 1)]


def test_a_post_norm_model_is_refused():
    sizes = {"hidden_size": 12, "num_hidden_layers": 1, "vocab_size": 9, "intermediate_size": 9}
    bert = AutoModel.from_config(AutoConfig.for_model("bert", **sizes))
    assert_refused(bert, ValueError, "'bert'.*post-norm")
