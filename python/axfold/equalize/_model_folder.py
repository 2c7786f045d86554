"""A model's folder: finding it, and copying what lies beside the weights."""

import re
import shutil
from collections.abc import Container, Iterator
from pathlib import Path

from huggingface_hub import snapshot_download
from transformers import PretrainedConfig

from .._atomic import replacing
from .._equalized_folder import ADDED_FILES
from ._checkpoint import Checkpoint, find_entry, read_tensors

_TENSOR_SUFFIXES = (".bin", ".ckpt", ".npz", ".pkl", ".pt", ".pth", ".safetensors")
_IN_A_BLOCK = re.compile(r"(^|\.)(h|layers?|blocks?|blk)\.\d+\.\w+\.")  # under any family's names
_MOST_SHRINKING = 10  # 4-bit weights are an eighth of float32's size
# Weights that PyTorch cannot read, and the indexes of weights.
_FOREIGN_FILES = (
    *("*.ckpt.*", "*.data", "*.engine", "*.ggml", "*.gguf", "*.h5", "*.index.json", "*.keras"),
    *("*.llamafile", "*.mlmodel", "*.msgpack", "*.nemo", "*.onnx", "*.onnx_data", "*.ort"),
    *("*.ot", "*.pb", "*.pdparams", "*.plan", "*.pt2", "*.pte", "*.tflite"),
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

    Those may be other copies of the weights, which are not equalized. Hidden folders, such as .git,
    and the evidence of an earlier equalization are passed over.
    """
    source, weights = checkpoint.entry.parent, checkpoint.dtypes()
    least_bytes = sum(shard.stat().st_size for shard in checkpoint.shards) // _MOST_SHRINKING
    left_out = []
    written_anew = {checkpoint.entry, *checkpoint.shards, *(source / file for file in ADDED_FILES)}
    for item in sorted(set(_items_in(source)) - written_anew):
        if item.is_dir() or _may_hold_weights(item, weights, least_bytes):
            left_out.append(str(item.relative_to(source)))
        else:
            _copy(item, folder / item.relative_to(source))
    return left_out


def _items_in(folder: Path) -> Iterator[Path]:
    """Its files at any depth. Another model's folder, such as an earlier output, is one item."""
    for item in folder.iterdir():
        if item.is_file() or ((item / "config.json").is_file() and find_entry(item, None)):
            yield item
        elif item.is_dir() and not item.name.startswith("."):
            yield from _items_in(item)


def _may_hold_weights(file: Path, weights: Container[str], least_bytes: int) -> bool:
    """A head in a file of its own does not: its tensors have new names, and lie in no block."""
    if any(map(file.match, (*_FOREIGN_FILES, _PICKLES))):
        return True
    if file.suffix not in _TENSOR_SUFFIXES:
        return False
    try:
        return any(name in weights or _IN_A_BLOCK.search(name) for name in read_tensors(file))
    except ValueError:
        return file.stat().st_size >= least_bytes


def _copy(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    with source.open("rb") as original, replacing(target) as copy:
        shutil.copyfileobj(original, copy)
