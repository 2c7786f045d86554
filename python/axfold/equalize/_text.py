"""A text file as windows of tokens: some to calibrate on, and later ones held out."""

from array import array
from pathlib import Path

import numpy as np
import torch
from transformers import PreTrainedTokenizerBase

_LEAST_TOKENS = 128
_PARTS = 4  # the last is held out
_CHUNK_CHARACTERS = 1 << 14  # a tokenizer takes hundreds of bytes a token while it works


def read_tokens(path: Path, tokenizer: PreTrainedTokenizerBase) -> torch.Tensor:
    tokens = array("i")
    try:
        with path.open(encoding="utf-8-sig") as file:
            while chunk := file.read(_CHUNK_CHARACTERS) + file.readline(_CHUNK_CHARACTERS):
                if "\0" in chunk:
                    raise UnicodeError
                if not chunk.isspace():
                    tokens.extend(tokenizer.encode(chunk, add_special_tokens=False, verbose=False))
    except UnicodeError:
        raise ValueError(f"equalize: {path} is not UTF-8 text; save it as UTF-8") from None
    if len(tokens) < _LEAST_TOKENS:
        raise ValueError(
            f"equalize: {path} is too short, at {len(tokens)} tokens; expected at least "
            f"{_LEAST_TOKENS}, and some thousands for a good calibration"
        )
    return torch.frombuffer(tokens, dtype=torch.int32)


def opening_tokens(tokenizer: PreTrainedTokenizerBase) -> list[int]:
    """The token that this tokenizer starts every sequence with, if it has one."""
    return [token for token in tokenizer.encode("a")[:1] if token == tokenizer.bos_token_id]


def split_windows(
    tokens: torch.Tensor, opening: list[int], longest: int, budget: int
) -> tuple[list[torch.Tensor], list[torch.Tensor]]:
    """Disjoint [1, length] windows, spread evenly over the text, of `budget` tokens at most."""
    if budget < _LEAST_TOKENS:
        raise ValueError(f"equalize: --tokens is {budget}; expected at least {_LEAST_TOKENS}")
    budget = min(budget, len(tokens))
    length = min(longest - len(opening), budget // _PARTS)
    windows = [
        torch.tensor([opening + tokens[start : start + length].tolist()])
        for start in np.linspace(0, len(tokens) - length, budget // length, dtype=int)
    ]
    held_out = len(windows) // _PARTS
    return windows[:-held_out], windows[-held_out:]
