"""The report's picture: how far channels stand out, before and after."""

from dataclasses import dataclass

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray

_BEFORE = {"label": "before", "color": "#d55e00"}
_AFTER = {"label": "after", "color": "#0072b2"}


@dataclass(frozen=True)
class RangeChange:
    """The greatest magnitude in each channel of a layer's input, before and after."""

    layer: str
    alpha: float
    before: NDArray[np.float32]
    after: NDArray[np.float32]


def spread(peaks: NDArray[np.float32]) -> float:
    """The largest channel over the median one, among those that are not dead."""
    alive = peaks[peaks > 0]
    return float(alive.max() / np.median(alive)) if alive.size else 1.0


def plot(changes: list[RangeChange]) -> Figure:
    figure = Figure(figsize=(10, 3.6), layout="constrained")
    channels, spreads = figure.subplots(1, 2, width_ratios=(3, 2))

    widest = max(changes, key=lambda change: spread(change.before))
    channels.plot(widest.before, linewidth=0.8, **_BEFORE)
    channels.plot(widest.after, linewidth=0.8, **_AFTER)
    channels.set(title=f"The widest spread: {widest.layer}", xlabel="channel", ylabel="max |x|")

    spreads.plot([spread(change.before) for change in changes], "o", markersize=3, **_BEFORE)
    spreads.plot([spread(change.after) for change in changes], "o", markersize=3, **_AFTER)
    spreads.set(
        title="Every scaled input", xlabel="input, in order", ylabel="largest / median channel"
    )
    spreads.locator_params("x", integer=True)

    for axes in channels, spreads:
        axes.set_yscale("log", nonpositive="mask")
        axes.spines[["top", "right"]].set_visible(False)
        axes.legend(frameon=False)
    return figure
