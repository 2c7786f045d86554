"""Times axfold beside PyTorch, CuPy and JAX on a GPU, on tables of cases.

The first axis of each shape is scaled until the input has about the size asked for, unless its
`size` is `small`. axfold is called with the arrays of the library in `through`, by default CuPy's,
and its result must agree with the CPU's. An `op` such as `sum_gradient` is the backward pass alone.

Each contender has a process of its own. They prepare a case at once, and are timed in turn, by the
clock, over batches of queued calls. The tables and families are interleaved, so a run that is cut
short has some of each. In place of a time, "-" is a call that the library does not offer. Any other
word is a fault, and makes the exit status 1. The summary's means are geometric.
"""

import argparse
import csv
import math
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypeAlias

from gpu_summary import COLUMNS, NOT_OFFERED, PEERS, Row, copy_rate, faults, summarize, with_ratios
from gpu_workers import HUNG, Answer, Worker

Case: TypeAlias = dict[str, Any]

START_SECONDS = 90  # a first import of PyTorch from a cold disk
MOST_HANGS = 3  # after which a peer is given up
ITEM_BYTES = {
    "uint8": 1, "bfloat16": 2, "float16": 2, "float32": 4, "int32": 4, "float64": 8, "int64": 8,
}  # fmt: skip


def family_of(row: Row) -> str:
    if row.get("size") == "small":
        return "small"
    if row["op"].endswith("_gradient"):
        return "gradients"
    return "transposes" if row["op"].startswith("transpose") else "reductions"


def scaled(row: Row, size: int) -> Case:
    shape = [int(n) for n in row["shape"].split("x")]
    if row.get("size") != "small":
        factor = size / (math.prod(shape) * ITEM_BYTES[row["dtype"]])
        # A whole multiple keeps the extent as aligned as the table has it.
        shape[0] = max(1, round(shape[0] * (round(factor) if factor > 0.75 else factor)))
    return row | {
        "family": family_of(row),
        "shape": shape,
        "axes": [int(axis) for axis in row["axes"].split()],
        "through": row.get("through") or "cupy",
    }


def copy_case(size: int) -> Case:
    row = {"name": "copy", "op": "transpose", "dtype": "float32", "shape": "1", "axes": "0"}
    return scaled(row | {"view": ""}, 2 * size) | {"family": "copy"}


def read_cases(tables: list[Path], size: int) -> list[Case]:
    groups: dict[tuple[Path, str], list[Case]] = {}
    for table in tables:
        for row in csv.DictReader(table.read_text(encoding="utf-8-sig").splitlines()):
            groups.setdefault((table, family_of(row)), []).append(scaled(row, size))
    spaced = [(i / len(group), case) for group in groups.values() for i, case in enumerate(group)]
    return [case for _, case in sorted(spaced, key=lambda pair: pair[0])]


def measure(case: Case, workers: dict[str, Worker]) -> dict[str, Answer]:
    for worker in workers.values():
        worker.send({"prepare": case})
    answers = {name: worker.receive() for name, worker in workers.items()}
    for name, worker in workers.items():
        if isinstance(prepared := answers[name], dict):
            worker.send({"time": case["name"]})
            timed = worker.receive()
            answers[name] = prepared | timed if isinstance(timed, dict) else timed
    return answers


def row_of(case: Case, answers: dict[str, Answer]) -> Row:
    row = dict.fromkeys(COLUMNS, "") | {key: case[key] for key in COLUMNS if key in case}
    row |= {"shape": "x".join(map(str, case["shape"])), "axes": " ".join(map(str, case["axes"]))}
    for name in *PEERS, "axfold":  # last, so that the bytes are those that axfold moves
        answer = answers.get(name, NOT_OFFERED)
        if isinstance(answer, str):
            row[name] = answer
            continue
        row |= {name: f"{answer['seconds'] * 1e6:.2f}", "bytes": str(answer["bytes"])}
        if name == "axfold":
            row["queueing"] = f"{answer['queueing'] * 1e6:.2f}"
    return row


def measured_rows(copy: Case, cases: list[Case], workers: dict[str, Worker]) -> Iterator[Row]:
    hangs = dict.fromkeys(PEERS, 0)
    rate = None
    for case in copy, *cases:
        row = row_of(case, measure(case, workers))
        if case is copy:
            rate = copy_rate(row)
        yield with_ratios(row, rate)
        for peer in PEERS:
            hangs[peer] += row[peer] == HUNG
            workers[peer].is_available &= hangs[peer] < MOST_HANGS


def print_row(row: Row) -> None:
    figures = "".join(f"{row[key]:>12}" for key in COLUMNS[COLUMNS.index("axfold") :])
    print(f"{row['name']:26}{figures}", flush=True)


def run(copy: Case, cases: list[Case], workers: dict[str, Worker], output: Path) -> bool:
    """Whether every contender has every case that it offers."""
    rows: list[Row] = []
    print_row({key: key for key in COLUMNS} | {"name": "microseconds"})
    with output.open("w", encoding="utf-8", buffering=1) as file:
        table = csv.DictWriter(file, COLUMNS, lineterminator="\n")
        table.writeheader()
        try:
            for row in measured_rows(copy, cases, workers):
                table.writerow(row)
                print_row(row)
                rows.append(row)
        except KeyboardInterrupt:
            print(f"stopped with {len(cases) + 1 - len(rows)} of {len(cases) + 1} cases left")
        finally:
            print(*summarize(output), sep="\n", flush=True)
            for worker in workers.values():
                worker.end()
    return len(rows) > len(cases) and not any(faults(rows))


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("tables", metavar="table", type=Path, nargs="+")
    parser.add_argument("--output", type=Path, default=Path("build/gpu/bench.csv"))
    parser.add_argument("--megabytes", type=int, default=256)
    parser.add_argument("--only", help="the names of some cases, with commas between")
    parser.add_argument("--case-seconds", type=float, default=20, help="to prepare, and to time")
    parser.add_argument("--rehearse", action="store_true", help="on the CPU, with NumPy for CuPy")
    options = parser.parse_args()

    size = options.megabytes << 20
    cases = read_cases(options.tables, size)
    if options.only:
        names = options.only.split(",")
        if unknown := set(names) - {case["name"] for case in cases}:
            parser.error(f"--only has {', '.join(sorted(unknown))}; expected names in the tables")
        cases = [case for case in cases if case["name"] in names]
    script = [sys.executable, "-B", str(Path(__file__).with_name("gpu_contender.py"))]
    place = "cpu" if options.rehearse else "cuda"
    workers = {
        name: Worker([*script, name, place], START_SECONDS, options.case_seconds)
        for name in ("axfold", *PEERS)
    }
    options.output.parent.mkdir(parents=True, exist_ok=True)
    return 0 if run(copy_case(size), cases, workers, options.output) else 1


if __name__ == "__main__":
    sys.exit(main())
