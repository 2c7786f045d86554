"""A language model as an ONNX graph, with a cache, whose chosen layers multiply bytes."""

import inspect
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from onnx import TensorProto
from onnxscript import opset18 as op
from torch import nn
from transformers import DynamicCache, PreTrainedModel

from ._int8 import BY_ROW, MIDDLE_CODE, Grid, steps_for
from ._layers import weight_of

_LIBRARY = torch.library.Library("axfold_export", "DEF")
# PyTorch never runs this: it stands in the traced graph for the nodes of `_byte_product`.
_LIBRARY.define(
    "byte_product(Tensor x, Tensor step, Tensor zero, Tensor codes, Tensor codes_zero) -> Tensor"
)
torch.library.register_fake(
    "axfold_export::byte_product",
    lambda x, step, zero, codes, codes_zero: x.new_empty(*x.shape[:-1], codes.shape[1]),
    lib=_LIBRARY,
)


def _byte_product(x: Any, step: Any, zero: Any, codes: Any, codes_zero: Any) -> Any:
    product = op.MatMulInteger(op.QuantizeLinear(x, step, zero), codes, zero, codes_zero)
    return op.Cast(product, to=TensorProto.FLOAT)


class _Int8Linear(nn.Module):
    """Weights are stored unsigned, about 128: on an x86 without VNNI, ONNX Runtime adds products of
    unsigned and signed bytes in 16 bits, where they saturate.
    """

    def __init__(self, layer: nn.Module, grid: Grid) -> None:
        super().__init__()
        weight = weight_of(layer).detach()
        steps = BY_ROW.steps(weight)
        self.is_by_token = grid.step is None
        self.codes = nn.Buffer((weight / steps).round().add(MIDDLE_CODE).byte().T.contiguous())
        self.codes_zero = nn.Buffer(torch.tensor(MIDDLE_CODE, dtype=torch.uint8))
        self.step = nn.Buffer(torch.tensor(grid.step or 1.0))
        self.zero = nn.Buffer(torch.tensor(grid.zero, dtype=torch.uint8))
        self.output_steps = nn.Buffer(steps[:, 0] * self.step)
        self.bias = layer.bias

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        if self.is_by_token:
            token_steps = steps_for(x.abs().amax(-1, keepdim=True))
            y = self._product(x / token_steps) * token_steps
        else:
            y = self._product(x)
        return y if self.bias is None else y + self.bias

    def _product(self, x: torch.Tensor) -> torch.Tensor:
        operands = self.step, self.zero, self.codes, self.codes_zero
        return torch.ops.axfold_export.byte_product(x, *operands) * self.output_steps


class _Step(nn.Module):
    """One step of generation, with the cache as plain tensors: each block's keys, then values."""

    def __init__(self, model: PreTrainedModel) -> None:
        super().__init__()
        self.model = model
        is_renamed = "cache" in inspect.signature(model.forward).parameters
        self.cache_name = "cache" if is_renamed else "past_key_values"

    def forward(
        self,
        ids: torch.Tensor,
        mask: torch.Tensor,
        positions: torch.Tensor,
        past: list[torch.Tensor],
    ) -> tuple[torch.Tensor, ...]:
        cache = DynamicCache()
        for block, (keys, values) in enumerate(zip(past[::2], past[1::2], strict=True)):
            cache.update(keys, values, block)
        inputs = {"attention_mask": mask, "position_ids": positions, self.cache_name: cache}
        logits = self.model(ids, **inputs, use_cache=True)[0]
        return logits, *(part for layer in cache.layers for part in (layer.keys, layer.values))


def save_onnx(model: PreTrainedModel, grids: Mapping[str, Grid], file: Path) -> None:
    """Uses up `model`, which is in float32. The weights go in a second file, beside `file`."""
    model.set_attn_implementation("eager")
    step = _Step(model).eval().requires_grad_(False)

    def inputs(start: int, stop: int) -> tuple[torch.Tensor, ...]:
        positions = torch.arange(start, stop).repeat(2, 1)
        return torch.zeros_like(positions), positions.new_ones(2, stop), positions

    _, *past = step(*inputs(0, 3), [])
    for name, grid in grids.items():
        model.set_submodule(name, _Int8Linear(model.get_submodule(name), grid))

    parts = [f"{block}.{part}" for block in range(len(past) // 2) for part in ("key", "value")]
    free = torch.export.Dim.DYNAMIC
    program = torch.onnx.export(
        step,
        (*inputs(3, 8), past),
        input_names=[
            "input_ids",
            "attention_mask",
            "position_ids",
            *(f"past_key_values.{p}" for p in parts),
        ],
        output_names=["logits", *(f"present.{part}" for part in parts)],
        dynamic_shapes=(*[{0: free, 1: free}] * 3, [{0: free, 2: free}] * len(past)),
        custom_translation_table={torch.ops.axfold_export.byte_product.default: _byte_product},
        opset_version=op.version,
        dynamo=True,
        verbose=False,
    )
    for node in program.model.graph:
        node.metadata_props.clear()  # stack traces, with the paths of the user's machine
    program.save(file, external_data=True)
