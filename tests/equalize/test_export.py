"""`export_int8`: the model that ONNX Runtime runs is the one that the report simulates."""

import json
import shutil
import sys
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
import torch
from command_line import files, run, save_model
from safetensors.torch import load_file, save_file
from tiny_models import tiny_model, token_batches
from transformers import AutoModelForCausalLM

from axfold.equalize import export_int8
from axfold.equalize._formats import load_ranges
from axfold.equalize._int8 import grids_of, simulated_int8

pytestmark = pytest.mark.usefixtures("workplace")

RANGES = Path("out/equalization/ranges.safetensors")
VERDICT = Path("out/equalization/verdict.json")
FACTORS = {"short_factor": [1.0] * 4, "long_factor": [3.0] * 4}
LONG_ROPE = {  # the prompt is already long
    "original_max_position_embeddings": 16,
    "rope_parameters": {"rope_type": "longrope", "rope_theta": 1e4, **FACTORS},
}


def generated_logits(file, ids, mask):
    """A prompt, then a token at a time through the cache."""
    session = onnxruntime.InferenceSession(file)
    shapes = {i.name: (len(ids), i.shape[1], 0, i.shape[3]) for i in session.get_inputs()[3:]}
    past, parts = [np.zeros(shape, np.float32) for shape in shapes.values()], []
    for start, stop in (0, 22), (22, 23), (23, 24):
        inputs = {"input_ids": ids[:, start:stop], "attention_mask": mask[:, :stop]}
        inputs["position_ids"] = positions(mask)[:, start:stop]
        inputs = {name: tensor.numpy() for name, tensor in inputs.items()}
        part, *past = session.run(None, inputs | dict(zip(shapes, past, strict=True)))
        parts.append(torch.from_numpy(part))
    return torch.cat(parts, 1)


def positions(mask):
    return (mask.cumsum(1) - 1).clamp(min=0)


def int8_layers(file):
    return sum(node.op_type == "MatMulInteger" for node in onnx.load(file).graph.node)


@pytest.mark.parametrize(
    ("kind", "options", "scheme", "layers"),
    [
        ("gpt2", {}, "per-token", 8),
        ("gpt2", {}, "static-asymmetric", 8),
        ("llama", {"dtype": torch.bfloat16}, "static-symmetric", 14),
        ("gemma3_text", {"sliding_window": 5}, "per-token", 14),
        ("gpt_neox", {}, "static-symmetric", 8),
        ("opt", {}, "per-token", 12),
        ("phi3", LONG_ROPE, "static-asymmetric", 8),
    ],
)
def test_every_layer_is_int8_and_errs_as_the_simulation_does(kind, options, scheme, layers):
    save_model(tiny_model(kind, **options))
    assert run() == 0
    file = export_int8("out", "int8", scheme=scheme, float_layers=[])
    assert int8_layers(file) == layers

    [ids] = token_batches(1, seed=99)
    mask = (torch.arange(24) >= torch.arange(4)[:, None]).long()  # padded on the left
    model = AutoModelForCausalLM.from_pretrained("out").float().requires_grad_(False)
    inputs, is_data = {"attention_mask": mask, "position_ids": positions(mask)}, mask.bool()
    exact = model(ids, **inputs).logits[is_data]
    with simulated_int8(model, grids_of(scheme, load_ranges(RANGES))):
        simulated = model(ids, **inputs).logits[is_data]
    real = generated_logits(file, ids, mask)[is_data]
    # A rounding that flips changes what follows it, so a few tokens differ by more.
    assert (real - simulated).abs().median() < (exact - simulated).abs().median() / 100
    assert 0.95 < (real - exact).norm() / (simulated - exact).norm() < 1.05


def test_the_verdict_is_the_default_and_the_file_holds_no_paths():
    assert run() == 0
    verdict = json.loads(VERDICT.read_text())
    verdict["scheme"] = "static-asymmetric"
    verdict["float_layers"]["static-asymmetric"] = ["model.layers.1.mlp.down_proj"]
    VERDICT.write_text(json.dumps(verdict), encoding="utf-8-sig")
    file = export_int8(Path("out"), "new/int8")
    assert file == Path("new/int8/model.onnx")
    assert int8_layers(file) == 13
    copied = {"config.json", "tokenizer.json", "model.onnx.data"}
    assert copied < {path.name for path in file.parent.iterdir()} - {"equalization"}
    assert not list(file.parent.rglob("*.safetensors"))
    assert "ReduceMax" not in {node.op_type for node in onnx.load(file).graph.node}
    assert b".py" not in file.read_bytes()


def test_refusals_leave_everything_as_it_was(monkeypatch):
    def refused(message, folder="out", output="int8", error=ValueError, **options):
        before = files()
        with pytest.raises(error, match=message):
            export_int8(folder, output, **options)
        assert files() == before

    assert run() == 0
    refused("absent has no config.json", "absent")
    for output in "out", "text.txt", ".":
        refused("exists; expected a new folder", output=output)
    refused("scheme is 'dynamic'; expected one of static-symmetric", scheme="dynamic")
    refused("float_layers has 'lm_head'; expected linear layers", float_layers=["lm_head"])
    refused("expected a list of names", error=TypeError, float_layers="lm_head")
    refused(
        "static-symmetric needs the range of model.layers.0", "model", scheme="static-symmetric"
    )

    shutil.copytree("out", "trained")
    shutil.copy("model/model.safetensors", "trained")
    refused("the weights in trained have changed since", "trained")

    save_file(load_file(RANGES), RANGES)
    refused("cannot read the ranges.*its format is None", scheme="static-symmetric")
    RANGES.write_bytes(b"damaged")
    refused("cannot read the ranges", scheme="static-symmetric")
    VERDICT.write_text(VERDICT.read_text().replace('"1"', '"2"'))
    refused("cannot read the verdict.*format_version is 2; expected 1")

    monkeypatch.delitem(sys.modules, "axfold.equalize._onnx_graph")
    monkeypatch.setitem(sys.modules, "onnxscript", None)
    refused(r"needs onnxscript; install axfold with its extra, axfold\[int8\]", error=ImportError)
