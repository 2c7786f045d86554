"""`export_int8`: from a model's folder to an int8 model that ONNX Runtime runs."""

import os
from collections.abc import Iterable
from pathlib import Path

from transformers import AutoConfig, PreTrainedModel

from .._equalized_folder import RANGES, VERDICT
from .._folders import can_be_swapped, replacing_folder
from ._families import family_of
from ._formats import Verdict, load_ranges, load_verdict
from ._int8 import BY_ROW, SCHEMES, Grid, Scheme, grid_of
from ._layers import linear_layers, weights_digest
from ._loading import load_model
from ._model_folder import copy_companions, find_checkpoint

_MODEL = "model.onnx"


def export_int8(
    folder: str | os.PathLike[str],
    output: str | os.PathLike[str],
    *,
    scheme: Scheme | None = None,
    float_layers: Iterable[str] | None = None,
) -> Path:
    """Writes the model in `folder` as W8A8 ONNX, in the new folder `output`. Returns its file.

    Every linear layer of the blocks is quantized, but for `float_layers`. By default they and the
    `scheme` are those of the folder's verdict; without one, it is per-token with none in float.
    The tokenizer and config are copied too.
    """
    try:
        from ._onnx_graph import save_onnx
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            f"export_int8 needs {error.name}; install axfold with its extra, axfold[int8]"
        ) from None
    folder = Path(folder)
    if not (folder / "config.json").is_file():
        raise ValueError(f"export_int8: {folder} has no config.json; expected a model's folder")
    verdict = load_verdict(folder / VERDICT) if (folder / VERDICT).exists() else None
    scheme, left = _choices(verdict, scheme, float_layers)
    config = AutoConfig.from_pretrained(folder, trust_remote_code=False)
    family_of(config)  # before any weights
    with replacing_folder(Path(output), _check_new) as draft:
        checkpoint = find_checkpoint(str(folder), config)
        model = load_model(str(folder), checkpoint).float()
        if verdict and verdict.weights_digest != weights_digest(model):
            raise ValueError(
                f"export_int8: the weights in {folder} have changed since {VERDICT} was written; "
                "expected those that it judged. Equalize again, or delete that file's folder"
            )
        copy_companions(checkpoint, draft)
        save_onnx(model, _grids(model, folder / RANGES, scheme, left), draft / _MODEL)
    return Path(output, _MODEL)


def _check_new(target: Path) -> None:
    if target.exists() and (not can_be_swapped(target) or any(target.iterdir())):
        raise ValueError(f"export_int8: {target} exists; expected a new folder, or an empty one")


def _choices(
    verdict: Verdict | None, scheme: Scheme | None, float_layers: Iterable[str] | None
) -> tuple[Scheme, set[str]]:
    if scheme is None:
        scheme = verdict.scheme if verdict else "per-token"
    if scheme not in SCHEMES:
        raise ValueError(f"export_int8: scheme is {scheme!r}; expected one of {', '.join(SCHEMES)}")
    if isinstance(float_layers, str):
        raise TypeError(f"export_int8: float_layers is {float_layers!r}; expected a list of names")
    if float_layers is None:
        float_layers = verdict.float_layers[scheme] if verdict else ()
    return scheme, set(float_layers)


def _grids(
    model: PreTrainedModel, ranges_file: Path, scheme: Scheme, left: set[str]
) -> dict[str, Grid]:
    layers = linear_layers(model)
    if strays := left - layers.keys():
        raise ValueError(
            f"export_int8: float_layers has {strays.pop()!r}; expected linear layers of the "
            f"blocks, such as {next(iter(layers))!r}"
        )
    names = [name for name in layers if name not in left]
    if scheme == "per-token":
        return dict.fromkeys(names, BY_ROW)
    ranges = load_ranges(ranges_file) if ranges_file.exists() else {}
    if missing := [name for name in names if name not in ranges]:
        raise ValueError(
            f"export_int8: {scheme} needs the range of {missing[0]}; expected it in {ranges_file}, "
            "which `axfold equalize` writes"
        )
    return {name: grid_of(scheme, ranges[name]) for name in names}
