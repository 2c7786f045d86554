"""What CMake decides and says on machines that it is made to see, with no toolkit or network."""

import os
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent


@pytest.fixture
def configure(tmp_path):
    """Gives the exit status and the words. Highway is an empty header, unless it is absent."""
    (tmp_path / "highway/hwy").mkdir(parents=True)
    (tmp_path / "highway/hwy/highway.h").touch()

    def program(name, script):
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / name).chmod(0o755)
        return tmp_path / name

    def run(*options, gpu="No devices were found", toolkit="13.0", highway=tmp_path / "highway"):
        nvcc = f'[ "$1" = --version ] && echo "release {toolkit}, V0"'  # it fails at all else
        command = [
            *("cmake", "-S", ROOT, "-B", tmp_path / "build", "--log-level=WARNING", *options),
            f"-DAXFOLD_NVIDIA_SMI={program('nvidia-smi', f'echo {gpu}')}",
            f"-DCMAKE_CUDA_COMPILER={program('nvcc', nvcc) if toolkit else tmp_path / 'nothing'}",
            f"-DCMAKE_FIND_ROOT_PATH={tmp_path / 'nothing'}",
            "-DCMAKE_FIND_ROOT_PATH_MODE_INCLUDE=ONLY",
            *([f"-DAXFOLD_HIGHWAY_INCLUDE_DIR={highway}"] if highway else []),
        ]
        offline = os.environ | {"GIT_ALLOW_PROTOCOL": "file"}
        done = subprocess.run(command, env=offline, capture_output=True, text=True, timeout=120)
        return done.returncode, " ".join((done.stdout + done.stderr).split())

    return run


@pytest.mark.parametrize(
    ("machine", "reason", "remedy"),
    [
        ({}, "there was a toolkit, but nvidia-smi listed no GPU", "-DAXFOLD_CUDA=ON"),
        ({"gpu": "7.0"}, "the GPU was sm_70, older than sm_75", "-DAXFOLD_CUDA=ON"),
        ({"gpu": "9.0", "toolkit": None}, "no nvcc was found", "CUDAToolkit_ROOT"),
        ({"gpu": "9.0", "toolkit": "11.8"}, "nvcc is of CUDA 11.8", "or later"),
        ({"gpu": "9.0", "toolkit": "12.8"}, "nvcc could not build C++20", "CUDAHOSTCXX"),
    ],
)
def test_auto_says_why_it_left_cuda_out(configure, tmp_path, machine, reason, remedy):
    status, said = configure(**machine)
    for_info = (tmp_path / "build/generated/cuda_build.cc").read_text()
    assert status == 0
    for words in said, for_info:
        assert f"not built in: {reason}. To have it" in words and remedy in words


def test_a_machine_with_nothing_of_cuda_hears_of_it_only_as_a_status(configure):
    status, said = configure(toolkit=None)
    assert status == 0 and "CUDA is" not in said
    assert "not built in: no nvcc was found" in configure("--log-level=STATUS", toolkit=None)[1]


def test_on_refuses_an_old_toolkit(configure):
    status, said = configure("-DAXFOLD_CUDA=ON", toolkit="11.8")
    assert status != 0 and "AXFOLD_CUDA is ON, but nvcc is of CUDA 11.8; expected" in said


@pytest.mark.parametrize("is_disconnected", ["ON", "OFF"])
def test_no_highway_and_no_network_stops_cmake(configure, is_disconnected):
    status, said = configure(f"-DFETCHCONTENT_FULLY_DISCONNECTED={is_disconnected}", highway=None)
    assert status != 0
    assert "axfold needs Highway's headers" in said and "-DAXFOLD_HIGHWAY_INCLUDE_DIR=" in said


def test_a_folder_that_is_not_highway_stops_cmake(configure, tmp_path):
    status, said = configure(highway=tmp_path)
    assert status != 0 and "expected a folder that holds hwy/highway.h" in said
