"""The GPU benchmark's table of results, and its summary: `python gpu_summary.py bench.csv`."""

import csv
import sys
from collections.abc import Iterator
from pathlib import Path
from statistics import geometric_mean
from typing import TypeAlias

Row: TypeAlias = dict[str, str]

PEERS = ("torch", "cupy", "jax")
NOT_OFFERED = "-"
# Times are in microseconds, or else a word that says why there is none. `queueing` is the host's
# part of axfold's: where it is nearly all, the GPU waited for Python.
COLUMNS = (
    *("name", "family", "op", "dtype", "shape", "axes", "through", "bytes"),
    *("axfold", "queueing", *PEERS, "of_copy", "vs_fastest"),
)
LARGE_FAMILIES = ("reductions", "transposes", "gradients")


def _is_time(cell: str) -> bool:
    return cell[:1].isdigit()


def _fastest_peer(row: Row) -> float | None:
    return min((float(row[peer]) for peer in PEERS if _is_time(row[peer])), default=None)


def copy_rate(row: Row) -> float | None:
    """Bytes read and written in a microsecond, from the row of the copy."""
    fastest = _fastest_peer(row)
    return int(row["bytes"]) / fastest if fastest else None


def with_ratios(row: Row, rate: float | None) -> Row:
    ratios = {"of_copy": "", "vs_fastest": ""}
    if _is_time(row["axfold"]):
        own = float(row["axfold"])
        if rate and row["family"] in LARGE_FAMILIES:  # the others' data stays in the cache
            ratios["of_copy"] = f"{int(row['bytes']) / own / rate:.4g}"
        if fastest := _fastest_peer(row):
            ratios["vs_fastest"] = f"{fastest / own:.4g}"
    return row | ratios


def faults(rows: list[Row]) -> Iterator[str]:
    """A peer's count too, since its absence flatters axfold."""
    for contender in "axfold", *PEERS:
        for word in sorted({row[contender] for row in rows} - {NOT_OFFERED}):
            if not _is_time(word):
                names = [row["name"] for row in rows if row[contender] == word]
                more = f" and {len(names) - 8} more" if len(names) > 8 else ""
                yield f"{contender} {word}: {', '.join(names[:8])}{more}"


def _spread(rows: list[Row], column: str, style: str, unit: str) -> str:
    ratios = {row["name"]: float(row[column]) for row in rows if row[column]}
    if not ratios:
        return "not measured"
    worst = min(ratios, key=ratios.__getitem__)
    mean = geometric_mean(ratios.values())
    return f"{mean:{style}} {unit} ({len(ratios)} cases; worst {ratios[worst]:{style}}, {worst})"


def summarize(table: Path) -> list[str]:
    """Its means are geometric. A last line that was cut short is left out."""
    lines = table.read_text(encoding="utf-8").split("\n")[:-1]
    rows = list(csv.DictReader(lines))
    rate = next((copy_rate(row) for row in rows if row["family"] == "copy"), None)
    summary = [f"copy: {rate / 1e3:.0f} GB/s, read and written" if rate else "copy: not measured"]
    for family in LARGE_FAMILIES:
        own = [row for row in rows if row["family"] == family]
        summary.append(f"{family}: " + _spread(own, "of_copy", ".0%", "of the copy's bandwidth"))
    for label, families in (
        ("all cases", (*LARGE_FAMILIES, "small")),
        ("large inputs", LARGE_FAMILIES),
        ("small inputs", ("small",)),
    ):
        own = [row for row in rows if row["family"] in families]
        unit = "times as fast as the fastest of PyTorch, CuPy and JAX"
        summary.append(f"{label}: " + _spread(own, "vs_fastest", ".2f", unit))
    return [*summary, *faults(rows)]


if __name__ == "__main__":
    print(*summarize(Path(sys.argv[1])), sep="\n")
