"""`axfold equalize` loses nothing of the model's folder, and passes on nothing stale."""

import json
import os
import shutil
from pathlib import Path

import pytest
import torch
from command_line import run, save_model
from huggingface_hub.utils import filter_repo_objects
from safetensors import safe_open
from safetensors.torch import load_file, save, save_file
from tiny_models import WIDTH, logits, tiny_config, tiny_model, token_batches
from torch.testing import assert_close
from transformers import AutoModelForCausalLM, AutoModelForSequenceClassification

from axfold.equalize import _checkpoint, _model_folder

pytestmark = pytest.mark.usefixtures("workplace")

WEIGHTS = Path("model/model.safetensors")
# By part of a tensor's name: the layer whose scale divides it, and the outputs that it reads.
ALL, SHARED_HEADS = slice(None), torch.arange(16).view(2, 8)[[0, 0, 1, 1]].flatten()
READERS = {
    **{f"self_attn.{x}_proj": ("input_layernorm", ALL) for x in "qkv"},
    **{f"mlp.{x}_proj": ("post_attention_layernorm", ALL) for x in ("gate", "up")},
    "self_attn.o_proj": ("self_attn.v_proj", SHARED_HEADS),
    "mlp.down_proj": ("mlp.up_proj", ALL),
    "attn.c_attn": ("ln_1", ALL),
    "attn.c_proj": ("attn.c_attn", slice(2 * WIDTH, None)),
    "mlp.c_fc": ("ln_2", ALL),
}


def tensors_in(folder):
    shards = Path(folder).glob("model*.safetensors")
    return {name: t.clone() for shard in shards for name, t in load_file(shard).items()}


def store(tensors):
    save_file(tensors, WEIGHTS, {"format": "pt", "origin": "a test"})


def assert_equalized(original):
    """The output holds `original`, scaled as it records, and the same config."""
    scales = load_file("out/equalization/scales.safetensors")
    assert all((scale != 1).any() for scale in scales.values())
    expected = {}
    for name, tensor in original.items():
        module = ("transformer." if name.startswith("h.") else "") + name.rpartition(".")[0]
        factor = scales.get(module, 1)
        for reader, (source, outputs) in READERS.items():
            if name.endswith(f".{reader}.weight"):
                factor = factor / scales[module.replace(reader, source)][outputs, None]
                factor = factor if ".c_" in reader else factor.T
        expected[name] = (tensor * factor).to(tensor.dtype)
    assert_close(tensors_in("out"), expected, rtol=0, atol=0, equal_nan=True)
    assert Path("out/config.json").read_bytes() == Path("model/config.json").read_bytes()


def assert_same_logits():
    assert torch.equal(*(logits(AutoModelForCausalLM.from_pretrained(m)) for m in ("model", "out")))


def test_a_classifier_keeps_its_head():
    save_model(AutoModelForSequenceClassification.from_config(tiny_config("gpt2", pad_token_id=0)))
    assert run() == 0
    assert "score.weight" in tensors_in("out")
    assert_equalized(tensors_in("model"))
    models = map(AutoModelForSequenceClassification.from_pretrained, ("model", "out"))
    assert torch.equal(*(model(token_batches()[0]).logits for model in models))


def test_a_classifier_that_cannot_predict_tokens_is_refused(refused):
    save_model(AutoModelForSequenceClassification.from_config(tiny_config("llama")))
    refused("lacks the weight lm_head.weight")


def test_a_base_model_keeps_its_names_and_the_tensors_that_transformers_ignores():
    save_model(tiny_model("gpt2").transformer)
    extras = {
        "h.0.attn.bias": torch.ones(1, 1, 64, 64, dtype=bool).tril(),
        "h.0.attn.masked_bias": torch.tensor(-1e4),
        "v_head.summary.weight": torch.full((1, WIDTH), torch.nan, dtype=torch.bfloat16),
        "steps": torch.tensor([2**60 + 1]),
        "nothing": torch.ones(0, 3),
    }
    store(tensors_in("model") | extras)
    assert run() == 0
    assert_equalized(tensors_in("model"))
    assert_same_logits()
    with safe_open("out/model.safetensors", "pt") as file:
        assert file.metadata()["origin"] == "a test"


