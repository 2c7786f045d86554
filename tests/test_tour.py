"""`make run FILE=...` takes arrays as people have them."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

TOUR = Path(__file__).parent.parent / "examples/tour.py"
VALUES = np.random.default_rng(0).standard_normal((5, 6, 7)) * 50


def tour(path):
    return subprocess.run([sys.executable, TOUR, path], capture_output=True, text=True)


@pytest.mark.parametrize(
    "x",
    [
        np.asfortranarray(VALUES.astype(">f4")),
        np.where(VALUES > 90, np.nan, VALUES).astype(np.float16),
        VALUES.astype(np.int8).ravel(),
        VALUES > 0,
        np.float64(3e200),
    ],
    ids=["swapped-fortran", "gaps", "vector", "bool", "scalar"],
)
def test_every_line_agrees_with_numpy(x, tmp_path):
    np.save(tmp_path / "my array.npy", x)
    result = tour(tmp_path / "my array.npy")
    assert (result.returncode, result.stdout.count(" ok\n")) == (0, 9), (
        result.stdout + result.stderr
    )


@pytest.mark.parametrize("content", [b"1,2\r\n", np.array(["a"]), np.zeros((0, 3))], ids=str)
def test_other_files_get_one_line(content, tmp_path):
    path = tmp_path / "x.npy"
    path.write_bytes(content) if isinstance(content, bytes) else np.save(path, content)
    result = tour(path)
    assert result.returncode == 1
    assert result.stderr.count("\n") == 1 and str(path) in result.stderr
