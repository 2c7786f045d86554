"""A model's folder: finding it, and copying what lies beside the weights."""

import re
import shutil
from collections.abc import Container
from pathlib import Path

from huggingface_hub import snapshot_download
from transformers import PretrainedConfig

from .._atomic import replacing
from ._checkpoint import Checkpoint, find_entry, read_tensors

_TENSOR_SUFFIXES = (".bin", ".ckpt", ".pt", ".pth", ".safetensors")
# Weights that PyTorch cannot read, and the indexes of weights.
_FOREIGN_FILES = (
    *("*.ckpt.*", "*.data", "*.engine", "*.ggml", "*.gguf", "*.h5", "*.index.json", "*.keras"),
    *("*.llamafile", "*.mlmodel", "*.msgpack", "*.nemo", "*.npz", "*.onnx", "*.onnx_data", "*.ort"),
    *("*.ot", "*.pb", "*.pdparams", "*.pkl", "*.plan", "*.pt2", "*.pte", "*.tflite"),
)
_PICKLES = "pytorch_model*.bin*"
# On the hub, the large files that would only be left out.
_NOT_FETCHED = (
    *(pattern for pattern in _FOREIGN_FILES if pattern != "*.index.json"),
    *("checkpoint-*/*", "consolidated*", "coreml/*", "optimizer*", "original/*", _PICKLES),
)


def find_checkpoint(name: str, config: PretrainedConfig) -> Checkpoint:
    """That of the folder `name`, or else of the hub's model, which is downloaded."""
    chosen = getattr(config, "transformers_weights", None)
    if Path(name).is_dir():
        folder = Path(name)
    else:
        folder = Path(snapshot_download(name, ignore_patterns=list(_NOT_FETCHED)))
        if not find_entry(folder, chosen):
            snapshot_download(name, revision=folder.name, allow_patterns=_PICKLES)
    if (folder / "adapter_config.json").exists():
        raise ValueError(f"equalize: {name} holds an adapter; expected it merged into the weights")
    entry = find_entry(folder, chosen)
    if entry is None or entry.parent != folder:
        raise ValueError(
            f"equalize: {name} has no weights; expected model.safetensors or pytorch_model.bin"
        )
    return Checkpoint(entry)


def copy_companions(checkpoint: Checkpoint, folder: Path) -> list[str]:
    """Copies the config, tokenizer, licence and so on. Returns the names of what it leaves out.

    Those are other copies of the weights, which are not equalized, and the folders that hold any.
    Hidden folders, such as .git, are passed over.
    """
    source, weights = checkpoint.entry.parent, checkpoint.dtypes()
    left_out = []
    for item in sorted(set(source.iterdir()) - {checkpoint.entry, *checkpoint.shards}):
        if item.is_dir() and item.name.startswith("."):
            continue
        files = [path for path in (item, *item.rglob("*")) if path.is_file()]
        if any(_may_hold_weights(file, weights) for file in files):
            left_out.append(item.name)
            continue
        for file in files:
            _copy(file, folder / file.relative_to(source))
    return left_out


def _may_hold_weights(file: Path, weights: Container[str]) -> bool:
    """A head in a file of its own does not: its tensors have new names, and no block's number."""
    if file.suffix not in _TENSOR_SUFFIXES:
        return any(map(file.match, _FOREIGN_FILES))
    try:
        return any(name in weights or re.search(r"\.\d+\.", name) for name in read_tensors(file))
    except ValueError:
        return True


def _copy(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    with source.open("rb") as original, replacing(target) as copy:
        shutil.copyfileobj(original, copy)
