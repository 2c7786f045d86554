"""Text files as windows of tokens: some to calibrate on, and later ones held out."""

import io
import json
import re
from array import array
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TextIO

import numpy as np
import torch
from transformers import PreTrainedTokenizerBase

_LEAST_TOKENS = 128
_PARTS = 4  # the last is held out
_CHUNK_CHARACTERS = 1 << 14  # a tokenizer takes hundreds of bytes a token while it works
_JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
_TABLE_SUFFIXES = (".csv", ".tsv")
_JSON_RECORD = re.compile(rb'(\xef\xbb\xbf)?\s*\{.*"text"\s*:')  # shows in a file of any name


def read_tokens(paths: Sequence[Path], tokenizer: PreTrainedTokenizerBase) -> torch.Tensor:
    """The files' last quarters come after all the rest, so that each has a part held out."""
    early, late = array("i"), array("i")
    for path in paths:
        tokens = array("i")
        for chunk in _read_chunks(path):
            tokens.extend(tokenizer.encode(chunk, add_special_tokens=False, verbose=False))
        cut = len(tokens) - len(tokens) // _PARTS
        early += tokens[:cut]
        late += tokens[cut:]
    early += late
    if len(early) < _LEAST_TOKENS:
        raise ValueError(
            f"equalize: {' with '.join(map(str, paths))} is too short, at {len(early)} tokens; "
            f"expected at least {_LEAST_TOKENS}, and some thousands for a good calibration"
        )
    return torch.frombuffer(early, dtype=torch.int32)


def _read_chunks(path: Path) -> Iterator[str]:
    suffix = path.suffix.lower()
    if suffix in _TABLE_SUFFIXES:
        raise ValueError(f"equalize: {path} is a table; expected plain text or JSON Lines")
    try:
        with path.open("rb") as data, io.TextIOWrapper(data, "utf-8-sig") as file:
            is_json = suffix in _JSON_SUFFIXES or _JSON_RECORD.match(data.peek())
            for text in map(io.StringIO, _record_texts(path, file)) if is_json else [file]:
                yield from _chunks(text)
    except UnicodeError:
        raise ValueError(f"equalize: {path} is not UTF-8 text; save it as UTF-8") from None


def _record_texts(path: Path, file: TextIO) -> Iterator[str]:
    for number, line in enumerate(file, 1):
        if line.isspace():
            continue
        try:
            yield json.loads(line)["text"] + "\n"
        except (KeyError, TypeError, ValueError):
            raise ValueError(
                f"equalize: line {number} of {path} has no text; "
                'expected JSON Lines, each such as {"text": "..."}'
            ) from None


def _chunks(text: TextIO) -> Iterator[str]:
    while chunk := text.read(_CHUNK_CHARACTERS) + text.readline(_CHUNK_CHARACTERS):
        if b"\0" in chunk.encode():  # UTF-16 without its mark; a lone surrogate fails to encode
            raise UnicodeError
        if not chunk.isspace():
            yield chunk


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
