"""Draws each case's share of the ceiling: chart.py TABLE PICTURE, from what speed.py printed."""

import sys
from pathlib import Path

from matplotlib.figure import Figure


def shares(table: str) -> list[tuple[float, float, str]]:
    """axfold's, the fastest peer's and the case's name, for the cases that of_limit counts."""
    header, *rows = (line.split() for line in table.splitlines())
    found = []
    for name, *cells in (row for row in rows if len(row) == len(header)):
        pairs = zip(header[1:], cells, strict=True)
        times = {contender: float(cell) for contender, cell in pairs if cell[0].isdigit()}
        limit = times.pop("limit", 0)
        if limit > 10:
            found.append((limit / times.pop("axfold"), limit / min(times.values()), name))
    return sorted(found, reverse=True)


def main() -> None:
    table, picture = sys.argv[1:]
    own, peer, names = zip(*shares(Path(table).read_text(encoding="utf-8")), strict=True)
    figure = Figure(figsize=(10, 4.2), layout="constrained")
    plot = figure.subplots()
    plot.bar(names, own, color="#2b6cb0", label="axfold")
    plot.plot(names, peer, "D", color="#ed8936", markersize=5, label="fastest peer of the case")
    plot.axhline(1, color="gray", linewidth=0.8)
    plot.set(ylabel="share of the memory ceiling", xlim=(-1, len(names)))
    plot.tick_params(axis="x", labelrotation=90, labelsize=8)
    plot.spines[["top", "right"]].set_visible(False)
    plot.legend(frameon=False, ncols=2)
    figure.savefig(picture, dpi=110)


if __name__ == "__main__":
    main()
