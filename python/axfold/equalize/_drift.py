"""The check that folding left the float outputs where they were.

Powers of two fold exactly, so the outputs are held to their bits, or nearly. Two folds do round: a
norm with an offset, and float16's subnormals. One such rounding spreads through a 16-bit model as
far as a small fault would. So those models are checked in float32, against the original with just
the same roundings in its weights.
"""

from collections.abc import Callable, Iterator, Mapping, Set
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import TypeAlias

import torch
from torch import nn
from transformers import PreTrainedModel

from .._channel_range import ChannelRange
from .._reductions import abs_max
from ._calibration import Batch, check_finite, inference, peaks_of
from ._folding import Fold

_TOLERANCE = 1e-6  # as a share of the largest output

Parameters: TypeAlias = Callable[[str], torch.Tensor]
"""Gives a parameter's value, by its name."""


class DriftCheck:
    """Runs `model` before it is folded. `folded` gives what each of `folds` will make."""

    def __init__(
        self,
        model: PreTrainedModel,
        batch: Batch,
        folds: Mapping[str, Fold],
        dtypes: Set[torch.dtype],
        folded: Parameters,
    ) -> None:
        def rounded(name: str) -> torch.Tensor:
            original = model.get_parameter(name)
            return folds[name].undone(folded(name), original, dtypes) if name in folds else original

        self._batch = batch
        self._rounds = torch.float16 in dtypes or any(fold.offset for fold in folds.values())
        self._before = self._finite_outputs(model, "the model's output")
        self._expected = self._wide_outputs(model, rounded) if self._rounds else self._before

    def drift_of(self, model: PreTrainedModel) -> float:
        """The most that an output has moved. Raises if rounding cannot account for it."""
        found = (
            self._wide_outputs(model, model.get_parameter) if self._rounds else self._outputs(model)
        )
        moved = float(abs_max(found - self._expected))
        allowed = _TOLERANCE * float(abs_max(self._expected))
        if not moved <= allowed:
            raise RuntimeError(
                f"equalize: folding moved the float outputs by {moved:.3g}; expected at most "
                f"{allowed:.3g}. The model has been restored. Either a layer has a consumer that "
                "its family does not list, or what they read is not proportional to its weights"
            )
        if not self._rounds:
            return moved
        return float(abs_max(self._finite_outputs(model, "the folded output").sub_(self._before)))

    def _outputs(self, model: PreTrainedModel) -> torch.Tensor:
        with inference(model):
            return self._of_data(self._batch.run(model))

    def _finite_outputs(self, model: PreTrainedModel, subject: str) -> torch.Tensor:
        outputs = self._outputs(model)
        check_finite(subject, peaks_of(ChannelRange().update(outputs)))
        return outputs

    def _wide_outputs(self, model: PreTrainedModel, parameters: Parameters) -> torch.Tensor:
        with inference(model), _widened(model, parameters):
            return self._of_data(self._batch.run(model))

    def _of_data(self, outputs: torch.Tensor) -> torch.Tensor:
        is_by_token = outputs.ndim == 3  # a classifier gives one row for a whole sequence
        return (outputs[self._batch.is_data] if is_by_token else outputs).float()


@contextmanager
def _widened(model: PreTrainedModel, parameters: Parameters) -> Iterator[None]:
    """Each layer has these values, in float32 or wider, only while it runs, to save memory."""
    kept: dict[nn.Parameter, torch.Tensor] = {}

    def widen(prefix: str, layer: nn.Module, _: object) -> None:
        for name, parameter in layer.named_parameters(prefix, recurse=False):
            value = parameters(name).to(torch.promote_types(parameter.dtype, torch.float32))
            kept[parameter], parameter.data = parameter.data, value.detach()

    def restore(layer: nn.Module, *_: object) -> None:
        for parameter in kept.keys() & set(layer.parameters(recurse=False)):
            parameter.data = kept.pop(parameter)

    with ExitStack() as undo:
        undo.enter_context(torch.autocast(model.device.type, enabled=False))
        undo.callback(model.set_attn_implementation, model.config._attn_implementation)
        model.set_attn_implementation("eager")  # flash attention would go back to 16 bits
        for prefix, layer in model.named_modules():
            undo.callback(restore, layer)
            undo.enter_context(layer.register_forward_pre_hook(partial(widen, prefix)))
            undo.enter_context(layer.register_forward_hook(restore))
        yield
