"""`axfold info` asks each GPU for a kernel."""

import re

import pytest

from axfold._native import cuda
from axfold.cli import main


def gpu_lines(capsys):
    assert main(["info"]) == 0
    return re.findall(r"^gpu \d+ +(.*)", capsys.readouterr().out, re.MULTILINE)


def test_each_gpu_is_named_and_ready(capsys):
    lines = gpu_lines(capsys)
    assert len(lines) == cuda.device_count() > 0
    assert all(re.fullmatch(r".+, sm_\d+, \d+ GiB: ready", line) for line in lines), lines


def test_a_gpu_with_no_kernels_is_not_called_ready(capsys, monkeypatch):
    if "emulated" not in cuda.describe_build():
        pytest.skip("only an emulated GPU can be made too old")
    monkeypatch.setenv("EMULATED_OLD_GPU", "1")
    first, second, *_ = gpu_lines(capsys)
    assert first.endswith("ready")
    assert "sm_70, 1 GiB: cannot be used (this build has no kernels for sm_70; expected" in second
