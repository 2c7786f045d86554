"""Writing a file whole or not at all. It avoids `pathlib` and `tempfile`, which import slowly."""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import BinaryIO


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """A new file, which takes the place and the mode of `path` only if the block succeeds."""
    mode = _mode_to_keep(path)
    target = os.path.realpath(path)
    draft = os.path.join(os.path.dirname(target), f".axfold-{os.urandom(8).hex()}")
    try:
        with open(draft, "xb") as file:
            if mode is not None:
                os.chmod(draft, mode)
            yield file
        os.replace(draft, target)
    except OSError as error:
        if error.errno and error.filename in (None, draft):
            raise OSError(error.errno, error.strerror, os.fspath(path)) from None
        raise
    finally:
        with suppress(OSError):  # it has been renamed, or could not be made
            os.unlink(draft)


def _mode_to_keep(path: str | os.PathLike[str]) -> int | None:
    try:
        mode = os.stat(path).st_mode
    except FileNotFoundError:
        return None
    if not stat.S_ISREG(mode):
        raise ValueError(f"cannot write {path}: it is not a regular file")
    return mode
