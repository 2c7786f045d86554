"""What a user's type checker sees."""

import subprocess
import sys
from pathlib import Path

import axfold

PROGRAM = """
from typing import Any, assert_type

import numpy as np
from numpy.typing import NDArray

import axfold

class Tensor: ...

def use(x: NDArray[np.float32], tensor: Tensor, unknown: Any) -> None:
    assert_type(axfold.sum(x, 0, keepdims=True), NDArray[Any])
    assert_type(axfold.nanvar(x=[[1.0]], axis=(0, 1), ddof=1), NDArray[Any])
    assert_type(axfold.minmax(x, 0), tuple[NDArray[Any], NDArray[Any]])
    assert_type(axfold.transpose(x), NDArray[Any])
    assert_type(axfold.equalization_scale(x, [x, x]), NDArray[Any])
    assert_type(axfold.sum(tensor, 0), Any)
    assert_type(axfold.sum(unknown, 0), Any)
    assert_type(axfold.equalization_scale(x, tensor), Any)
    axfold.moments(unknown)[0].backward()
    axfold.max(x, dtype=float)  # type: ignore[call-overload]
"""


def test_an_ndarray_gives_an_ndarray_and_a_wrong_option_is_seen(tmp_path, monkeypatch):
    folder = Path(axfold.__file__).parent.parent
    if folder.name != "site-packages":  # which mypy searches anyway, and refuses to be given
        monkeypatch.setenv("MYPYPATH", str(folder))
    command = [sys.executable, "-m", "mypy", "--strict", "--follow-imports=silent", "-c", PROGRAM]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
