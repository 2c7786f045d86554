"""How much KL divergence each layer's quantization adds, for all layers from one backward pass.

Draw each next token from the float model itself, and let g be the gradient of their
log-probability at a layer's output. A small error e in that output then costs E[(g · e)²] / 2, as
the Fisher information is the divergence's curvature. Rounding errors in different tokens and layers
are taken as independent, so their costs add. That understates an error that many tokens share, so
the report measures whatever is chosen by these. Quantizing each layer alone would take a pass each.
"""

from collections.abc import Mapping
from contextlib import ExitStack
from functools import partial
from typing import TypeAlias

import torch
from torch import nn
from tqdm.auto import tqdm
from transformers import PreTrainedModel

from .._reductions import sum_squares
from ._calibration import Batch, Ranges, inference
from ._int8 import BY_ROW, SCHEMES, Scheme, grid_of
from ._layers import weight_of

Costs: TypeAlias = Mapping[str, float]
"""By linear layer: the KL divergence, in nats a token, that quantizing it is estimated to add."""


def estimate_costs(
    model: PreTrainedModel, ranges: Ranges, batches: list[Batch]
) -> dict[Scheme, Costs]:
    """On batches without padding. It leaves the model's parameters frozen."""
    costs = {scheme: dict.fromkeys(ranges, 0.0) for scheme in SCHEMES}
    tokens = sum(batch.is_data.numel() for batch in batches)

    def add_costs(name: str, weight: torch.Tensor, x: torch.Tensor, gradient: torch.Tensor) -> None:
        exact = torch.linalg.vecdot(gradient @ weight, x)
        at_input = gradient @ BY_ROW.rounded(weight)
        for scheme in SCHEMES:
            rounded = torch.linalg.vecdot(at_input, grid_of(scheme, ranges[name]).rounded(x))
            costs[scheme][name] += float(sum_squares(rounded - exact)) / (2 * tokens)

    def watch(name: str, layer: nn.Module, inputs: tuple[torch.Tensor], y: torch.Tensor) -> None:
        y.requires_grad_().register_hook(
            partial(add_costs, name, weight_of(layer), inputs[0].detach())
        )

    model.requires_grad_(False)
    generator = torch.Generator().manual_seed(0)
    with inference(model), torch.enable_grad(), ExitStack() as hooks:
        for name in ranges:
            hooks.enter_context(
                model.get_submodule(name).register_forward_hook(partial(watch, name))
            )
        for batch in hooks.enter_context(tqdm(batches, "ranking layers", unit="batch")):
            predicted = batch.run(model).flatten(0, 1).log_softmax(-1)
            drawn = predicted.detach().exp().multinomial(1, generator=generator)
            predicted.gather(-1, drawn).sum().backward()
    return dict(costs)
