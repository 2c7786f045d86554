"""An equalized model in ONNX Runtime: its divergence beside the report's, its size and speed."""

import statistics
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import onnxruntime
import torch
from equalize_observer import median_milliseconds
from transformers import AutoModelForCausalLM, AutoTokenizer

from axfold._equalized_folder import VERDICT
from axfold.equalize import export_int8
from axfold.equalize._formats import load_verdict
from axfold.equalize._layers import linear_layers
from axfold.equalize._text import opening_tokens, read_tokens, split_windows

WINDOW = 512
GENERATED = 16


class Runner:
    def __init__(self, file: Path) -> None:
        self.megabytes = sum(part.stat().st_size for part in file.parent.iterdir()) / 1e6
        self.session = onnxruntime.InferenceSession(file)
        cache = self.session.get_inputs()[3:]
        self.empty = {i.name: np.zeros((1, i.shape[1], 0, i.shape[3]), np.float32) for i in cache}

    def run(self, ids: np.ndarray, past: dict | None = None) -> tuple[np.ndarray, dict]:
        past = past or self.empty
        start = next(iter(past.values())).shape[2]
        positions = np.arange(start + ids.shape[1])[None]
        inputs = {"input_ids": ids, "position_ids": positions[:, start:]}
        inputs["attention_mask"] = np.ones_like(positions)
        logits, *present = self.session.run(None, inputs | past)
        return logits, dict(zip(past, present, strict=True))

    def generate(self, past: dict) -> None:
        ids = np.ones((1, 1), np.int64)
        for _ in range(GENERATED):
            logits, past = self.run(ids, past)
            ids = logits.argmax(-1)


def divergence(runner: Runner, windows: list[torch.Tensor], exact: list[torch.Tensor]) -> float:
    means = []
    for ids, expected in zip(windows, exact, strict=True):
        predicted = torch.from_numpy(runner.run(ids.numpy())[0])[:, :-1].log_softmax(-1)
        means.append(float(((expected - predicted) * expected.exp()).sum(-1).mean()))
    return statistics.mean(means)


def show_runtime(folder: Path, text: Path) -> None:
    """`folder` is what `axfold equalize` made of `text`, with the default `--tokens`."""
    tokenizer = AutoTokenizer.from_pretrained(folder)
    tokens = read_tokens([text], tokenizer)
    _, held_out = split_windows(tokens, opening_tokens(tokenizer), WINDOW, 8192)
    model = AutoModelForCausalLM.from_pretrained(folder).float().requires_grad_(False)
    exact = [model(ids).logits[:, :-1].log_softmax(-1) for ids in held_out]
    reported = load_verdict(folder / VERDICT).kl_divergence

    options = {"float32": {"float_layers": list(linear_layers(model))}}
    options |= {scheme: {"scheme": scheme} for scheme in reported}
    with tempfile.TemporaryDirectory() as scratch:
        runners = {
            n: Runner(export_int8(folder, Path(scratch, n), **o)) for n, o in options.items()
        }
        prompt = held_out[0].numpy()
        reading = median_milliseconds({n: partial(r.run, prompt) for n, r in runners.items()}, 1)
        writing = median_milliseconds(
            {n: partial(r.generate, r.run(prompt[:, :128])[1]) for n, r in runners.items()}, 1
        )
        print(f"{'':18}{'KL':>9}{'reported':>9}{'MB':>6}{'ms/prompt':>10}{'ms/token':>9}")
        for name, runner in runners.items():
            print(
                f"{name:18}{divergence(runner, held_out, exact):9.3g}{reported.get(name, 0):9.3g}"
                f"{runner.megabytes:6.0f}{reading[name]:10.0f}{writing[name] / GENERATED:9.1f}",
                flush=True,
            )
