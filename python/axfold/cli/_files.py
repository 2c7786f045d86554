"""Reading nets and arrays, and writing blobs."""

import re
import zipfile
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from caffe2.proto.caffe2_pb2 import NetDef
from caffe2.python.net_reading import parse_net
from caffe2.python.workspace import Workspace

_PROTOBUF_LIMIT_BYTES = 2**31
_ZIP_NAME_LIMIT_BYTES = 2**16
_ESCAPING_PATH = re.compile(r"^([A-Za-z]:)?[/\\]|(^|[/\\])\.\.[/\\]")


def read_net(path: Path) -> NetDef:
    try:
        if path.stat().st_size >= _PROTOBUF_LIMIT_BYTES or path.is_char_device():
            raise ValueError("expected a file of under 2 GiB")
        return parse_net(path.read_bytes())
    except ValueError as error:
        raise ValueError(f"{path} is not a Caffe2 net: {error}") from None


def read_array(path: str) -> NDArray[Any]:
    """Mapped, so that a header that claims more than the file holds costs nothing."""
    try:
        with np.errstate(over="raise"):
            return np.lib.format.open_memmap(path, mode="r")
    except OSError as error:
        raise OSError(error.errno, error.strerror, path) from None
    except Exception as error:  # NumPy's header parser lets several kinds through
        if Path(path).is_file() and zipfile.is_zipfile(path):
            raise ValueError(
                f"{path} is an archive, such as .npz; expected one array, from numpy.save"
            ) from None
        raise ValueError(f"{path} is not a whole .npy file of plain values: {error}") from None


def check_blob_names(names: Collection[str]) -> None:
    """Refuses a name that would not come back from `numpy.load`, or is unsafe to unzip."""
    entries = {f"{name}.npy" for name in names}
    for name in names:
        if name in entries:
            problem = f"its name is that of the entry for blob {name.removesuffix('.npy')!r}"
        elif "\0" in name:
            problem = "its name holds a NUL"
        elif _ESCAPING_PATH.search(name):
            problem = "its name is a path that leads out of the archive"
        elif len(f"{name}.npy".encode()) >= _ZIP_NAME_LIMIT_BYTES:
            problem = "its name is too long"
        else:
            continue
        raise ValueError(f"cannot save blob {name!r} in an .npz: {problem}; rename the blob")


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
