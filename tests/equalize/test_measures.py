"""The simulation and the report's measures, against PyTorch's own."""

import pytest
import torch
from tiny_models import WIDTH, logits, tiny_model, token_batches
from torch.testing import assert_close

from axfold import ChannelRange
from axfold.equalize import equalize
from axfold.equalize._calibration import as_batches, calibrate
from axfold.equalize._evaluation import GOAL, best_scheme, layers_to_leave
from axfold.equalize._int8 import (
    SCHEMES,
    grid_of,
    grids_of,
    int8_product,
    simulated_int8,
    symmetric_grid,
)
from axfold.equalize._quality import compare, mean_of, ratio_of
from axfold.equalize._sensitivity import estimate_costs
from axfold.equalize._text import split_windows


def test_the_product_is_that_of_integers():
    x = torch.tensor([[1.4, -2.6, 500]])  # the last is clipped
    weight = torch.tensor([[254, 2.9, -7.1], [0, 0, 0]])
    product = int8_product(x, symmetric_grid(127), weight)
    assert product.tolist() == [[2 * (1 * 127 - 3 * 1 - 127 * 4), 0]]


@pytest.mark.parametrize(
    ("scheme", "expected"),
    [
        ("static-symmetric", [[-4, 0, 508], [-512, 0, 0], [0, 0, 0]]),
        ("static-asymmetric", [[-2, 2, 508], [-2, 0, 0], [0, 0, 0]]),
        ("per-token", [[-4, 0, 508], [-1016, 0, 0], [0, 0, 0]]),
    ],
)
def test_each_schemes_grid(scheme, expected):
    seen = ChannelRange().update(torch.tensor([[-2.0, 0], [1, 508]]))
    x = torch.tensor([[-2.1, 1.1, 508], [-1016, 0.9, 0], [0, 0, 0]])
    assert grid_of(scheme, seen).rounded(x).tolist() == expected


@pytest.mark.parametrize("kind", ["gpt2", "llama"])
def test_the_measures_are_pytorchs(kind):
    model = tiny_model(kind)
    ranges = calibrate(model, as_batches(token_batches(), model), progress=False)
    assert len(ranges) == {"gpt2": 8, "llama": 14}[kind]
    [ids], grids = token_batches(1, seed=99), grids_of("static-symmetric", ranges)
    exact = logits(model)
    with simulated_int8(model, grids), torch.no_grad():
        rounded = model(ids, labels=ids)
    assert torch.equal(logits(model), exact)

    in_float, scores = compare(model, {"int8": (model, grids)}, as_batches([ids], model))
    p, q = (torch.distributions.Categorical(logits=y[:, :-1]) for y in (exact, rounded.logits))
    expected = rounded.loss.exp(), torch.distributions.kl_divergence(p, q), p.mode == q.mode
    actual = scores["int8"].perplexity, scores["int8"].kl_divergence, scores["int8"].top1_agreement
    assert actual == pytest.approx([float(value.float().mean()) for value in expected], rel=1e-3)
    assert (in_float.kl_divergence, in_float.top1_agreement) == (0, 1)


@pytest.mark.parametrize("scheme", SCHEMES)
@pytest.mark.parametrize("kind", ["gpt2", "llama", "opt"])
def test_a_layers_estimated_cost_is_near_that_of_quantizing_it_alone(kind, scheme):
    model = tiny_model(kind)
    batches = as_batches([torch.cat(token_batches(8))], model)
    ranges = calibrate(model, batches, progress=False)
    costs = estimate_costs(model, ranges, batches)[scheme]
    alone = {name: (model, {name: grid}) for name, grid in grids_of(scheme, ranges).items()}
    measured = {name: q.kl_divergence for name, q in compare(model, alone, batches)[1].items()}
    assert max(measured.values()) > 5 * min(measured.values())
    ratios = torch.tensor([costs[name] / measured[name] for name in measured])
    assert 0.4 < ratios.min() < ratios.max() < 1.5
    assert 0.85 < ratios.median() < 1.15


def test_noise_is_seldom_called_a_change_though_neighbours_err_alike():
    generator = torch.Generator().manual_seed(0)
    noise = torch.randn(400, 64, generator=generator).repeat_interleave(32, 1)
    assert 8 < sum(mean_of(row).side_of(0) != 0 for row in noise) < 35  # 5% is 20
    assert all(mean_of(row + 1).side_of(0) == 1 for row in noise)

    hardness = noise.flip(0).exp()
    pairs = [(hard * (1 + row / 4), hard) for row, hard in zip(noise, hardness, strict=True)]
    assert 8 < sum(ratio_of(after, before).side_of(1) != 0 for after, before in pairs) < 40
    assert all(ratio_of(after / 2, before).side_of(1) == -1 for after, before in pairs)


def test_the_fewest_layers_are_left_in_float_and_never_more_than_a_quarter():
    small = {str(index): GOAL / 12 for index in range(10)}
    assert layers_to_leave(small) == []
    assert layers_to_leave(small | {"b": GOAL / 2, "a": GOAL}) == ["a", "b"]
    assert layers_to_leave({str(index): index for index in range(8)}) == ["7", "6"]


@pytest.mark.parametrize(
    ("left", "divergences", "expected"),
    [
        ((0, 0, 0), (0.01, 0.005, 0.001), "static-symmetric"),
        ((0, 0, 0), (0.03, 0.015, 0.001), "static-asymmetric"),
        ((5, 2, 0), (0.01, 0.01, 0.021), "per-token"),
        ((2, 1, 0), (0.01, 0.01, 0.9), "static-asymmetric"),
        ((3, 3, 3), (0.9, 0.5, 0.1), "per-token"),
    ],
)
def test_the_choice_of_scheme(left, divergences, expected):
    layers = {scheme: ["a"] * count for scheme, count in zip(SCHEMES, left, strict=True)}
    assert best_scheme(layers, dict(zip(SCHEMES, divergences, strict=True))) == expected


def test_auto_gives_each_layer_the_alpha_of_least_error():
    @torch.no_grad()
    def errors(alpha):
        model = tiny_model("llama")
        mlps = [block.mlp for block in model.model.layers]
        for layer in mlps[1].gate_proj, mlps[1].up_proj:  # uneven weights, too, in one layer
            layer.weight *= torch.logspace(-1, 1, WIDTH)
        scales = equalize(model, token_batches(), alpha=alpha).scales
        found = []

        def measure(mlp, inputs):
            up_proj = mlp.up_proj.weight / scales[f"model.layers.{len(found)}.mlp.up_proj"][:, None]
            [x], weight = inputs, torch.cat([mlp.gate_proj.weight, up_proj])
            grid = symmetric_grid(x.abs().max().item())
            found.append((int8_product(x, grid, weight) - x @ weight.T).norm())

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
