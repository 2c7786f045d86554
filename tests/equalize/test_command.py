"""`axfold equalize`, on small models saved in folders."""

import json
import os
import re
import resource
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from command_line import TEXT, byte_tokenizer, files, reported_divergences, run, save_model
from tiny_models import logits, tiny_config, tiny_model, token_batches
from transformers import AutoModelForCausalLM

from axfold.equalize import _pipeline, equalize
from axfold.equalize._text import opening_tokens, read_tokens

pytestmark = pytest.mark.usefixtures("workplace")


@pytest.mark.parametrize(
    ("kind", "dtype", "alpha"),
    [
        ("gpt2", torch.float32, "0.5"),
        ("llama", torch.float32, "auto"),
        ("llama", torch.bfloat16, "0.5"),
        ("gpt_neox", torch.float32, "0.5"),
        ("opt", torch.float32, "auto"),
        ("phi3", torch.bfloat16, "0.5"),
    ],
)
def test_the_saved_model_is_the_same_in_float_and_better_in_int8(capsys, kind, dtype, alpha):
    save_model(tiny_model(kind, dtype))
    assert run("--alpha", alpha) == 0
    original, saved = (AutoModelForCausalLM.from_pretrained(name) for name in ("model", "out"))
    assert saved.dtype == dtype
    assert torch.equal(logits(saved), logits(original))

    printed = capsys.readouterr()
    assert "calibrating: 100%" in printed.err
    report = Path("out/equalization/report.md").read_text(encoding="utf-8")
    for text in report, printed.out:
        divergences = reported_divergences(text)
        for scheme in "static-symmetric", "static-asymmetric", "per-token":
            assert 0 < divergences[scheme, "equalized"] < divergences[scheme, "plain"] / 4
        assert "Equalizing helped by more than the noise" in text
        assert "Only 252 tokens were scored" in text
    assert Path("out/equalization/ranges.png").read_bytes().startswith(b"\x89PNG")
    assert {"tokenizer.json", "config.json"} <= set(os.listdir("out"))


@pytest.mark.parametrize("stored", [torch.float32, torch.bfloat16], ids=str)
@pytest.mark.parametrize("kind", ["gemma", "gemma3_text"])
def test_gemma_moves_by_no_more_than_its_dtype_rounds(kind, stored):
    save_model(tiny_model(kind, stored))
    tiny_config(kind, dtype="bfloat16").save_pretrained("model")
    assert run() == 0
    original, saved = (logits(AutoModelForCausalLM.from_pretrained(m)) for m in ("model", "out"))
    assert (saved - original).abs().max() < 2**-4 * original.abs().max()


def test_the_verdict_names_the_layer_that_equalizing_cannot_reach(capsys):
    model = tiny_model("gpt2")
    mlp = model.transformer.h[1].mlp
    mlp.c_fc.bias.data[5] = 3000  # behind GELU
    mlp.c_proj.weight.data[5] = 0
    model.transformer.ln_f.weight.data *= 3  # for firmer predictions
    save_model(model)
    assert run() == 0
    verdict = json.loads(Path("out/equalization/verdict.json").read_text())
    assert verdict["float_layers"][verdict["scheme"]] == ["transformer.h.1.mlp.c_proj"]
    report = Path("out/equalization/report.md").read_text(encoding="utf-8")
    assert re.search(r"\| `transformer.h.1.mlp.c_proj` +\| float +\| +(99|100)\.\d% \|", report)
    for text in report.split("## Verdict")[1], capsys.readouterr().out:
        assert f"Use {verdict['scheme']} activations" in text
        assert "Leave 1 of 8 layers in float: `transformer.h.1.mlp.c_proj`." in text
    divergences = reported_divergences(report)
    advised = divergences[verdict["scheme"], "equalized, 1 in float"]
    assert advised == pytest.approx(verdict["kl_divergence"][verdict["scheme"]], rel=0.01)
    assert advised < 0.02 < divergences[verdict["scheme"], "equalized"]


