"""A model's tensors as its files hold them.

A loaded module is no faithful copy: it drops the tensors that its class does not know, and casts
the rest to one dtype. So the scaled model is made from the files, and checked against them.
"""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

import torch
from safetensors import safe_open
from safetensors.torch import load_file, save
from transformers.modeling_utils import load_state_dict

from .._atomic import replacing
from ._folding import Fold

Tensors: TypeAlias = Mapping[str, torch.Tensor]

_INDEX = ".index.json"
_ENTRIES = (  # in the order in which `from_pretrained` seeks them
    *("model.safetensors", "model.safetensors.index.json"),
    *("pytorch_model.bin", "pytorch_model.bin.index.json"),
)


def read_tensors(file: Path) -> Tensors:
    try:
        tensors: Tensors = load_state_dict(str(file), weights_only=True)
        if not all(map(torch.is_tensor, tensors.values())):
            raise ValueError("expected only tensors")
    except Exception as error:  # an unpickler can raise anything
        raise ValueError(f"equalize: cannot read the weights in {file}: {error}") from None
    return tensors


def find_entry(folder: Path, chosen: str | None) -> Path | None:
    """The weights' one file, or the index of their shards. A config may have `chosen` its name."""
    names = [chosen] if chosen else _ENTRIES
    return next((folder / name for name in names if (folder / name).is_file()), None)


@dataclass(frozen=True)
class Checkpoint:
    entry: Path

    @property
    def shards(self) -> list[Path]:
        if not self.entry.name.endswith(_INDEX):
            return [self.entry]
        try:
            names = json.loads(self.entry.read_bytes())["weight_map"].values()
            return sorted({self.entry.with_name(name) for name in names})
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            raise ValueError(f"equalize: cannot read the index {self.entry}: {error}") from None

    def dtypes(self) -> dict[str, torch.dtype]:
        return {
            name: tensor.dtype
            for shard in self.shards
            for name, tensor in read_tensors(shard).items()
        }

    def save_scaled(self, folder: Path, folds: Mapping[str, Fold]) -> "Checkpoint":
        """Writes safetensors, shard for shard. `folds` go by the names in the files."""
        homes: dict[str, str] = {}
        size = 0
        for shard in self.shards:
            tensors = dict(_scaled(shard, folds))
            homes |= dict.fromkeys(tensors, _saved_name(shard))
            size += sum(tensor.nbytes for tensor in tensors.values())
            with replacing(folder / _saved_name(shard)) as file:
                file.write(save(tensors, {"format": "pt"} | _metadata(shard)))
        entry = folder / _saved_name(self.entry)
        if entry.name.endswith(_INDEX):
            index = {"metadata": {"total_size": size}, "weight_map": homes}
            with replacing(entry) as file:
                file.write(json.dumps(index, indent=2).encode())
        return Checkpoint(entry)

    def check_saved(self, saved: "Checkpoint", folds: Mapping[str, Fold]) -> None:
        """Reads both again: `saved` has these names, shapes and dtypes, and the scaled bits."""
        found = {name: t for shard in saved.shards for name, t in load_file(shard).items()}
        for shard in self.shards:
            for name, expected in _scaled(shard, folds):
                if name not in found:
                    raise RuntimeError(f"equalize: {name} was not saved; expected every tensor")
                if not _is_same(found.pop(name), expected):
                    raise RuntimeError(
                        f"equalize: the saved {name} differs; expected the original's shape, dtype "
                        "and values, apart from its scale"
                    )
        if found:
            raise RuntimeError(f"equalize: {min(found)} was saved; expected only the original's")


def _saved_name(file: Path) -> str:
    if ".bin" not in file.suffixes:
        return file.name
    return file.name.replace("pytorch_model", "model").replace(".bin", ".safetensors")


def _metadata(shard: Path) -> dict[str, str]:
    if shard.suffix != ".safetensors":
        return {}
    with safe_open(shard, "pt") as file:
        return file.metadata() or {}


def _scaled(shard: Path, folds: Mapping[str, Fold]) -> Iterator[tuple[str, torch.Tensor]]:
    """Dense copies, since safetensors takes neither strides nor the shared memory of a tie."""
    for name, tensor in read_tensors(shard).items():
        copy = folds[name](tensor) if name in folds else tensor.detach().clone()
        yield name, copy.contiguous()


def _is_same(a: torch.Tensor, b: torch.Tensor) -> bool:
    """By bits, so that NaN equals itself."""
    bits = (tensor.reshape(-1).view(torch.uint8) for tensor in (a, b))
    return (a.shape, a.dtype) == (b.shape, b.dtype) and torch.equal(*bits)