@pytest.mark.parametrize("declared", [torch.float32, torch.bfloat16, torch.float16])
@pytest.mark.parametrize(
    ("of_norms", "of_others"),
    [(torch.float32, torch.float32), (torch.float32, torch.bfloat16), (torch.float16,) * 2],
)
def test_each_tensor_keeps_its_dtype_whatever_the_config_says(declared, of_norms, of_others):
    save_model(tiny_model("llama", declared))
    tensors = tiny_model("llama").state_dict()
    store({name: t.to(of_norms if "norm" in name else of_others) for name, t in tensors.items()})
    assert run() == 0
    assert_equalized(tensors_in("model"))


def test_scales_suit_the_stored_dtype_and_not_only_the_loaded_one():
    tensors = {name: tensor.half() for name, tensor in tensors_in("model").items()}
    tensors["model.embed_tokens.weight"][:, 0] = 6e-8  # 1 / a is far beyond float16
    store(tensors)
    assert run("--alpha", "1") == 0
    assert all(tensor.isfinite().all() for tensor in tensors_in("out").values())


def test_shards_stay_shards():
    WEIGHTS.unlink()
    save_model(tiny_model("llama"), max_shard_size="30KB")
    assert run() == 0
    assert len(list(Path("out").glob("*.safetensors"))) > 2
    assert set(os.listdir("out")) == {*os.listdir("model"), "equalization"}
    assert_equalized(tensors_in("model"))
    assert_same_logits()


@pytest.mark.parametrize("shards", [1, 2])
def test_pickled_weights_with_a_tie_become_safetensors(shards):
    save_model(model := tiny_model("gpt2"))
    WEIGHTS.unlink()
    tensors = model.state_dict()
    names = (
        [f"pytorch_model-{i}.bin" for i in range(shards)] if shards > 1 else ["pytorch_model.bin"]
    )
    homes = {name: names[i % shards] for i, name in enumerate(tensors)}
    for shard in names:
        torch.save(
            {name: t for name, t in tensors.items() if homes[name] == shard}, f"model/{shard}"
        )
    if shards > 1:
        index = {"metadata": {}, "weight_map": homes}
        Path("model/pytorch_model.bin.index.json").write_text(json.dumps(index))
    assert run() == 0
    assert not list(Path("out").glob("*.bin*"))
    assert_equalized(tensors)
    assert_same_logits()


def test_other_files_are_copied_with_the_usual_mode_but_no_other_weights(capsys):
    weights = WEIGHTS.read_bytes()
    kept = {
        **dict.fromkeys(["LICENSE", "README.md", ".gitattributes", "docs/card.md"], b"words"),
        "value_head.safetensors": save({"v_head.summary.0.weight": torch.ones(3)}),
        **dict.fromkeys(["steering.pt", "onnx/NOTICE", "docs/labels.pkl"], b"small"),
    }
    stale = {
        **dict.fromkeys(["pytorch_model.bin", "tf_model.h5", "q8.gguf", "onnx/model.onnx"], b"old"),
        **dict.fromkeys(["backup.safetensors", "step-9/model.safetensors", ".git/lfs/0a"], weights),
        "weights.npz": weights,
        "consolidated.safetensors": save({"layers.0.attention.wq.weight": torch.ones(3)}),
    }
    before = set(os.listdir("model"))
    for name, content in (kept | stale).items():
        Path("model", name).parent.mkdir(parents=True, exist_ok=True)
        Path("model", name).write_bytes(content)
        Path("model", name).chmod(0o600)
    umask = os.umask(0o027)
    status = run()
    os.umask(umask)
    assert status == 0
    assert {name: Path("out", name).read_bytes() for name in kept} == kept
    assert set(os.listdir("out")) == {*before, *(Path(n).parts[0] for n in kept), "equalization"}
    for path in Path("out"), *Path("out").rglob("*"):
        assert path.stat().st_mode & 0o777 == (0o750 if path.is_dir() else 0o640)
    assert capsys.readouterr().out.endswith(
        "unequalized weights: backup.safetensors, consolidated.safetensors, onnx/model.onnx, "
        "pytorch_model.bin, q8.gguf, step-9/model.safetensors, tf_model.h5, weights.npz\n"
    )


