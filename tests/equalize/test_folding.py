"""`axfold.equalize` on small random models."""

import copy
import weakref

import numpy as np
import pytest
import torch
from refusal import assert_refused
from tiny_models import VOCABULARY, WIDTH, logits, tiny_model, token_batches
from torch.testing import assert_close

from axfold.equalize import equalize

NORM = "model.layers.0.input_layernorm"


def norm_outputs(model, name, batches):
    rows = []
    norm = model.get_submodule(name)
    with norm.register_forward_hook(lambda _, __, y: rows.append(y)), torch.no_grad():
        model(torch.cat(batches))
    return rows[0].flatten(0, 1)


@pytest.mark.parametrize(
    ("kind", "norm", "stacked"),
    [
        ("gpt2", "transformer.h.1.ln_2", lambda m: m.transformer.h[1].mlp.c_fc.weight.T),
        (
            "llama",
            NORM,
            lambda m: torch.cat([p.weight for p in [*m.model.layers[0].self_attn.children()][:3]]),
        ),
    ],
)
def test_the_scale_is_the_power_of_two_nearest_the_inverse_of_smoothquants(kind, norm, stacked):
    model = tiny_model(kind)
    a = norm_outputs(model, norm, token_batches()).abs().amax(0)
    b = stacked(model).abs().amax(0)
    s = a**0.75 / b**0.25
    scale = equalize(model, token_batches(), alpha=0.75).scales[norm]
    assert torch.equal(scale, 0.5 ** s.log2().round())


def test_a_base_model_in_training_is_equalized_without_dropout():
    model = tiny_model("gpt2").transformer.train()
    model.h[0].eval()
    expected = equalize(tiny_model("gpt2"), token_batches()).scales["transformer.h.1.ln_1"]
    assert_close(equalize(model, token_batches()).scales["h.1.ln_1"], expected)
    assert (model.training, model.h[0].training, model.h[1].training) == (True, False, True)


@pytest.mark.parametrize("alpha", [0.5, "auto"])
@pytest.mark.parametrize("side", [(9, 0), (0, 9)])
def test_padding_is_not_data(side, alpha):
    model = tiny_model("llama")
    model.model.embed_tokens.weight.data[0] = torch.eye(WIDTH)[5]  # a range that no text has
    padded = [
        {
            "input_ids": torch.nn.functional.pad(ids, side),
            "attention_mask": torch.nn.functional.pad(torch.ones_like(ids), side),
            "labels": ids,
        }
        for ids in token_batches()
    ]
    expected = equalize(copy.deepcopy(model), token_batches(), alpha=alpha).scales
    assert_close(equalize(model, padded, alpha=alpha).scales, expected, rtol=1e-4, atol=0)


@pytest.mark.parametrize("alpha", [0, 0.5, 1, "auto"])
def test_a_dead_channel_gets_scale_1(alpha):
    model = tiny_model("llama")
    block = model.model.layers[0]
    block.input_layernorm.weight.data[0] = 0
    for layer in block.self_attn.children():
        layer.weight.data[:, 1] = 0
    assert equalize(model, token_batches(), alpha=alpha).scales[NORM][:2].tolist() == [1, 1]


@pytest.mark.parametrize("alpha", [0, 0.5, 1])
def test_float16_neither_overflows_nor_underflows(alpha):
    model = tiny_model("llama", torch.float16)
    block = model.model.layers[0]
    model.model.embed_tokens.weight.data[:, 0] = 6e-8  # 1 / a is far beyond float16
    block.input_layernorm.weight.data[1] = 1e-6  # and here w / S would vanish
    block.self_attn.v_proj.weight.data[0, :2] = 3000
    before = logits(model)
    scales = equalize(model, token_batches(), alpha=alpha).scales
    scale, of_row = scales[NORM], scales["model.layers.0.self_attn.v_proj"][0]
    assert scale.half().isfinite().all()
    assert all(parameter.isfinite().all() for parameter in model.parameters())
    assert (block.self_attn.v_proj.weight[0, :2].float() * scale[:2] / of_row).tolist() == [
        3000,
        3000,
    ]
    assert_close(logits(model), before, rtol=0, atol=0.02)


