"""What the extension exports, what a checkout says without it, and where notices are found."""

import json
import os
import shutil
import subprocess
import sys
from importlib.machinery import EXTENSION_SUFFIXES
from pathlib import Path

import numpy as np
import pytest

from axfold import _native

ROOT = Path(__file__).parents[2]


def test_the_extension_exports_only_what_python_and_threadpoolctl_need():
    listing = subprocess.check_output(["nm", "-D", "--defined-only", _native.__file__], text=True)
    names = {line.split()[-1] for line in listing.splitlines()}
    assert names == {"PyInit__native", "axfold_has_thread_pool"}


@pytest.fixture
def unbuilt(tmp_path):
    """A copy of the package, beside one of `caffe2`, without what a build adds."""
    built = shutil.ignore_patterns("_native*", "__pycache__", "bindings")
    return shutil.copytree(ROOT / "python", tmp_path / "python", ignore=built) / "axfold"


def last_error(package, *arguments):
    """Without site-packages, as someone who has installed nothing yet."""
    finished = subprocess.run(
        [sys.executable, "-S", "-E", *arguments],
        cwd=package.parent,
        capture_output=True,
        text=True,
        timeout=60,
    )
    assert finished.returncode == 1
    return finished.stderr.splitlines()[-1]


@pytest.mark.parametrize("with_stubs", [False, True])
@pytest.mark.parametrize(
    "arguments",
    [("-c", "import axfold"), ("-c", "import caffe2.python.core"), ("-m", "axfold.cli", "info")],
    ids=" ".join,
)
def test_an_unbuilt_checkout_says_so(unbuilt, arguments, with_stubs):
    if with_stubs:
        (unbuilt / "_native").mkdir()
        (unbuilt / "_native/__init__.pyi").touch()
    error = last_error(unbuilt, *arguments)
    assert f"ImportError: axfold in {unbuilt} is unbuilt." in error
    assert "`make build`" in error and "`pip install .`" in error


def test_an_extension_for_another_python_is_named(unbuilt):
    name = "_native.cpython-39-x86_64-linux-gnu.so"
    (unbuilt / name).touch()
    error = last_error(unbuilt, "-c", "import axfold")
    assert error.startswith("ImportError") and "unbuilt for this Python" in error and name in error


def test_an_extension_that_fails_to_load_keeps_its_own_error(unbuilt):
    extension = unbuilt / f"_native{EXTENSION_SUFFIXES[0]}"
    extension.write_bytes(bytes(4096))
    assert last_error(unbuilt, "-c", "import axfold").startswith(f"ImportError: {extension}: ")


@pytest.fixture
def notice(tmp_path):
    """The notice of the package that a file is a part of, or None."""

    def find(name, file):
        output = tmp_path / "notice.txt"
        command = [sys.executable, ROOT / "cmake/notice.py", name, file, output]
        finished = subprocess.run(command, capture_output=True, text=True, timeout=60)
        assert finished.stderr == "" and output.exists() == (finished.returncode == 0)
        return output.read_text("utf-8") if output.exists() else None

    return find


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, "utf-8")


def test_the_notice_of_a_source_tree_has_all_its_licences(notice, tmp_path):
    write(tmp_path, {"src/LICENSE": "one", "src/LICENSE-BSD3": "two", "src/README": "not this"})
    assert notice("highway", tmp_path / "src/hwy/highway.h").split() == ["one", "two"]


def test_the_notice_of_a_conda_package_is_where_it_was_unpacked(notice, tmp_path):
    record = {"files": ["include/hwy/highway.h"], "link": {"source": os.fspath(tmp_path / "cache")}}
    files = {
        "env/conda-meta/another.json": json.dumps({"files": ["include/zlib.h"]}),
        "env/conda-meta/libhwy.json": json.dumps(record),
        "cache/info/licenses/LICENSE": "terms",
    }
    write(tmp_path, files)
    assert notice("highway", tmp_path / "env/include/hwy/highway.h") == "terms"


def test_the_notice_in_a_shared_folder_of_licences(notice, tmp_path):
    write(tmp_path, {"usr/share/licenses/highway/LICENSE": "terms"})
    assert notice("highway", tmp_path / "usr/include/hwy/highway.h") == "terms"


@pytest.mark.skipif(not Path("/usr/share/doc/libhwy-dev/copyright").exists(), reason="not Debian's")
def test_debians_notice_includes_the_licence_that_it_refers_to(notice):
    text = notice("highway", "/usr/include/hwy/highway.h")
    assert "Google" in text and "END OF TERMS AND CONDITIONS" in text


def test_the_notice_of_a_python_package(notice):
    assert "NumPy Developers" in notice("numpy", Path(np.get_include(), "numpy/arrayobject.h"))


def test_the_notice_at_the_head_of_a_header(notice, tmp_path):
    write(tmp_path, {"robin_map.h": "/**\n * Copyright\n *\n * terms\n */\ncode /* more */"})
    assert notice("robin_map", tmp_path / "robin_map.h") == "Copyright\n\nterms\n"


def test_no_notice_is_made_up(notice, tmp_path):
    write(tmp_path, {"LICENSE": "of a project around it", "include/hwy/highway.h": ""})
    assert notice("highway", tmp_path / "include/hwy/highway.h") is None
