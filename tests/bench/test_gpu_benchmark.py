"""bench/gpu.py, over contenders that have no GPU and do as each case tells them."""

import csv
import sys
from pathlib import Path

import numpy as np
import pytest

TABLES = [Path(__file__).parents[2] / "bench" / name for name in ("cases.csv", "gpu_cases.csv")]

CONTENDER = """
import os, sys, time
from gpu_workers import serve

name, table = sys.argv[1:]
order, is_spoilt = None, False

def check_health():
    assert not is_spoilt and name != "broken"

def answer(request):
    global order, is_spoilt
    check_health()
    if "prepare" in request:
        order = request["prepare"].get(name + " does", "-")
        return "-" if order == "-" else {"bytes": 3_000_000}
    print("what a library prints is no answer")
    is_spoilt = order == "spoil"
    if order in ("raise", "spoil"):
        raise RuntimeError(order)
    if order == "crash":
        os._exit(1)
    if order == "hang":
        time.sleep(100)
    microseconds = len(open(table).readlines()) if order == "count lines" else order
    return {"seconds": microseconds * 1e-6, "queueing": 0}

serve(answer, check_health)
"""


def case(name, family="reductions", **orders):
    described = {"name": name, "family": family, "shape": [1], "axes": [0]}
    return described | {f"{contender} does": order for contender, order in orders.items()}


@pytest.fixture
def run(import_bench, tmp_path):
    """Gives whether it passed, and the rows after the copy's."""
    gpu, table = import_bench("gpu"), tmp_path / "bench.csv"

    def run(*cases, jax="jax", seconds=60):
        names = {"axfold": "axfold", "torch": "torch", "cupy": "cupy", "jax": jax}
        workers = {
            role: gpu.Worker([sys.executable, "-c", CONTENDER, name, str(table)], 60, seconds)
            for role, name in names.items()
        }
        has_passed = gpu.run(case("copy", "copy", torch=1, cupy=2), list(cases), workers, table)
        return has_passed, list(csv.DictReader(table.read_text().splitlines()))[1:]

    return run


def test_the_summary(run, capsys):
    has_passed, _ = run(
        case("quick", axfold=1, torch=8, cupy=4),
        case("slow", axfold=4, torch=2, jax=1),
        case("turned", "transposes", axfold=2, cupy=16),
        case("little", "small", axfold=10, torch=20),
    )
    said = capsys.readouterr().out
    assert has_passed and "copy: 3000 GB/s" in said
    assert "reductions: 50% of the copy's bandwidth (2 cases; worst 25%, slow)" in said
    assert "transposes: 50% of" in said and "gradients: not measured" in said
    assert "all cases: 2.00 times as fast" in said and "(4 cases; worst 0.25, slow)" in said


@pytest.mark.parametrize(
    ("order", "word"),
    [("raise", "failed"), ("spoil", "failed"), ("crash", "crashed"), ("hang", "hung")],
)
def test_a_fault_costs_one_figure(run, capsys, order, word):
    cases = case("bad", axfold=order, torch=5), case("next", axfold=3, torch=5)
    has_passed, rows = run(*cases, seconds=2 if order == "hang" else 60)
    assert [(row["axfold"], row["torch"]) for row in rows] == [(word, "5.00"), ("3.00", "5.00")]
    assert not has_passed and f"axfold {word}: bad" in capsys.readouterr().out


def test_a_peer_that_cannot_start_is_reported(run):
    has_passed, (row,) = run(case("one", axfold=1, torch=2), jax="broken")
    assert not has_passed and (row["jax"], row["vs_fastest"]) == ("unavailable", "2")


def test_each_row_is_in_the_file_before_the_next_case(run):
    _, rows = run(*(case(name, axfold="count lines") for name in "abc"))
    assert [row["axfold"] for row in rows] == ["2.00", "3.00", "4.00"]


def test_the_first_cases_have_every_family_and_the_weak_spots_keep_their_shapes(import_bench):
    cases = import_bench("gpu").read_cases(TABLES, 256 << 20)
    families = {"reductions", "transposes", "gradients", "small"}
    assert {case["family"] for case in cases[:6]} == families
    shapes = {case["name"]: case["shape"] for case in cases}
    assert len(shapes) == len(cases)
    assert shapes["both_sides_odd"] == [8191, 8193] and shapes["small_few_rows"] == [8, 8192]
    assert shapes["matrix"] == [16384, 4096]


@pytest.mark.parametrize("dtype", ["bfloat16", "float32"])
def test_a_result_must_agree_with_the_cpus(import_bench, dtype):
    agree = import_bench("gpu_contender").agree
    wanted = np.array([1, 2], dtype)
    rounded = np.nextafter(wanted, np.array(3, dtype))
    assert agree(rounded, wanted, "sum") and not agree(rounded, wanted, "transpose")
    for wrong in [1, 2.25], [1, np.nan], [[1, 2]]:
        assert not agree(np.array(wrong, dtype), wanted, "sum")