@pytest.mark.parametrize("alpha", [0.5, 1])
def test_an_output_behind_a_closed_gate_does_not_overflow_float16(alpha):
    model = tiny_model("llama", torch.float16, mlp_bias=True)
    mlp = model.model.layers[0].mlp
    mlp.gate_proj.bias.data[0] = -17
    mlp.up_proj.weight.data[0] *= 100
    mlp.down_proj.weight.data[:, 0] = 50
    before = logits(model)
    equalize(model, token_batches(), alpha=alpha)
    assert_close(logits(model), before, rtol=0, atol=0.02)


def test_calibration_keeps_no_activations():
    model, outputs, alive = tiny_model("llama"), [], []

    def count(_, __, y):
        alive.append(sum(output() is not None for output in outputs))
        outputs.append(weakref.ref(y.untyped_storage()))

    model.get_submodule(NORM).register_forward_hook(count)
    equalize(model, token_batches(20), alpha="auto")
    assert len(alive) > 20
    assert max(alive) == 0


def test_a_wrapped_layer_is_refused():
    model = tiny_model("llama")
    mlp = model.model.layers[1].mlp
    mlp.up_proj = torch.nn.Sequential(mlp.up_proj)
    assert_refused(model, ValueError, "layers.1.mlp.up_proj is a .*Sequential")


def test_an_interrupt_after_folding_restores_the_model():
    model = tiny_model("llama")
    gain = model.get_submodule(NORM).weight

    def interrupt(*_):
        if gain[3] != 60:
            raise KeyboardInterrupt

    model.lm_head.register_forward_hook(interrupt)
    assert_refused(model, KeyboardInterrupt, None)


def test_an_interrupt_during_the_wide_check_restores_each_dtype():
    model = tiny_model("llama", torch.float16)

    def interrupt(layer, *_):
        if layer.weight.dtype == torch.float32:
            raise KeyboardInterrupt

    model.lm_head.register_forward_hook(interrupt)
    assert_refused(model, KeyboardInterrupt, None)


@pytest.mark.parametrize(("value", "word"), [(np.nan, "NaN"), (np.inf, "infinity")])
def test_a_fault_is_reported_by_layer_and_channel(value, word):
    model = tiny_model("gpt2")
    model.transformer.h[1].ln_2.bias.data[7] = value
    assert_refused(model, ValueError, f"transformer.h.1.mlp.c_fc holds {word} in channel 7;")


@pytest.mark.parametrize(
    ("batches", "error", "message"),
    [
        ([], ValueError, "no tokens"),
        (["some text"], TypeError, "a batch is a str"),
        ([{"input_ids": [[1, 2]]}], TypeError, "return_tensors"),
        (torch.ones(2, 5, dtype=int), ValueError, r"\(5,\); expected \(sequences, tokens\)"),
        ([torch.tensor([[1, VOCABULARY]])], ValueError, "token id is 257; expected 0..256"),
        ([torch.ones(1, 65, dtype=int)], ValueError, "65 tokens; expected at most 64"),
    ],
)
def test_bad_batches(batches, error, message):
    assert_refused(tiny_model("gpt2"), error, message, batches)


@pytest.mark.parametrize("alpha", [-0.1, 2, np.nan, "best", None])
def test_bad_alpha(alpha):
    assert_refused(tiny_model("gpt2"), ValueError, "expected 0 to 1, or 'auto'", alpha=alpha)


@pytest.mark.parametrize("alpha", [0.5, "auto"])
@pytest.mark.parametrize("kind", ["gpt2", "llama"])
def test_autocast_changes_nothing_and_keeps_no_stale_weights(kind, alpha):
    expected = equalize(tiny_model(kind), token_batches(), alpha=alpha).scales
    model = tiny_model(kind)
    with torch.autocast("cpu"):
        before = model(token_batches()[0]).logits
        assert_close(equalize(model, token_batches(), alpha=alpha).scales, expected, rtol=0, atol=0)
        assert torch.equal(model(token_batches()[0]).logits, before)


def test_a_model_that_runs_only_under_autocast():
    model = tiny_model("llama")
    model.model.layers[0].mlp.bfloat16()
    with torch.autocast("cpu"):
        before = logits(model)
        assert equalize(model, token_batches(), alpha="auto").drift == 0
        assert torch.equal(logits(model), before)
