"""The files that lie beside an equalized model: its scales, its ranges and the verdict."""

import json
import os
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save

from .._atomic import replacing
from .._channel_range import ChannelRange
from ._calibration import Ranges
from ._int8 import SCHEMES, Scheme

_SCALES_FORMAT = {"format": "pt", "content": "axfold.equalization_scales", "format_version": "2"}
_RANGES_FORMAT = {"format": "pt", "content": "axfold.activation_ranges", "format_version": "1"}
_VERDICT_FORMAT = {"content": "axfold.int8_verdict", "format_version": "1"}


@dataclass(frozen=True)
class Verdict:
    """The scheme to use. For each scheme, the layers to leave in float, and the result of that."""

    scheme: Scheme
    float_layers: dict[Scheme, list[str]]
    kl_divergence: dict[Scheme, float]
    weights_digest: str
    """Of the model that was judged, whose ranges lie beside this."""


def save_scales(
    path: str | os.PathLike[str], scales: dict[str, torch.Tensor], alphas: dict[str, float]
) -> None:
    with replacing(path) as file:
        file.write(save(scales, _SCALES_FORMAT | {"alphas": json.dumps(alphas)}))


def save_ranges(path: str | os.PathLike[str], ranges: Ranges) -> None:
    bounds = {
        name: torch.from_numpy(np.stack([r.min, r.max])).float() for name, r in ranges.items()
    }
    with replacing(path) as file:
        file.write(save(bounds, _RANGES_FORMAT))


def load_ranges(path: Path) -> Ranges:
    try:
        with safe_open(path, "np") as file:
            _check_format(file.metadata() or {}, _RANGES_FORMAT)
            bounds = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        if not all(np.isfinite(pair).all() for pair in bounds.values()):
            raise ValueError("a bound is not finite")
        return {name: ChannelRange().update(pair) for name, pair in bounds.items()}
    except (SafetensorError, TypeError, ValueError) as error:
        raise ValueError(f"export_int8: cannot read the ranges in {path}: {error}") from None


def save_verdict(path: Path, verdict: Verdict) -> None:
    with replacing(path) as file:
        file.write(json.dumps(_VERDICT_FORMAT | asdict(verdict), indent=2).encode() + b"\n")


def load_verdict(path: Path) -> Verdict:
    try:
        fields = json.loads(path.read_bytes())
        _check_format(fields, _VERDICT_FORMAT)
        float_layers = {scheme: fields["float_layers"][scheme] for scheme in SCHEMES}
        return Verdict(
            fields["scheme"], float_layers, fields["kl_divergence"], fields["weights_digest"]
        )
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise ValueError(f"export_int8: cannot read the verdict in {path}: {error!r}") from None


def _check_format(found: Mapping[str, object], expected: Mapping[str, str]) -> None:
    for key, value in expected.items():
        if found.get(key) != value:
            raise ValueError(f"its {key} is {found.get(key)}; expected {value}")
