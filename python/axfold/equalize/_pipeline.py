"""From a model's name and text files to a folder: the work of `axfold equalize`."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import torch
from safetensors.torch import load_file
from transformers import (
    AutoConfig,
    AutoModelForCausalLM,
    AutoTokenizer,
    PreTrainedModel,
    PreTrainedTokenizerBase,
    logging,
)

from .. import __version__
from ._calibration import as_batches, calibrate, longest_sequence, peaks_of
from ._checkpoint import Checkpoint
from ._equalize import Alpha, checked_drift, factors_of, outputs_of, plan_equalization
from ._families import Group, family_of, find_groups
from ._model_folder import copy_companions, find_checkpoint
from ._quality import compare
from ._report import NormChange, summary, write_report
from ._text import opening_tokens, read_tokens, split_windows

_WINDOW_TOKENS = 512


def _load_tokenizer(name: str) -> PreTrainedTokenizerBase:
    tokenizer = AutoTokenizer.from_pretrained(name, trust_remote_code=False)
    if not tokenizer.encode("a", add_special_tokens=False):  # what missing files load as
        raise ValueError(f"equalize: {name} has no tokenizer; expected one saved with the model")
    return tokenizer


def _load_model(name: str, checkpoint: Checkpoint) -> PreTrainedModel:
    model, loading = AutoModelForCausalLM.from_pretrained(
        checkpoint.entry.parent,
        dtype="auto",
        trust_remote_code=False,
        ignore_mismatched_sizes=True,
        output_loading_info=True,
    )
    # Both kinds have been filled with random numbers.
    if missing := sorted(loading["missing_keys"]):
        raise ValueError(
            f"equalize: {name} lacks the weight {missing[0]}; expected a causal language model"
        )
    if mismatched := sorted(loading["mismatched_keys"]):
        weight, shape, expected = mismatched[0]
        raise ValueError(
            f"equalize: {weight} has shape {tuple(shape)}; its config expects {tuple(expected)}"
        )
    return model


def _stored_parameters(
    model: PreTrainedModel, groups: list[Group], stored_names: Iterable[str]
) -> dict[str, str]:
    """The groups' parameters by their names in the files, which may lack the model's prefix."""
    prefix = f"{model.base_model_prefix}."
    layers = tuple(f"{name}." for group in groups for name in (group.name, *group.consumers))
    names = {stored: prefix + stored.removeprefix(prefix) for stored in stored_names}
    parameters = {stored: name for stored, name in names.items() if name.startswith(layers)}
    loaded = {name for name, _ in model.named_parameters() if name.startswith(layers)}
    if unmatched := loaded ^ set(parameters.values()):
        raise ValueError(
            f"equalize: cannot tell how to scale {min(unmatched)}; "
            "expected the files to hold just the weight and bias of its layer"
        )
    return parameters


def equalize_into(
    folder: Path, evidence: Path, name: str, texts: Sequence[Path], alpha: Alpha, budget: int
) -> tuple[str, list[str]]:
    """Saves the model in `folder`, and the scales and report in `evidence`.

    Returns the main table, and the names of the model's files that were not copied.
    """
    if name.startswith((".", "/")) and not Path(name).is_dir():
        raise ValueError(f"equalize: there is no folder {name}; expected a model's, or a hub name")
    logging.set_verbosity_error()  # it would warn of ignoring tensors that are in fact kept
    config = AutoConfig.from_pretrained(name, trust_remote_code=False)
    family_of(config)  # before any weights
    tokenizer = _load_tokenizer(name)
    tokens = read_tokens(texts, tokenizer)
    longest = longest_sequence(config, _WINDOW_TOKENS)
    seen, unseen = split_windows(tokens, opening_tokens(tokenizer), longest, budget)

    checkpoint = find_checkpoint(name, config)
    stored_dtypes = checkpoint.dtypes()
    original = _load_model(name, checkpoint)
    calibration, held_out = as_batches(seen, original), as_batches(unseen, original)
    groups = find_groups(original)
    parameters = _stored_parameters(original, groups, stored_dtypes)
    dtype = original.dtype
    dtypes = {dtype, *(stored_dtypes[stored] for stored in parameters)}
    if strays := dtypes - {torch.bfloat16, torch.float16, torch.float32, torch.float64}:
        raise ValueError(f"equalize: {name} has {strays.pop()} weights; expected unquantized ones")
    plan = plan_equalization(original, groups, calibration, alpha, dtypes, progress=True)

    # Everything from here on is read back from the disk, so the checks are of what the user gets.
    plan.save_scales(evidence / "scales.safetensors")
    factors = factors_of(groups, load_file(evidence / "scales.safetensors"))
    factors = {stored: factors[own] for stored, own in parameters.items() if own in factors}
    saved = checkpoint.save_scaled(folder, factors)
    checkpoint.check_saved(saved, factors)
    left_out = copy_companions(checkpoint, folder)
    model = _load_model(name, saved)
    sample = calibration[0]
    drift = checked_drift(outputs_of(original, sample), outputs_of(model, sample), dtypes)

    # In float32, so that 16-bit rounding is not counted as quantization error.
    original, model = original.float(), model.float()
    before, after = plan.ranges, calibrate(model, calibration, progress=True)
    quantized = {"plain W8A8": (original, before), "equalized W8A8": (model, after)}
    qualities = compare(original, quantized, held_out)

    facts = {
        "axfold": __version__,
        "model": name,
        "dtype": dtype,
        "text": ", ".join(map(str, texts)),
        "alpha": alpha,
        "calibration tokens": sum(window.numel() for window in seen),
        "held-out tokens": sum(window.numel() for window in unseen),
        "largest change in a float logit": float(f"{drift:.2g}"),
    }
    norms = [
        NormChange(g.name, plan.alphas[g.name], *(peaks_of(r[g.reader]) for r in (before, after)))
        for g in groups
    ]
    write_report(evidence, facts, qualities, norms)
    return summary(qualities), left_out
