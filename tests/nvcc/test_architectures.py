"""The GPUs that CMake and `axfold info` name are those that nvcc made code for.

`make cuda-compile` runs these, on its own build and with every GPU hidden.
"""

import json
import os
import re
import shlex
import struct
import subprocess
import sys
from pathlib import Path

import pytest

from axfold import _native

ROOT = Path(__file__).parents[2]
FAT_BINARY = struct.pack("<IHH", 0xBA55ED50, 1, 16)  # the magic, the version and the header's size
PTX, MACHINE_CODE = 1, 2


def output_of(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, timeout=300, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def images_in(path):
    """The kind and architecture of each entry of each fat binary."""
    data, images = Path(path).read_bytes(), set()
    for header in re.finditer(re.escape(FAT_BINARY), data):
        at = header.end() + 8
        end = at + struct.unpack_from("<Q", data, header.end())[0]
        while at < end:
            kind, _, header_size, size, architecture = struct.unpack_from("<HHIQ12xI", data, at)
            images.add((kind, architecture))
            at += header_size + size
    return images


def images_named_in(words):
    (listing,) = re.findall(r"built in, with nvcc [\d.]+, for (.*)", words)
    found = re.findall(r"sm_(\d+)( or later)?", listing)
    return {(PTX if is_ptx else MACHINE_CODE, int(number)) for number, is_ptx in found}


@pytest.fixture
def build(tmp_path):
    """Compiles an empty kernel like a real one. Gives its images, CMake's words and the command."""

    def run(*options, **variables):
        given = {name: text for name, text in os.environ.items() if name != "CUDAARCHS"}
        configure = "cmake", "-S", ROOT, "-B", tmp_path, "--log-level=WARNING", *options
        said = output_of(*configure, env=given | variables)
        entries = json.loads((tmp_path / "compile_commands.json").read_text())
        entry = next(entry for entry in entries if entry["file"].endswith(".cu"))
        (tmp_path / "empty.cu").write_text("__global__ void empty() {}\n")
        command = shlex.split(entry["command"].replace(entry["file"], "empty.cu"))
        command[command.index("-o") + 1] = "empty.o"
        output_of(*command, cwd=tmp_path)
        return images_in(tmp_path / "empty.o"), said, command

    return run


def test_the_default_covers_every_gpu_with_the_fewest_compilations(build):
    images, said, command = build("-DAXFOLD_CUDA=ON")
    known = map(int, re.findall(r"\d+", output_of(command[0], "--list-gpu-code")))
    wanted = [gpu for gpu in known if 75 <= gpu <= 120]
    built = [architecture for kind, architecture in images if kind == MACHINE_CODE]
    for gpu in wanted:
        assert len([code for code in built if code // 10 == gpu // 10 and code <= gpu]) == 1, gpu
    assert len(built) == len({gpu // 10 for gpu in wanted})
    assert (PTX, 75) in images and " ".join(command).count("--generate-code") == 1
    assert images_named_in(said) == images


@pytest.fixture
def with_an_h100(tmp_path):
    smi = tmp_path / "nvidia-smi"
    smi.write_text("#!/bin/sh\necho 9.0\necho 9.0\n")
    smi.chmod(0o755)
    return f"-DAXFOLD_NVIDIA_SMI={smi}"


def test_auto_builds_for_more_than_the_gpu_that_it_finds(build, with_an_h100):
    images, said, _ = build(with_an_h100)
    assert images >= {(MACHINE_CODE, 75), (MACHINE_CODE, 80), (MACHINE_CODE, 90), (PTX, 75)}
    assert images_named_in(said) == images


def test_native_targets(build, with_an_h100):
    images, said, _ = build(with_an_h100, "-DAXFOLD_CUDA_TARGETS=native")
    assert images == images_named_in(said) == {(MACHINE_CODE, 90), (PTX, 75)}


@pytest.mark.parametrize(
    ("options", "variables"),
    [(["-DCMAKE_CUDA_ARCHITECTURES=80-real;86"], {}), ([], {"CUDAARCHS": "80-real;86"})],
)
def test_cmakes_own_settings_override(build, options, variables):
    images, said, _ = build("-DAXFOLD_CUDA=ON", "-DAXFOLD_CUDA_TARGETS=90", *options, **variables)
    assert images == images_named_in(said) == {(MACHINE_CODE, 80), (MACHINE_CODE, 86), (PTX, 86)}


def test_an_unknown_target_is_refused(build):
    with pytest.raises(AssertionError, match=r"AXFOLD_CUDA_TARGETS has '60'; expected some of"):
        build("-DAXFOLD_CUDA=ON", "-DAXFOLD_CUDA_TARGETS=60")


def test_info_names_what_the_extension_holds_and_why_there_is_no_gpu():
    said = output_of(sys.executable, "-m", "axfold.cli", "info")
    assert images_named_in(said) == images_in(_native.__file__)
    assert re.search(r"^gpu +none \(.*driver.*; expected", said, re.MULTILINE)
