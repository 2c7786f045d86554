"""The simulation and the report's measures, against PyTorch's own."""

import pytest
import torch
from tiny_models import WIDTH, logits, tiny_model, token_batches
from torch.testing import assert_close

from axfold.equalize import equalize
from axfold.equalize._calibration import as_batches, calibrate
from axfold.equalize._int8 import int8_product, simulated_int8
from axfold.equalize._quality import compare
from axfold.equalize._text import split_windows


def test_the_product_is_that_of_integers():
    x = torch.tensor([[1.4, -2.6, 500]])  # the last is clipped
    weight = torch.tensor([[254, 2.9, -7.1], [0, 0, 0]])
    assert int8_product(x, 127, weight).tolist() == [[2 * (1 * 127 - 3 * 1 - 127 * 4), 0]]


@pytest.mark.parametrize("kind", ["gpt2", "llama"])
def test_the_measures_are_pytorchs(kind):
    model = tiny_model(kind)
    ranges = calibrate(model, as_batches(token_batches(), model), progress=False)
    assert len(ranges) == {"gpt2": 8, "llama": 14}[kind]
    [ids] = token_batches(1, seed=99)
    exact = logits(model)
    with simulated_int8(model, ranges), torch.no_grad():
        rounded = model(ids, labels=ids)
    assert torch.equal(logits(model), exact)

    scores = compare(model, {"int8": (model, ranges)}, as_batches([ids], model))
    p, q = (torch.distributions.Categorical(logits=y[:, :-1]) for y in (exact, rounded.logits))
    expected = rounded.loss.exp(), torch.distributions.kl_divergence(p, q), p.mode == q.mode
    actual = tuple(vars(scores["int8"]).values())
    assert actual == pytest.approx([float(value.float().mean()) for value in expected], rel=1e-3)
    assert (scores["float"].kl_divergence, scores["float"].top1_agreement) == (0, 1)


def test_auto_gives_each_layer_the_alpha_of_least_error():
    @torch.no_grad()
    def errors(alpha):
        model = tiny_model("llama")
        mlps = [block.mlp for block in model.model.layers]
        for layer in mlps[1].gate_proj, mlps[1].up_proj:  # uneven weights, too, in one layer
            layer.weight *= torch.logspace(-1, 1, WIDTH)
        equalize(model, token_batches(), alpha=alpha)
        found = []

        def measure(mlp, inputs):
            [x], weight = inputs, torch.cat([mlp.gate_proj.weight, mlp.up_proj.weight])
            found.append((int8_product(x, x.abs().max().item(), weight) - x @ weight.T).norm())

        for mlp in mlps:
            mlp.register_forward_pre_hook(measure)
        model(torch.cat(token_batches()))
        return torch.stack(found)

    least, best_tenths = torch.stack([errors(tenths / 10) for tenths in range(11)]).min(0)
    assert best_tenths[0] != best_tenths[1]
    assert_close(errors("auto"), least, rtol=1e-3, atol=0)


@pytest.mark.parametrize("count", [128, 131, 1000, 100_003])
@pytest.mark.parametrize("opening", [[], [-1]])
def test_held_out_tokens_follow_all_that_calibration_sees(count, opening):
    seen, unseen = split_windows(torch.arange(count), opening, longest=64, budget=2000)
    windows = torch.cat(seen + unseen)
    assert len(seen) >= 3 * len(unseen) > 0
    assert windows.shape[1] <= 64
    assert (windows[:, : len(opening)] == -1).all()
    tokens = windows[:, len(opening) :].flatten()
    assert (tokens.diff() > 0).all()
    assert (tokens[0], tokens[-1]) == (0, count - 1)
    assert len(tokens) <= 2000