def test_the_output_may_lie_in_the_models_folder_or_be_it():
    expected = {*os.listdir("model"), "equalization"}
    for _ in range(2):
        assert run("--output", "model/new/out", "--overwrite") == 0
        assert set(os.listdir("model/new/out")) == expected
    assert run("--output", "model/new/out", "--overwrite", model="model/new/out") == 0
    assert set(os.listdir("model/new/out")) == expected


@pytest.mark.parametrize("entry", ["model.safetensors", "pytorch_model.bin"])
def test_from_the_hub_one_copy_of_the_weights_is_fetched_and_links_are_not_kept(monkeypatch, entry):
    companions = set(os.listdir("model")) - {WEIGHTS.name}
    torch.save(tensors_in("model"), "model/pytorch_model.bin")
    Path("model/model.onnx").touch()
    if entry != WEIGHTS.name:
        WEIGHTS.unlink()

    def download(_, revision=None, **patterns):
        for name in filter_repo_objects(os.listdir("model"), **patterns):
            Path("snapshot", name).symlink_to(Path("model", name).resolve())
        return "snapshot"

    Path("snapshot").mkdir()
    monkeypatch.setattr(_model_folder, "snapshot_download", download)
    checkpoint = _model_folder.find_checkpoint("someone/model", tiny_config("llama"))
    assert set(os.listdir("snapshot")) == {*companions, entry}
    assert _model_folder.copy_companions(checkpoint, Path("out")) == []
    assert {path.name for path in Path("out").iterdir() if not path.is_symlink()} == companions


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda t: t.pop("lm_head.weight"), "lm_head.weight was not saved"),
        (lambda t: t.update(more=torch.ones(1)), "more was saved"),
        (lambda t: t["lm_head.weight"][3, 4].neg_(), "saved lm_head.weight differs"),
        (lambda t: t["lm_head.weight"].unsqueeze_(0), "saved lm_head.weight differs"),
        (lambda t: t.update({n: x.view(torch.int32) for n, x in t.items()}), "differs"),
    ],
)
def test_what_was_saved_is_compared_with_the_input(monkeypatch, refused, spoil, message):
    def faulty_save(tensors, metadata):
        spoil(tensors)
        return save(tensors, metadata)

    monkeypatch.setattr(_checkpoint, "save", faulty_save)
    refused(message)


@pytest.mark.parametrize(
    ("name", "tensor", "message"),
    [
        ("lora_A.weight", torch.ones(2, WIDTH), "cannot tell how to scale .*lora_A"),
        ("weight", torch.ones(48, WIDTH, dtype=torch.int8), "has torch.int8 weights"),
        ("weight", torch.ones(5, WIDTH), r"has shape \(5, 32\); its config expects \(48, 32\)"),
    ],
)
def test_tensors_that_cannot_be_scaled_are_refused(refused, name, tensor, message):
    store(tensors_in("model") | {f"model.layers.0.mlp.up_proj.{name}": tensor})
    refused(message)


def test_incomplete_folders_are_refused(refused):
    shutil.move(WEIGHTS, "elsewhere.safetensors")
    refused("has no weights")
    index = {"weight_map": {"lm_head.weight": "../elsewhere.safetensors"}}
    Path("model/model.safetensors.index.json").write_text(json.dumps(index))
    refused("cannot read the index")
    Path("model/adapter_config.json").write_text("{}")
    refused("holds an adapter")
