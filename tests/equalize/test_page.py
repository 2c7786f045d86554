"""The command and the examples in docs/integrations/equalize.md work, with a small GPT-2."""

import re
from pathlib import Path

from command_line import TEXT, byte_tokenizer
from tiny_models import tiny_model, token_batches

from axfold.cli import main
from axfold.equalize import FAMILIES, equalize

PAGE = (Path(__file__).parents[2] / "docs/integrations/equalize.md").read_text("utf-8")


def test_the_examples_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    arguments = re.search(r"^axfold (equalize .*)$", PAGE, re.M)[1].split()
    Path("sample.txt").write_text(TEXT[:2000], encoding="utf-8")
    for part in tiny_model("gpt2"), byte_tokenizer():
        part.save_pretrained(arguments[1])
    assert main(arguments) == 0

    monkeypatch.setitem(FAMILIES, "starcoder2", None)  # so that the page's entry is removed again
    names = {}
    exec("\n".join(re.findall(r"^```python\n(.*?)^```$", PAGE, re.M | re.S)), names)
    assert len(names["ids"]) == len(byte_tokenizer().encode("A list is")) + 20
    assert len(equalize(tiny_model("starcoder2"), token_batches()).scales) == 6


def test_the_page_lists_the_families():
    listed = re.search(r"`config.model_type`:(.*?)\. ", PAGE, re.S)[1]
    assert re.findall(r"`(\w+)`", listed) == sorted(FAMILIES)
