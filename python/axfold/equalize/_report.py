"""The evidence: a table of quality, a table of ranges, and a plot."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray

from .._atomic import replacing
from ._quality import Quality

_PLOT = "ranges.png"
_BEFORE = {"label": "before", "color": "#d55e00"}
_AFTER = {"label": "after", "color": "#0072b2"}


@dataclass(frozen=True)
class NormChange:
    """The greatest magnitude in each channel of a norm's output, before and after."""

    name: str
    alpha: float
    before: NDArray[np.float32]
    after: NDArray[np.float32]


def _spread(peaks: NDArray[np.float32]) -> float:
    """The largest channel over the median one, among those that are not dead."""
    alive = peaks[peaks > 0]
    return float(alive.max() / np.median(alive)) if alive.size else 1.0


def summary(qualities: dict[str, Quality]) -> str:
    rows = [
        "| Model          | Perplexity | KL divergence | Top-1 agreement |",
        "|:---------------|-----------:|--------------:|----------------:|",
    ]
    rows += [
        f"| {name:14} | {q.perplexity:10.2f} | {q.kl_divergence:13.4g} | {q.top1_agreement:15.1%} |"
        for name, q in qualities.items()
    ]
    return "\n".join(rows)


def write_report(
    folder: Path, facts: dict[str, object], qualities: dict[str, Quality], norms: list[NormChange]
) -> None:
    # In an indented block and as literals, a user's names cannot become markup.
    listed = "\n".join(f"    {name}: {value!r}" for name, value in facts.items())
    ranges = "\n".join(
        f"| `{norm.name}` | {norm.alpha:g} | {_spread(norm.before):.1f} "
        f"| {_spread(norm.after):.1f} |"
        for norm in norms
    )
    text = f"""# Equalization report

{listed}

## Quality on the held-out text

{summary(qualities)}

KL divergence, in nats a token, and top-1 agreement are against the float model. W8A8 is simulated
in float32 in every linear layer of the blocks: symmetric, with weights by output channel, and
activations by tensor at their calibrated range. The embeddings and the head stay in float.

## Channel ranges on the calibration text

![Channel ranges before and after equalization]({_PLOT})

The spread is the largest channel's greatest magnitude over the median channel's.

| Norm | Alpha | Spread before | Spread after |
|:--|--:|--:|--:|
{ranges}
"""
    with replacing(folder / "report.md") as file:
        file.write(text.encode())
    with replacing(folder / _PLOT) as file:
        _plot(norms).savefig(file, format="png", dpi=100)


def _plot(norms: list[NormChange]) -> Figure:
    figure = Figure(figsize=(10, 3.6), layout="constrained")
    channels, spreads = figure.subplots(1, 2, width_ratios=(3, 2))

    widest = max(norms, key=lambda norm: _spread(norm.before))
    channels.plot(widest.before, linewidth=0.8, **_BEFORE)
    channels.plot(widest.after, linewidth=0.8, **_AFTER)
    channels.set(title=f"The widest spread: {widest.name}", xlabel="channel", ylabel="max |x|")

    spreads.plot([_spread(norm.before) for norm in norms], "o-", markersize=4, **_BEFORE)
    spreads.plot([_spread(norm.after) for norm in norms], "o-", markersize=4, **_AFTER)
    spreads.set(title="Every norm", xlabel="norm, in order", ylabel="largest / median channel")
    spreads.locator_params("x", integer=True)

    for axes in channels, spreads:
        axes.set_ylim(bottom=0)
        axes.spines[["top", "right"]].set_visible(False)
        axes.legend(frameon=False)
    return figure
