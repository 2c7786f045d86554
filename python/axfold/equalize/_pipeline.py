"""From a model's name and text files to a folder: the work of `axfold equalize`."""

from collections.abc import Sequence
from pathlib import Path

import torch
from safetensors.torch import load_file
from transformers import AutoConfig, logging

from .. import __version__
from .._equalized_folder import EVIDENCE, RANGES, SCALES, VERDICT
from ._calibration import as_batches, longest_sequence, peaks_of
from ._checkpoint import Checkpoint
from ._drift import DriftCheck
from ._equalize import Alpha, Equalization, plan_equalization
from ._evaluation import evaluate
from ._families import family_of
from ._folding import folds_of
from ._formats import save_verdict
from ._groups import Group, find_groups
from ._loading import load_model, load_tokenizer, stored_parameters
from ._model_folder import copy_companions, find_checkpoint
from ._plot import RangeChange
from ._report import summary, write_report
from ._text import opening_tokens, read_tokens, split_windows

_WINDOW_TOKENS = 512


def equalize_into(
    folder: Path, name: str, texts: Sequence[Path], alpha: Alpha, budget: int
) -> tuple[str, list[str]]:
    """Saves the model in `folder`, with its scales, ranges, verdict and report.

    Returns the report's summary, and the names of the model's files that were not copied.
    """
    if name.startswith((".", "/")) and not Path(name).is_dir():
        raise ValueError(f"equalize: there is no folder {name}; expected a model's, or a hub name")
    logging.set_verbosity_error()  # it would warn of ignoring tensors that are in fact kept
    config = AutoConfig.from_pretrained(name, trust_remote_code=False)
    family_of(config)  # before any weights
    tokenizer = load_tokenizer(name)
    tokens = read_tokens(texts, tokenizer)
    longest = longest_sequence(config, _WINDOW_TOKENS)
    seen, unseen = split_windows(tokens, opening_tokens(tokenizer), longest, budget)

    checkpoint = find_checkpoint(name, config)
    plan, saved, dtypes = _save_equalized(folder, name, checkpoint, seen, alpha)
    left_out = copy_companions(checkpoint, folder)

    # Both are read from the disk, so that the check and the report are of what the user gets.
    original, model = load_model(name, checkpoint), load_model(name, saved)
    calibration, held_out = as_batches(seen, model), as_batches(unseen, model)
    groups = find_groups(model)
    folds = folds_of(groups, plan.scales)
    check = DriftCheck(original, calibration[0], folds, dtypes, model.get_parameter)
    facts = {
        "axfold": __version__,
        "model": name,
        "dtype": model.dtype,
        "text": ", ".join(map(str, texts)),
        "alpha": alpha,
        "calibration tokens": sum(window.numel() for window in seen),
        "held-out tokens": sum(window.numel() for window in unseen),
        "largest change in a float logit": float(f"{check.drift_of(model):.2g}"),
    }
    # In float32, so that 16-bit rounding is not counted as quantization error.
    evaluation = evaluate(original.float(), model.float(), plan, calibration, held_out)
    save_verdict(folder / VERDICT, evaluation.verdict)
    write_report(folder, facts, evaluation, _range_changes(groups, plan))
    return summary(evaluation), left_out


def _save_equalized(
    folder: Path,
    name: str,
    checkpoint: Checkpoint,
    windows: list[torch.Tensor],
    alpha: Alpha,
) -> tuple[Equalization, Checkpoint, set[torch.dtype]]:
    """Also returns the dtypes in which the scaled weights are stored or loaded."""
    stored_dtypes = checkpoint.dtypes()
    model = load_model(name, checkpoint)
    groups = find_groups(model)
    parameters = stored_parameters(model, groups, stored_dtypes)
    dtypes = {model.dtype, *(stored_dtypes[stored] for stored in parameters)}
    if strays := dtypes - {torch.bfloat16, torch.float16, torch.float32, torch.float64}:
        raise ValueError(f"equalize: {name} has {strays.pop()} weights; expected unquantized ones")
    model.float()  # most processors multiply 16-bit floats several times as slowly
    batches = as_batches(windows, model)
    plan = plan_equalization(model, groups, batches, alpha, dtypes, progress=True)

    (folder / EVIDENCE).mkdir()
    plan.save_scales(folder / SCALES)
    plan.save_ranges(folder / RANGES)
    folds = folds_of(groups, load_file(folder / SCALES))
    folds = {stored: folds[own] for stored, own in parameters.items() if own in folds}
    saved = checkpoint.save_scaled(folder, folds)
    checkpoint.check_saved(saved, folds)
    return plan, saved, dtypes


def _range_changes(groups: list[Group], plan: Equalization) -> list[RangeChange]:
    return [
        RangeChange(
            group.first_consumer,
            plan.alphas[group.name],
            peaks_of(plan.ranges[group.first_consumer]),
            peaks_of(plan.equalized_ranges[group.first_consumer]),
        )
        for group in groups
    ]
