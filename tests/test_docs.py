"""The examples in the docs work, and the references name all that is public."""

import re
from pathlib import Path

import pytest

import axfold

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    """Each block with the number of lines before it."""
    text = page.read_text(encoding="utf-8")
    found = re.finditer(rf"^```{language}\n(.*?)^```$", text, re.MULTILINE | re.DOTALL)
    return [(text.count("\n", 0, match.start(1)), match[1]) for match in found]


@pytest.mark.usefixtures("set_threads")
@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "python")], ids=lambda p: p.name)
def test_python_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "__main__"}
    for lines_before, code in blocks(page, "python"):
        exec(compile("\n" * lines_before + code, page, "exec"), namespace)


def test_the_cpp_example_is_the_one_that_is_built():
    example = (ROOT / "examples/reduce.cc").read_text(encoding="utf-8")
    assert example in [code for _, code in blocks(ROOT / "docs/cpp.md", "cpp")]


def test_the_python_reference_names_every_function():
    page = (ROOT / "docs/python.md").read_text(encoding="utf-8")
    assert [name for name in axfold.__all__ if not re.search(rf"`{name}\b", page)] == []