def test_the_verdict_says_when_equalizing_did_nothing_or_hurt(capsys):
    model = tiny_model("llama")
    equalize(model, token_batches())
    mlp = model.model.layers[0].mlp
    mlp.gate_proj.weight.data[0, 5] = 1e4  # harmless, until an alpha of 0 moves it to the input
    mlp.up_proj.weight.data[0] = 0
    save_model(model)
    assert run("--alpha", "0") == 0
    assert "Equalizing hurt by more than the noise" in capsys.readouterr().out
    for block in model.model.layers:
        block.self_attn.o_proj.weight.data[:] = block.mlp.down_proj.weight.data[:] = 0
    save_model(model)
    assert run("--overwrite") == 0
    assert "Equalizing had no effect that stands out" in capsys.readouterr().out


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_line_ends_and_a_bom_do_not_change_the_tokens(newline, encoding):
    Path("text.txt").write_text(TEXT, encoding=encoding, newline=newline)
    tokenizer = byte_tokenizer()
    assert read_tokens([Path("text.txt")], tokenizer).tolist() == tokenizer.encode(TEXT)


def test_every_text_is_read(refused):
    Path("a.txt").write_text("a" * 100)
    Path("b.txt").write_text("b" * 60)
    tokenizer = byte_tokenizer()
    tokens = read_tokens([Path("a.txt"), Path("b.txt")], tokenizer)
    assert tokens.tolist() == tokenizer.encode("a" * 75 + "b" * 45 + "a" * 25 + "b" * 15)
    refused("absent.txt: No such file", "--text", "absent.txt", "--text", "text.txt")
    assert run("--text", "a.txt", "--text", "b.txt") == 0  # neither is long enough alone


@pytest.mark.parametrize("name", ["data.jsonl", "data.json", "data"])
def test_json_lines_give_their_text(name):
    texts = ['"Quoted",\ncafé ' * 9, "and more"]
    records = [json.dumps({"id": i, "text": text}) + "\n\n" for i, text in enumerate(texts)]
    Path(name).write_text("".join(records), encoding="utf-8-sig")
    tokenizer = byte_tokenizer()
    assert read_tokens([Path(name)], tokenizer).tolist() == tokenizer.encode(
        "\n".join(texts) + "\n"
    )


@pytest.mark.parametrize("line", ['{"prompt": "a"}', '{"text": 1}', '["a"]', "words"])
def test_json_lines_without_text_are_refused(refused, line):
    Path("data.jsonl").write_text(json.dumps({"text": TEXT}) + "\n" + line)
    refused("line 2 of data.jsonl has no text", "--text", "data.jsonl")


def test_a_table_is_refused(refused):
    Path("data.csv").write_text("id,text\n" + "1,words\n" * 99)
    refused("data.csv is a table", "--text", "data.csv")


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
    tiny_config("mixtral").save_pretrained("mixtral")
    refused("cannot equalize a model of type 'mixtral'", model="mixtral")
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
    shutil.copytree("model", "out/base")
    refused("holds the model", "--overwrite", model="out/base")
    assert run("--overwrite", "--alpha", "0.25") == 0
    assert "alpha: 0.25" in Path("out/equalization/report.md").read_text(encoding="utf-8")
    assert sorted(os.listdir()) == ["model", "out", "text.txt"]


@pytest.mark.parametrize("signal_number", [signal.SIGHUP, signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_after_saving_leaves_everything_as_it_was(monkeypatch, signal_number):
    Path("out/equalization").mkdir(parents=True)
    Path("out/equalization/scales.safetensors").write_text("earlier")
    before = files()
    monkeypatch.setattr(_pipeline, "evaluate", lambda *_: signal.raise_signal(signal_number))
    former = signal.signal(signal_number, signal.default_int_handler)  # it may have been ignored
    assert run("--overwrite") == run("--output", "new/parents/out") == 128 + signal_number
    signal.signal(signal_number, former)
    assert files() == before


def test_a_failure_leaves_no_new_parents_and_names_the_given_path(refused):
    refused("no folder", "--output", "new/parents/out", model="./absent")
    refused("axfold: new/x+: File name too long", "--output", "new/" + "x" * 300)
    refused("axfold: text.txt/out: Not a directory", "--output", "text.txt/out")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    try:
        resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, limits[1]))
        refused("axfold: new/out/model.safetensors: File too large", "--output", "new/out")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert run("--output", "new/parents/out") == 0
    assert Path("new/parents/out/config.json").is_file()


def test_without_pytorch_the_command_names_the_extra():
    script = "import sys; sys.modules['torch'] = None; from axfold.cli import main; exit(main())"
    command = [sys.executable, "-c", script, "equalize", "m", "--text=text.txt", "--output=out"]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    result = subprocess.run(command, capture_output=True, text=True, env=environment, check=False)
    assert result.returncode == 1
    assert "needs torch; install axfold with its extra, axfold[equalize]" in result.stderr
