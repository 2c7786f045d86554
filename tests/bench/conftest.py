from pathlib import Path

import pytest


@pytest.fixture
def import_bench(monkeypatch):
    """Imports a module of bench/, which the processes that a test starts can do too."""
    folder = str(Path(__file__).parents[2] / "bench")
    monkeypatch.syspath_prepend(folder)
    monkeypatch.setenv("PYTHONPATH", folder, prepend=":")
    return __import__
