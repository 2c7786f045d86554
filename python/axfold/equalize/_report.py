"""The report: tables of quality, of layers and of ranges, and the verdict in words."""

import math
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from .._atomic import replacing
from .._equalized_folder import PLOT, REPORT
from ._evaluation import GOAL, MOST_IN_FLOAT, Evaluation, best_scheme, ranked
from ._int8 import SCHEMES, Scheme
from ._plot import RangeChange, plot, spread
from ._quality import Quality, mean_of, ratio_of

_RANKED_LAYERS = 10
_FEW_TOKENS = 1000  # under a few windows, the intervals miss how passages differ
_NAMED_LAYERS = 8  # in the summary; the report names all
# By the side of its mark on which an estimate lies.
_OUTCOMES = {
    -1: "helped by more than the noise",
    0: "had no effect that stands out from the noise",
    1: "hurt by more than the noise",
}
_STANDINGS = {-1: "within", 0: "at about", 1: "above"}


def summary(evaluation: Evaluation) -> str:
    """For the terminal."""
    points = _verdict_points(evaluation, _NAMED_LAYERS)
    wrapped = (
        textwrap.fill(f"- {p}", 100, subsequent_indent="  ", break_on_hyphens=False) for p in points
    )
    return f"{_quality_table(evaluation)}\n\n" + "\n".join(wrapped) + "\n"


def write_report(
    folder: Path, facts: dict[str, object], evaluation: Evaluation, changes: list[RangeChange]
) -> None:
    # In an indented block and as literals, a user's names cannot become markup.
    listed = "\n".join(f"    {name}: {value!r}" for name, value in facts.items())
    rankings = "\n\n".join(f"### {s}\n\n{_ranking_table(evaluation, s)}" for s in SCHEMES)
    verdict = "\n".join(f"- {point}" for point in _verdict_points(evaluation, None))
    text = f"""# Equalization report

{listed}

## Quality on the held-out text

{_quality_table(evaluation)}

KL divergence, in nats a token, and top-1 agreement are against the float model. W8A8 is simulated
in float32 in the linear layers of the blocks; the embeddings and the head stay in float. Weights
are symmetric, by output channel. Static activations have one range for each layer, from
calibration; per-token ones are symmetric, with each token's own range.

## What equalizing changed

{_change_table(evaluation)}

Every layer is in int8 here. Each ± is a 95% interval over the held-out text, and more `--tokens`
narrow it. KL divergence is the surer guide, since rounding can lower perplexity by luck.

## Layers by their share of the error

These are estimates for the equalized model, from gradients on the calibration text. A scheme leaves
in float the fewest layers that should bring its KL divergence to {GOAL}, and at most
{MOST_IN_FLOAT:.0%} of them.

{rankings}

## Channel ranges on the calibration text

![Channel ranges before and after equalization]({PLOT.name})

The spread is the largest channel's greatest magnitude over the median channel's.

{_range_table(changes)}

## Verdict

{verdict}
"""
    with replacing(folder / REPORT) as file:
        file.write(text.encode())
    with replacing(folder / PLOT) as file:
        plot(changes).savefig(file, format="png", dpi=100)


def _table(heads: Sequence[str], rows: Iterable[Sequence[str]], labels: int = 1) -> str:
    """Markdown that lines up as plain text too. Columns after the first `labels` are numbers."""
    lines = [heads, *rows]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    rule = [":".ljust(w, "-") if i < labels else ":".rjust(w, "-") for i, w in enumerate(widths)]
    lines.insert(1, rule)

    def padded(cells: Sequence[str]) -> Iterable[str]:
        return (
            c.ljust(widths[i]) if i < labels else c.rjust(widths[i]) for i, c in enumerate(cells)
        )

    return "\n".join(f"| {' | '.join(padded(cells))} |" for cells in lines)


def _quality_table(evaluation: Evaluation) -> str:
    def figures(q: Quality) -> tuple[str, ...]:
        return f"{q.perplexity:.2f}", f"{q.kl_divergence:#.3g}", f"{q.top1_agreement:.1%}"

    rows: list[Sequence[str]] = [("float", "", f"{evaluation.in_float.perplexity:.2f}", "", "")]
    for (scheme, variant), quality in evaluation.qualities.items():
        left = len(evaluation.verdict.float_layers[scheme])
        model = f"equalized, {left} in float" if variant == "advised" else variant
        rows.append((scheme, model, *figures(quality)))
    return _table(
        ("Activations", "Model", "Perplexity", "KL divergence", "Top-1 agreement"), rows, 2
    )


