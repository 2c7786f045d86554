"""Reading nets and arrays, and writing files whole or not at all."""

import codecs
import secrets
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import numpy as np
from google.protobuf import text_format

from caffe2.proto.caffe2_pb2 import NetDef
from caffe2.python._definitions import as_message, native_net
from caffe2.python._tensors import Array
from caffe2.python.workspace import Workspace

_PROTOBUF_LIMIT_BYTES = 2**31
# In binary, the tag of every operator's outputs. It is a control character, so text has none.
_BINARY_MARK = b"\x12"


def _parse_net(data: bytes) -> NetDef:
    is_utf16 = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    if _BINARY_MARK in data and not is_utf16:
        return as_message(NetDef, data)
    return text_format.Parse(data.decode("utf-16" if is_utf16 else "utf-8-sig"), NetDef())


def read_net(path: Path) -> NetDef:
    try:
        if path.stat().st_size >= _PROTOBUF_LIMIT_BYTES or path.is_char_device():
            raise ValueError("expected a file of under 2 GiB")
        net = _parse_net(path.read_bytes())
        if not net.op or not all(op.type for op in net.op):
            raise ValueError("expected at least one operator, each with a type")
        native_net(net)
    except (RuntimeError, ValueError, text_format.ParseError) as error:
        raise ValueError(f"{path} is not a Caffe2 net: {error}") from None
    return net


def read_array(path: str) -> Array:
    """Mapped, so that a header that claims more than the file holds costs nothing."""
    try:
        with np.errstate(over="raise"):
            return np.lib.format.open_memmap(path, mode="r")
    except OSError as error:
        raise OSError(error.errno, error.strerror, path) from None
    except Exception as error:  # NumPy's header parser lets several kinds through
        raise ValueError(f"{path} is not a whole .npy file of plain values: {error}") from None


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A new file, which takes the place of `path` only if the block succeeds."""
    target = path.resolve()
    if target.exists() and not target.is_file():
        raise ValueError(f"cannot write {path}: it is not a regular file")
    draft = target.with_name(f".axfold-{secrets.token_hex(8)}")
    try:
        file = draft.open("xb")
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    try:
        with file:
            if target.exists():
                draft.chmod(target.stat().st_mode)
            yield file
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def write_blobs(file: BinaryIO, workspace: Workspace, names: Iterable[str]) -> None:
    """As `numpy.savez` would, except that a blob may be called `file` or `allow_pickle`."""
    with zipfile.ZipFile(file, "w") as archive:
        for name in dict.fromkeys(names):
            array = workspace.fetch_blob(name)
            if array.dtype == object:
                if any(string.endswith(b"\0") for string in array.flat):
                    raise ValueError(
                        f"a string in blob {name!r} ends in NUL, which .npz would drop"
                    )
                array = array.astype(bytes)
            with archive.open(f"{name}.npy", "w", force_zip64=True) as entry:
                np.lib.format.write_array(entry, array, allow_pickle=False)
