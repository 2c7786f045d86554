"""`axfold equalize`. PyTorch is imported only when it runs."""

import os
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from contextlib import suppress
from functools import partial
from pathlib import Path

from axfold._equalized_folder import REPORT, SCALES
from axfold._folders import can_be_swapped, replacing_folder
from axfold.cli._text import printable


def _alpha(text: str) -> float | str:
    with suppress(ValueError):
        if 0 <= float(text) <= 1:
            return float(text)
    if text != "auto":
        raise ArgumentTypeError(f"{text!r} is neither a number from 0 to 1 nor 'auto'")
    return text


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("model", metavar="MODEL", help="a Hugging Face hub name, or a folder")
    text = "samples of the model's work, as UTF-8 text or JSON Lines; may be repeated"
    add("--text", metavar="FILE", type=Path, action="append", required=True, help=text)
    add("--output", metavar="DIR", type=Path, required=True, help="written only on success")
    add("--alpha", type=_alpha, default=0.5, help="0 to 1, or auto for each layer (default: 0.5)")
    add("--tokens", metavar="N", type=int, default=8192, help="the most to use (default: 8192)")
    add("--overwrite", action="store_true", help="replace DIR, if this command wrote it")


def _check_replaceable(target: Path, overwrite: bool) -> None:
    if not target.exists():
        return
    if not can_be_swapped(target):
        raise ValueError(f"cannot put a new folder in the place of {target}; name one to create")
    if (target / SCALES).is_file():
        if not overwrite:
            raise ValueError(f"{target} holds an earlier result; pass --overwrite to replace it")
    elif any(target.iterdir()):
        raise ValueError(f"{target} holds files that this command did not write; name a new folder")


def _check_outside(output: Path, subject: str, path: Path) -> None:
    if Path(os.path.realpath(output)) in Path(os.path.realpath(path)).parents:
        raise ValueError(f"{output} holds the {subject}, which would be lost; name a new folder")


def equalize(options: Namespace) -> None:
    check = partial(_check_replaceable, overwrite=options.overwrite)
    with replacing_folder(options.output, check) as folder:
        for text in options.text:
            text.stat()  # a mistyped name fails before the slow imports
            _check_outside(options.output, "text", text)
        if Path(options.model).is_dir():
            _check_outside(options.output, "model", Path(options.model))
        try:
            from axfold.equalize._pipeline import equalize_into
        except ModuleNotFoundError as error:
            raise RuntimeError(
                f"equalize needs {error.name}; install axfold with its extra, axfold[equalize]"
            ) from None
        summary, left_out = equalize_into(
            folder, options.model, options.text, options.alpha, options.tokens
        )
    print(summary)
    print(printable(f"model:  {options.output}"))
    print(printable(f"report: {options.output / REPORT}"))
    if left_out:
        print(printable(f"not copied, as they may hold unequalized weights: {', '.join(left_out)}"))
