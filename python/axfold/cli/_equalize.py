"""`axfold equalize`. PyTorch is imported only when it runs."""

import signal
import tempfile
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from axfold.cli._text import printable

# A folder of its own, since some servers load every *.safetensors beside the model as weights.
_EVIDENCE = "equalization"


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
    add("--text", metavar="FILE", type=Path, required=True, help="UTF-8 text like the model's work")
    add("--output", metavar="DIR", type=Path, required=True, help="written only on success")
    add("--alpha", type=_alpha, default=0.5, help="0 to 1, or auto for each layer (default: 0.5)")
    add("--tokens", metavar="N", type=int, default=8192, help="the most to use (default: 8192)")
    add("--overwrite", action="store_true", help="replace DIR, if this command wrote it")


def _check_replaceable(target: Path, overwrite: bool) -> None:
    if not target.exists():
        return
    if not target.is_dir() or target.is_mount() or Path.cwd().is_relative_to(target):
        raise ValueError(f"cannot put a new folder in the place of {target}; name one to create")
    if (target / _EVIDENCE / "scales.safetensors").is_file():
        if not overwrite:
            raise ValueError(f"{target} holds an earlier result; pass --overwrite to replace it")
    elif any(target.iterdir()):
        raise ValueError(f"{target} holds files that this command did not write; name a new folder")


@contextmanager
def _new_folder(path: Path, overwrite: bool) -> Iterator[Path]:
    """An empty folder, which takes the place of `path` only if the block succeeds."""
    target = path.resolve()
    _check_replaceable(target, overwrite)
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".axfold-", dir=target.parent) as scratch:
        draft, former = Path(scratch, "draft"), Path(scratch, "former")
        draft.mkdir()
        yield draft
        _check_replaceable(target, overwrite)  # minutes have passed
        try:
            if target.exists():
                target.rename(former)
            draft.rename(target)
        finally:
            if former.exists() and not target.exists():
                former.rename(target)


@contextmanager
def _terminating_as_interrupt() -> Iterator[None]:
    """Lets `kill` clean up as Ctrl-C does: a draft is as large as the model."""
    handler = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, handler)


def equalize(options: Namespace) -> None:
    options.text.stat()  # a mistyped name fails before the slow imports
    if options.text.resolve().is_relative_to(options.output.resolve()):
        raise ValueError(f"{options.output} holds the text, which would be lost; name a new folder")
    with _terminating_as_interrupt(), _new_folder(options.output, options.overwrite) as folder:
        try:
            from axfold.equalize._pipeline import equalize_into
        except ModuleNotFoundError as error:
            raise RuntimeError(
                f"equalize needs {error.name}; install axfold with its extra, axfold[equalize]"
            ) from None
        evidence = folder / _EVIDENCE
        evidence.mkdir()
        table = equalize_into(
            folder, evidence, options.model, options.text, options.alpha, options.tokens
        )
    print(table)
    print(printable(f"model:  {options.output}"))
    print(printable(f"report: {options.output / _EVIDENCE / 'report.md'}"))