def _effects(evaluation: Evaluation, scheme: Scheme) -> tuple[str, str, str]:
    """Of equalizing: on KL divergence, on perplexity, and in words."""
    plain = evaluation.qualities[scheme, "plain"]
    equalized = evaluation.qualities[scheme, "equalized"]
    divergence = ratio_of(equalized.divergences, plain.divergences)
    loss = mean_of(equalized.losses - plain.losses)
    perplexity = math.exp(loss.value)
    return (
        f"{divergence.value - 1:+.0%} ± {divergence.noise:.0%}",
        f"{perplexity - 1:+.1%} ± {perplexity * loss.noise:.1%}",
        _OUTCOMES[divergence.side_of(1)],
    )


def _change_table(evaluation: Evaluation) -> str:
    rows = [(scheme, *_effects(evaluation, scheme)) for scheme in SCHEMES]
    return _table(("Activations", "KL divergence", "Perplexity", "Equalizing"), rows)


def _ranking_table(evaluation: Evaluation, scheme: Scheme) -> str:
    costs, left = evaluation.costs[scheme], evaluation.verdict.float_layers[scheme]
    total, names = sum(costs.values()) or 1, ranked(costs)
    shown = max(_RANKED_LAYERS, len(left))
    rows = [
        (f"`{name}`", "float" if name in left else "int8", f"{costs[name] / total:.1%}")
        for name in names[:shown]
    ]
    if rest := names[shown:]:
        rows.append(
            (f"The other {len(rest)}", "int8", f"{sum(costs[n] for n in rest) / total:.1%}")
        )
    return _table(("Layer", "Leave in", "Share"), rows, 2)


def _range_table(changes: list[RangeChange]) -> str:
    rows = [
        (f"`{c.layer}`", f"{c.alpha:g}", f"{spread(c.before):.1f}", f"{spread(c.after):.1f}")
        for c in changes
    ]
    return _table(("Input of", "Alpha", "Spread before", "Spread after"), rows)


def _verdict_points(evaluation: Evaluation, most_names: int | None) -> Iterator[str]:
    verdict = evaluation.verdict
    scheme, left = verdict.scheme, verdict.float_layers[verdict.scheme]
    divergences = evaluation.qualities[scheme, "advised" if left else "equalized"].divergences
    divergence = mean_of(divergences)
    yield (
        f"Use {scheme} activations: KL divergence {divergence.value:#.3g} ± "
        f"{divergence.noise:#.2g}, {_STANDINGS[divergence.side_of(GOAL)]} the goal of {GOAL}."
    )

    names = [f"`{name}`" for name in left[:most_names]]
    if unnamed := len(left) - len(names):
        names.append(f"and {unnamed} more that the report names")
    layers = f"{len(left)} of {len(evaluation.costs[scheme])} layers"
    yield f"Leave {layers} in float: {', '.join(names)}." if left else "Leave no layer in float."
    if divergence.side_of(GOAL) > 0:
        yield "To come closer, leave more of the report's ranked layers in float."

    on_divergence, on_perplexity, outcome = _effects(evaluation, scheme)
    yield (
        f"Equalizing {outcome}: with every layer in int8, KL divergence changed by "
        f"{on_divergence}, and perplexity by {on_perplexity}."
    )
    if outcome == _OUTCOMES[1]:
        yield "Try another `--alpha`."
    if mean_of(evaluation.qualities[scheme, "plain"].divergences).side_of(GOAL) < 0:
        yield "The plain model is within the goal too."

    if scheme == "per-token":
        others = dict(verdict.kl_divergence)
        del others[scheme]
        static = best_scheme(verdict.float_layers, others)
        yield (
            f"If your runtime needs static ranges, use {static}, with "
            f"{len(verdict.float_layers[static])} of the layers in float: KL divergence "
            f"{verdict.kl_divergence[static]:#.3g}."
        )
    if len(divergences) < _FEW_TOKENS:
        yield (
            f"Only {len(divergences)} tokens were scored, so other text may fall outside these "
            "intervals. Give more text, or more `--tokens`."
        )
    yield "`axfold.equalize.export_int8` makes the int8 model that this advises."
