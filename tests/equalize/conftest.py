import re
from pathlib import Path

import pytest
from command_line import TEXT, files, run, save_model
from tiny_models import tiny_model


@pytest.fixture
def workplace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("text.txt").write_text(TEXT, encoding="utf-8")
    save_model(tiny_model("llama"))


@pytest.fixture
def refused(capsys):
    def check(message, *options, **model):
        before = files()
        assert run(*options, **model) == 1
        assert re.search(message, capsys.readouterr().err.splitlines()[-1])
        assert files() == before

    return check
