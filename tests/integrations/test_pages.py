"""The examples in docs/integrations work."""

import re
import runpy
from pathlib import Path

import pytest

DOCS = Path(__file__).parents[2] / "docs/integrations"
PAGES = sorted(set(DOCS.glob("*.md")) - {DOCS / "equalize.md"})  # tests/equalize gives it a model


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    blocks = re.findall(r"^```python\n(.*?)^```$", page.read_text("utf-8"), re.M | re.S)
    assert blocks
    script = tmp_path / f"{page.stem}_examples.py"
    script.write_text("\n".join(blocks), "utf-8")
    runpy.run_path(str(script), run_name="__main__")
