"""`axfold equalize`, on small models saved in folders."""

import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path
from pydoc_data.topics import topics

import pytest
import torch
from safetensors.torch import load_file
from tiny_models import logits, tiny_config, tiny_model
from tokenizers import Tokenizer, models, pre_tokenizers
from transformers import AutoModelForCausalLM, PreTrainedTokenizerFast

from axfold.cli import main
from axfold.equalize import _pipeline
from axfold.equalize._text import opening_tokens, read_tokens

TEXT = topics["specialnames"][:40_000]


def byte_tokenizer():
    symbols = ["<s>", *sorted(pre_tokenizers.ByteLevel.alphabet())]
    tokenizer = Tokenizer(models.BPE({symbol: i for i, symbol in enumerate(symbols)}, []))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    return PreTrainedTokenizerFast(tokenizer_object=tokenizer, bos_token="<s>")


def save_model(model):
    model.save_pretrained("model")
    byte_tokenizer().save_pretrained("model")


@pytest.fixture(autouse=True)
def workplace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("text.txt").write_text(TEXT, encoding="utf-8")
    save_model(tiny_model("llama"))


def run(*options, model="model"):
    usual = ["--text", "text.txt", "--output", "out", "--tokens", "1024"]
    return main(["equalize", model, *usual, *options])


def files():
    return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}


@pytest.fixture
def refused(capsys):
    def check(message, *options, **model):
        before = files()
        assert run(*options, **model) == 1
        assert re.search(message, capsys.readouterr().err.splitlines()[-1])
        assert files() == before

    return check


@pytest.mark.parametrize(
    ("kind", "dtype", "alpha"),
    [
        ("gpt2", torch.float32, "0.5"),
        ("llama", torch.float32, "auto"),
        ("llama", torch.bfloat16, "0.5"),
    ],
)
def test_the_saved_model_is_the_same_in_float_and_better_in_int8(capsys, kind, dtype, alpha):
    save_model(tiny_model(kind, dtype))
    assert run("--alpha", alpha) == 0
    original, saved = (AutoModelForCausalLM.from_pretrained(name) for name in ("model", "out"))
    assert saved.dtype == dtype
    assert torch.equal(logits(saved), logits(original))
    for name, scale in load_file("out/equalization/scales.safetensors").items():
        expected = (original.get_submodule(name).weight * scale).to(dtype)
        assert torch.equal(saved.get_submodule(name).weight, expected)

    printed = capsys.readouterr()
    assert "calibrating: 100%" in printed.err
    report = Path("out/equalization/report.md").read_text(encoding="utf-8")
    for text in report, printed.out:
        plain, equalized = map(float, re.findall(r"W8A8 +\|[^|]+\|([^|]+)\|", text))
        assert 0 < equalized < plain / 5
    assert Path("out/equalization/ranges.png").read_bytes().startswith(b"\x89PNG")
    assert {"tokenizer.json", "config.json"} <= set(os.listdir("out"))


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_line_ends_and_a_bom_do_not_change_the_tokens(newline, encoding):
    Path("text.txt").write_text(TEXT, encoding=encoding, newline=newline)
    tokenizer = byte_tokenizer()
    assert read_tokens(Path("text.txt"), tokenizer).tolist() == tokenizer.encode(TEXT)


def test_windows_open_as_the_tokenizer_opens_a_sequence():
    tokenizer = byte_tokenizer()
    assert opening_tokens(tokenizer) == []
    tokenizer.add_bos_token = True
    assert opening_tokens(tokenizer) == [0]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "too short, at 0 tokens; expected at least 128"),
        (b"Too short.", "too short, at 10 tokens"),
        (b" \n" * 500, "too short, at 0 tokens"),
        ("café ".encode("latin-1") * 99, "not UTF-8"),
        ("text ".encode("utf-16-le") * 99, "not UTF-8"),
    ],
    ids=["empty", "short", "blank", "latin-1", "utf-16"],
)
def test_a_bad_text(refused, content, message):
    Path("text.txt").write_bytes(content)
    refused(message)


def test_bad_options(refused):
    refused("absent.txt: No such file", "--text", "absent.txt")
    refused("--tokens is 5; expected at least 128", "--tokens", "5")
    for alpha in "1.5", "nan", "best":
        with pytest.raises(SystemExit, match="2"):
            run("--alpha", alpha)


def test_bad_models(refused):
    refused("no folder", model="./absent")
    tiny_config("gemma").save_pretrained("gemma")
    refused(r"1 \+ weight", model="gemma")
    tiny_model("gpt2").save_pretrained("untokenized")
    refused("no tokenizer", model="untokenized")
    save_model(tiny_model("llama").model)
    refused("lacks the weight lm_head.weight")
    os.truncate("model/model.safetensors", 5000)
    refused("cannot read the weights")


def test_only_an_earlier_result_is_overwritten_and_only_if_asked(refused):
    refused("did not write", "--output", "model", "--overwrite")
    refused("in the place of", "--output", "model/config.json", "--overwrite")
    refused("in the place of", "--output", ".", "--text", __file__, "--overwrite")
    Path("out").mkdir()
    assert run() == 0
    refused("pass --overwrite")
    shutil.copy("text.txt", "out/text.txt")
    refused("holds the text", "--text", "out/text.txt", "--overwrite")
    assert run("--overwrite", "--alpha", "0.25") == 0
    assert "alpha: 0.25" in Path("out/equalization/report.md").read_text(encoding="utf-8")
    assert sorted(os.listdir()) == ["model", "out", "text.txt"]


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_after_saving_leaves_everything_as_it_was(monkeypatch, signal_number):
    Path("out/equalization").mkdir(parents=True)
    Path("out/equalization/scales.safetensors").write_text("earlier")
    before = files()
    monkeypatch.setattr(_pipeline, "compare", lambda *_: signal.raise_signal(signal_number))
    former = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job has none
    assert run("--overwrite") == 130
    signal.signal(signal.SIGINT, former)
    assert files() == before


def test_without_pytorch_the_command_names_the_extra():
    script = "import sys; sys.modules['torch'] = None; from axfold.cli import main; exit(main())"
    command = [sys.executable, "-c", script, "equalize", "m", "--text=text.txt", "--output=out"]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    result = subprocess.run(command, capture_output=True, text=True, env=environment, check=False)
    assert result.returncode == 1
    assert "needs torch; install axfold with its extra, axfold[equalize]" in result.stderr
