"""Loading a model and its tokenizer, and matching what was loaded with what the files hold."""

from collections.abc import Iterable

from transformers import (
    AutoModelForCausalLM,
    AutoTokenizer,
    PreTrainedModel,
    PreTrainedTokenizerBase,
)

from ._checkpoint import Checkpoint
from ._groups import Group


def load_tokenizer(name: str) -> PreTrainedTokenizerBase:
    tokenizer = AutoTokenizer.from_pretrained(name, trust_remote_code=False)
    if not tokenizer.encode("a", add_special_tokens=False):  # what missing files load as
        raise ValueError(f"equalize: {name} has no tokenizer; expected one saved with the model")
    return tokenizer


def load_model(name: str, checkpoint: Checkpoint) -> PreTrainedModel:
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


def stored_parameters(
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
