"""Writing a folder whole or not at all."""

import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def replacing_folder(path: Path, check: Callable[[Path], None]) -> Iterator[Path]:
    """An empty folder, which takes the place of `path` only if the block succeeds.

    `check` raises if what is there may not be replaced. Missing parents are made last of all.
    """
    target = Path(os.path.realpath(path))
    check(target)
    home = next(parent for parent in target.parents if parent.exists())
    try:
        scratch = tempfile.TemporaryDirectory(prefix=".axfold-", dir=home)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    with scratch:
        # Under its full name, so that one which the file system refuses fails now.
        draft = Path(scratch.name, "draft", target.relative_to(home))
        try:
            draft.mkdir(parents=True)
            yield draft
            check(target)  # minutes may have passed
            _swap(draft, target, Path(scratch.name, "former"))
        except OSError as error:
            if (faulty := Path(str(error.filename))).is_relative_to(draft):
                error.filename = str(path / faulty.relative_to(draft))
            raise


def can_be_swapped(target: Path) -> bool:
    """Whether another folder could be renamed into the place of this one, which exists."""
    return target.is_dir() and not target.is_mount() and not Path.cwd().is_relative_to(target)


def _swap(draft: Path, target: Path, former: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    try:
        if target.exists():
            target.rename(former)
        draft.rename(target)
    finally:
        if former.exists() and not target.exists():
            former.rename(target)
