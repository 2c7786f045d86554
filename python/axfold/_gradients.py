"""Each function's gradient as more calls, for the automatic differentiation of PyTorch and JAX."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import Any, NoReturn, Protocol

from ._signature import BACKWARD, KEYS, Arrays, Options, as_tuple, listed_axes, resolved_axes
from ._specs import QUANTILES, ROWS, SCANS, Like
from ._types import Array

_PARTS = {name: tuple(row.parts) for name, row in ROWS.items()}
_READS_X = {name for name in ROWS if any(ROWS[part].gradient_reads_x for part in _PARTS[name])}
_READS_Y = {
    name: [(i, part) for i, part in enumerate(parts) if ROWS[part].gradient_reads_y]
    for name, parts in _PARTS.items()
}


class Library(Protocol):
    """The few things that gradients need, and that the libraries spell differently."""

    xp: Any

    def run(self, name: str, x: Array, options: Options, arrays: Arrays, /) -> Array: ...

    def cast(self, x: Array, dtype: Any, /) -> Array:
        """To the widest float if `dtype` is wider still."""

    def unread(self, shape: Sequence[int], like: Array, /) -> Array:
        """What `run` takes, in no memory, for an `x` of which only the shape counts."""

    def scattered(self, shape: Sequence[int], axis: int, indices: Array, values: Array, /) -> Array:
        """An array that has `values` at `indices` along `axis`, and zeros elsewhere."""


def refuse_second_derivative(reduction: str) -> NoReturn:
    raise NotImplementedError(
        f"{reduction}: a second derivative is asked for; axfold has only the first"
    )


@dataclass(slots=True)
class Gradient:
    """How to differentiate one call, which has succeeded.

    The library itself must hold the arrays between the two passes, so none is held here.
    """

    name: str
    x: Like
    options: Options
    of_x: bool
    of_weights: bool

    def reads(self, x: Array, arrays: Arrays, results: Array) -> tuple[Array, Arrays]:
        """The arrays that `compute` needs. Others may be freed, or changed in place."""
        name = self.name
        if name == "topk":
            return None, {"indices": results[1]}
        if name not in _PARTS:
            return None if name in ("cumsum", "transpose") else x, arrays
        kept = arrays
        if "weights" not in arrays:
            for i, part in _READS_Y[name]:
                kept = {**kept, part: as_tuple(results)[i]}
        return x if name in _READS_X or self.of_weights else None, kept

    def compute(self, library: Library, x: Array, kept: Arrays, dys: Sequence[Array]) -> Arrays:
        """By the key of each input that has one. A result that was not used has None in `dys`."""
        if self.name in _PARTS:
            return self._of_reduction(library, x, kept, dys)
        dy = dys[0]
        if dy is None:
            return {}
        if self.name == "equalization_scale":
            return _of_scale(library, x, kept["w"], self.options["alpha"], dy)
        return {"x": library.cast(self._of_one_input(library, x, kept, dy), self.x.dtype)}

    def _of_reduction(
        self, library: Library, x: Array, kept: Arrays, dys: Sequence[Array]
    ) -> Arrays:
        arrays = kept and {key: kept[key] for key in ("where", "weights", *KEYS) if key in kept}
        given, weights = self.options, kept.get("weights")
        dx = dweights = None
        for part, dy in zip(_PARTS[self.name], dys, strict=True):
            if dy is None:  # so it costs no pass, and spreads no NaN
                continue
            if weights is not None:  # with which `dtype` rounds only the result
                for dtype in self.x.dtype, weights.dtype:
                    dy = library.cast(dy, library.xp.promote_types(dy.dtype, dtype))
            options = {
                "reduction": part,
                "axis": given.get("axis"),
                "correction": given.get("correction"),
                "initial": given.get("initial"),
                "of_weights": self.of_weights,
            }
            source = library.unread(self.x.shape, dy) if x is None else library.cast(x, dy.dtype)
            results = {"y": kept[part], "dy": dy} if part in kept else {"dy": dy}
            share = library.run(BACKWARD, source, options, arrays | results)
            if self.of_weights:
                share, dweights = share[0], library.cast(share[1], kept["weights"].dtype)
            dx = share if dx is None else dx + share
        is_wanted = self.of_x and dx is not None
        return {"x": library.cast(dx, self.x.dtype) if is_wanted else None, "weights": dweights}

    def _of_one_input(self, library: Library, x: Array, kept: Arrays, dy: Array) -> Array:
        name, axis, rank = self.name, self.options.get("axis"), dy.ndim
        if name == "topk":
            return library.scattered(self.x.shape, self.options["axis"], kept["indices"], dy)
        if name == "transpose":
            axes = resolved_axes(name, listed_axes(name, axis, rank), rank)
            inverse = sorted(range(rank), key=lambda i: axes[i])
            dtype = None if dy.dtype == self.x.dtype else self.x.dtype
            return library.run(name, dy, {"axis": inverse, "dtype": dtype}, {})
        options = {"reduction": name, "axis": [0] if name in SCANS and rank == 1 else axis}
        if name in QUANTILES:
            options |= {key: self.options[key] for key in ("q", "method") if key in self.options}
            return library.run(BACKWARD, x, options, {**kept, "dy": dy})
        source = dy if x is None else library.cast(x, dy.dtype).reshape(dy.shape)
        return library.run(BACKWARD, source, options, {**kept, "dy": dy}).reshape(self.x.shape)


def _of_scale(library: Library, x: Array, weights: Array, alpha: float, dy: Array) -> Arrays:
    """S = b^(1 - alpha) / a^alpha may have left the range, so its slopes come from a and b."""
    xp, cast = library.xp, library.cast
    sources = cast(x, dy.dtype), xp.concatenate([cast(w, dy.dtype) for w in weights])
    over_rows = [{"axis": list(range(source.ndim - 1))} for source in sources]
    peaks = [library.run("abs_max", sources[i], over_rows[i], {}) for i in (0, 1)]
    a, b = (cast(peak, xp.float64) for peak in peaks)
    slopes = -alpha * b ** (1 - alpha) / a**alpha / a, (1 - alpha) / a**alpha / b**alpha

    def through_peak(i: int) -> Array:
        d_peak = cast(xp.where((a == 0) | (b == 0), 0, slopes[i] * cast(dy, a.dtype)), dy.dtype)
        options = {"reduction": "abs_max", **over_rows[i]}
        return library.run(BACKWARD, sources[i], options, {"y": peaks[i], "dy": d_peak})

    dw, rows = through_peak(1), pairwise(accumulate((w.shape[0] for w in weights), initial=0))
    return {
        "x": cast(through_peak(0), x.dtype),
        "w": tuple(cast(dw[i:j], w.dtype) for w, (i, j) in zip(weights, rows, strict=True)),
    }
