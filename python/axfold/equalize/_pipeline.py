"""From a model's name and a text file to a folder: the work of `axfold equalize`."""

import copy
from pathlib import Path

from safetensors import SafetensorError
from transformers import (
    AutoConfig,
    AutoModelForCausalLM,
    AutoTokenizer,
    PreTrainedModel,
    PreTrainedTokenizerBase,
)

from .. import __version__
from ._calibration import as_batches, calibrate, longest_sequence, peaks_of
from ._equalize import Alpha, equalize
from ._families import family_of, find_groups
from ._quality import compare
from ._report import NormChange, summary, write_report
from ._text import opening_tokens, read_tokens, split_windows

_WINDOW_TOKENS = 512


def _load_tokenizer(name: str) -> PreTrainedTokenizerBase:
    tokenizer = AutoTokenizer.from_pretrained(name, trust_remote_code=False)
    if not tokenizer.encode("a", add_special_tokens=False):  # what missing files load as
        raise ValueError(f"equalize: {name} has no tokenizer; expected one saved with the model")
    return tokenizer


def _load_model(name: str) -> PreTrainedModel:
    try:
        model, loading = AutoModelForCausalLM.from_pretrained(
            name, dtype="auto", trust_remote_code=False, output_loading_info=True
        )
    except SafetensorError as error:
        raise ValueError(f"equalize: cannot read the weights of {name}: {error}") from None
    if missing := sorted(loading["missing_keys"]):  # they have been filled with random numbers
        raise ValueError(
            f"equalize: {name} lacks the weight {missing[0]}; expected a causal language model"
        )
    return model


def equalize_into(
    folder: Path, evidence: Path, name: str, text: Path, alpha: Alpha, budget: int
) -> str:
    """Saves the model in `folder`, the scales and report in `evidence`; returns the main table."""
    if name.startswith((".", "/")) and not Path(name).is_dir():
        raise ValueError(f"equalize: there is no folder {name}; expected a model's, or a hub name")
    family_of(AutoConfig.from_pretrained(name, trust_remote_code=False))  # before any weights
    tokenizer = _load_tokenizer(name)
    tokens = read_tokens(text, tokenizer)
    model = _load_model(name)
    longest = longest_sequence(model, _WINDOW_TOKENS)
    seen, unseen = split_windows(tokens, opening_tokens(tokenizer), longest, budget)
    calibration, held_out = as_batches(seen, model), as_batches(unseen, model)
    dtype = model.dtype

    original = copy.deepcopy(model)
    result = equalize(model, seen, alpha=alpha, progress=True)
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    result.save_scales(evidence / "scales.safetensors")

    # In float32, so that 16-bit rounding is not counted as quantization error.
    original, model = original.float(), model.float()
    before, after = result.ranges, calibrate(model, calibration, progress=True)
    quantized = {"plain W8A8": (original, before), "equalized W8A8": (model, after)}
    qualities = compare(original, quantized, held_out)

    facts = {
        "axfold": __version__,
        "model": name,
        "dtype": dtype,
        "text": str(text),
        "alpha": alpha,
        "calibration tokens": sum(window.numel() for window in seen),
        "held-out tokens": sum(window.numel() for window in unseen),
        "largest change in a float logit": float(f"{result.drift:.2g}"),
    }
    norms = [
        NormChange(g.name, result.alphas[g.name], *(peaks_of(r[g.reader]) for r in (before, after)))
        for g in find_groups(model)
    ]
    write_report(evidence, facts, qualities, norms)
    return summary(qualities)
