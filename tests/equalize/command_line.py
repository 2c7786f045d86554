"""Running `axfold equalize` on a small model in the current folder."""

import re
from pathlib import Path
from pydoc_data.topics import topics

from tokenizers import Tokenizer, models, pre_tokenizers
from transformers import PreTrainedTokenizerFast

from axfold.cli import main

TEXT = topics["specialnames"][:40_000]


def byte_tokenizer():
    symbols = ["<s>", *sorted(pre_tokenizers.ByteLevel.alphabet())]
    tokenizer = Tokenizer(models.BPE({symbol: i for i, symbol in enumerate(symbols)}, []))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    return PreTrainedTokenizerFast(tokenizer_object=tokenizer, bos_token="<s>")


def save_model(model, **options):
    model.save_pretrained("model", **options)
    byte_tokenizer().save_pretrained("model")


def run(*options, model="model"):
    usual = {"--text": "text.txt", "--output": "out", "--tokens": "1024"}
    others = [f"{flag}={value}" for flag, value in usual.items() if flag not in options]
    return main(["equalize", model, *others, *options])


def files():
    return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}


def reported_divergences(text):
    """By scheme and model, from the table of quality."""
    rows = re.findall(r"^\| (\S+) +\| (plain|equalized.*?) +\|[^|]+\|([^|]+)\|", text, re.M)
    return {(scheme, model): float(divergence) for scheme, model, divergence in rows}
