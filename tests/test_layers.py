"""Each folder includes only what docs/architecture.md allows it."""

import re
from pathlib import Path

import pytest

SOURCE = Path(__file__).parent.parent / "src"
MAY_INCLUDE = {
    "tensor": [],
    "reducers": ["tensor/"],
    "plan": ["tensor/"],
    "cpu": ["tensor/", "reducers/", "plan/"],
    "cuda": ["tensor/", "reducers/", "plan/"],
    "api": ["tensor/", "reducers/", "plan/", "cpu/", "cuda/"],
    "graph": ["tensor/", "api/", "cuda/device.h"],
}


def includes(path):
    return re.findall(r'^#include "(\w+/.*)"', path.read_text(encoding="utf-8"), re.MULTILINE)


def reached_from(path):
    """All of the project's headers that it includes, directly or not."""
    found = set(includes(path))
    for name in list(found):
        folder = SOURCE.parent / "include" if name.startswith("axfold/") else SOURCE
        found |= reached_from(folder / name)
    return found


@pytest.mark.parametrize("folder", [path.name for path in SOURCE.iterdir()])
def test_a_folder_includes_only_lower_ones(folder):
    allowed = ("axfold/", f"{folder}/", *MAY_INCLUDE[folder])
    for path in (SOURCE / folder).rglob("*.[ch]*"):
        assert [name for name in includes(path) if not name.startswith(allowed)] == [], path


def test_a_change_to_a_family_or_to_the_table_rebuilds_no_other_kernels():
    kernels = [*SOURCE.glob("*/kernels/**/*.*"), *SOURCE.glob("reducers/families/*")]
    assert kernels
    for path in kernels:
        shunned = ("reducers/families/", "reducers/table.h", "axfold/reduce.h")
        assert [name for name in reached_from(path) if name.startswith(shunned)] == [], path
    for path in SOURCE.rglob("*.[ch]*"):
        assert not any(name.startswith("reducers/families/") for name in includes(path)), path


def test_only_the_command_imports_caffe2_and_none_of_its_private_modules():
    package = SOURCE.parent / "python" / "axfold"
    imports = [
        (path.parent.name, line)
        for path in package.rglob("*.py")
        for line in re.findall(r"^ *(?:from|import) caffe2.*", path.read_text("utf-8"), re.M)
    ]
    assert {folder for folder, _ in imports} == {"cli"}
    assert [line for _, line in imports if re.search(r"[. ]_", line)] == []
