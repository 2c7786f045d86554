"""Measures every scheme, plain and equalized, and decides what to advise."""

from dataclasses import dataclass
from itertools import accumulate
from typing import Literal, TypeAlias

from transformers import PreTrainedModel

from ._calibration import Batch
from ._equalize import Equalization
from ._formats import Verdict
from ._int8 import SCHEMES, Grid, Scheme, grids_of
from ._layers import weights_digest
from ._quality import Quality, compare
from ._sensitivity import Costs, estimate_costs

Variant: TypeAlias = Literal["plain", "equalized", "advised"]
"""The last is the equalized model, with the verdict's layers left in float."""

GOAL = 0.02  # of KL divergence, in nats a token; it costs about 2% in perplexity
MOST_IN_FLOAT = 0.25  # of the layers; with more, int8 would gain little
_NEARLY = 1.5  # a scheme that leaves fewer layers in float may err by this many times as much
_RANKING_BATCHES = 4


@dataclass(frozen=True)
class Evaluation:
    in_float: Quality
    qualities: dict[tuple[Scheme, Variant], Quality]
    """A scheme has no "advised" variant if it leaves nothing in float."""
    costs: dict[Scheme, Costs]
    """In the equalized model."""
    verdict: Verdict


def evaluate(
    original: PreTrainedModel,
    equalized: PreTrainedModel,
    plan: Equalization,
    calibration: list[Batch],
    held_out: list[Batch],
) -> Evaluation:
    """Layers are chosen on the calibration text, so the held-out figures do not flatter them."""
    spread = calibration[:: max(len(calibration) // _RANKING_BATCHES, 1)][:_RANKING_BATCHES]
    costs = estimate_costs(equalized, plan.equalized_ranges, spread)
    float_layers = {scheme: layers_to_leave(costs[scheme]) for scheme in SCHEMES}

    models: dict[tuple[Scheme, Variant], tuple[PreTrainedModel, dict[str, Grid]]] = {}
    for scheme, left in float_layers.items():
        grids = grids_of(scheme, plan.equalized_ranges)
        models[scheme, "plain"] = original, grids_of(scheme, plan.ranges)
        models[scheme, "equalized"] = equalized, grids
        if left:
            models[scheme, "advised"] = equalized, {n: g for n, g in grids.items() if n not in left}
    in_float, qualities = compare(original, models, held_out)

    divergences = {
        scheme: qualities[scheme, "advised" if left else "equalized"].kl_divergence
        for scheme, left in float_layers.items()
    }
    verdict = Verdict(
        best_scheme(float_layers, divergences), float_layers, divergences, weights_digest(equalized)
    )
    return Evaluation(in_float, qualities, costs, verdict)


def ranked(costs: Costs) -> list[str]:
    return sorted(costs, key=lambda name: -costs[name])


def layers_to_leave(costs: Costs) -> list[str]:
    """The fewest whose absence is estimated to bring the rest within the goal, costliest first."""
    names = ranked(costs)
    totals = accumulate(costs[name] for name in reversed(names))
    count = sum(total > GOAL for total in totals)
    return names[: min(count, int(MOST_IN_FLOAT * len(names)))]


def best_scheme(float_layers: dict[Scheme, list[str]], divergences: dict[Scheme, float]) -> Scheme:
    """Of those near the goal, or near the best if none is: that with the fewest layers in float.

    A tie goes to the cheapest within the goal, and then to the closest.
    """
    most = _NEARLY * max(GOAL, min(divergences.values()))
    near = [scheme for scheme, divergence in divergences.items() if divergence <= most]
    return min(near, key=lambda scheme: (len(float_layers[scheme]), max(divergences[scheme], GOAL)))
