"""bench/gpu.sh in a copy of bench/, where each program that it starts is a stand-in."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
STAGES = ["build", "bench", "acceptance", "test", "sanitize"]

# It says how it was called, and then does what ON_<NAME> holds.
STAND_IN = """\
import os, pathlib, signal, subprocess, sys, time
results = pathlib.Path(os.environ["RESULTS"])
print("ran {name}", *sys.argv[1:])
exec(os.environ.get("ON_{name}", ""))
"""


@pytest.fixture
def script(tmp_path):
    """Gives the finished process. The results are in tmp_path / "results"."""
    shutil.copytree(ROOT / "bench", tmp_path / "bench")
    for name, path in {
        "CMAKE": "bin/cmake",
        "SANITIZER": "bin/compute-sanitizer",
        "BENCH": "bench/gpu.py",
        "INFO": "python/axfold/cli.py",
        "PYTEST": "pytest.py",
    }.items():
        file = tmp_path / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(f"#!{sys.executable}\n{STAND_IN.format(name=name)}")
        file.chmod(0o755)
    (tmp_path / "python/axfold/__init__.py").touch()
    (tmp_path / "python/caffe2").mkdir()

    def run(*stages, **variables):
        given = {
            "PATH": f"{tmp_path / 'bin'}:{os.environ['PATH']}",
            "PYTHON": sys.executable,
            "RESULTS": str(tmp_path / "results"),
            "ACCEPTANCE": "theirs",
        }
        command = [tmp_path / "bench/gpu.sh", *stages]
        return subprocess.run(
            command, env=given | variables, capture_output=True, text=True, timeout=120
        )

    return run


@pytest.fixture
def read(tmp_path):
    return lambda name: (tmp_path / "results" / name).read_text()


def outcomes(summary):
    return dict(re.findall(r"^== (\w+) (.*?)(?: in \d+ s)?$", summary, re.MULTILINE))


def test_the_benchmark_follows_the_build_and_few_files_are_written(script, read, tmp_path):
    done = script()
    assert done.returncode == 0, done.stdout + done.stderr
    ran = re.findall(r"^ran (\w+)", done.stdout, re.MULTILINE)
    assert ran == ["CMAKE"] * 2 + ["INFO", "BENCH"] + ["PYTEST"] * 4 + ["SANITIZER"] * 3
    assert list(outcomes(read("summary.txt")).items()) == [(stage, "passed") for stage in STAGES]
    assert done.stdout.endswith(read("summary.txt"))
    assert set(os.listdir(tmp_path / "results")) == {"summary.txt", *(f"{s}.log" for s in STAGES)}


def test_it_goes_on_after_a_crash_and_a_failure(script, read):
    done = script(ON_BENCH="os.abort()", ON_PYTEST="sys.exit('torch' in sys.argv)")
    assert done.returncode == 1
    assert outcomes(read("summary.txt")) == dict.fromkeys(STAGES, "passed") | {
        "bench": "CRASHED (Aborted)",
        "test": "FAILED at torch",
    }


def test_a_hang_is_ended_with_its_children(script, read):
    hang = """
signal.signal(signal.SIGINT, signal.SIG_IGN)
print("child", subprocess.Popen(["sleep", "100"]).pid)
time.sleep(100)"""
    script("bench", "test", ON_BENCH=hang, TIME_LIMIT="3")
    assert outcomes(read("summary.txt"))["bench"] == "OUT OF TIME"
    assert read("test.log").count("$ ") == 3
    for child in re.findall(r"child (\d+)", read("bench.log")):
        status = Path(f"/proc/{child}/status")
        assert not status.exists() or "zombie" in status.read_text()


def test_a_failed_build_ends_the_run(script, read):
    assert script(ON_CMAKE="sys.exit(1)").returncode == 1
    assert list(outcomes(read("summary.txt")).values()) == ["FAILED at configure"] + ["not run"] * 4
    assert read("build.log").count("ran CMAKE") == 1


def test_what_came_before_survives_the_death_of_the_script(script, read):
    done = script(ON_PYTEST="print('last words'); os.kill(os.getppid(), signal.SIGKILL)")
    assert done.returncode == -9
    assert "last words" in read("acceptance.log") and "ran BENCH" in read("bench.log")
    states = ["passed", "passed", "did not finish", "not run", "not run"]
    assert list(outcomes(read("summary.txt")).values()) == states


def test_the_summary_quotes_each_tally(script, read):
    tallies = "print('==== 10 passed in 1.50s ====\\n========= ERROR SUMMARY: 0 errors')"
    script("sanitize", ON_SANITIZER=tallies)
    quoted = "racecheck of cupy: 10 passed in 1.50s\n   racecheck of cupy: ERROR SUMMARY: 0 errors"
    assert read("summary.txt").count(quoted) == 1


def test_the_summary_has_the_figures_of_this_run_only(script, read):
    table = "name,family,bytes,axfold,torch,cupy,jax\\ncopy,copy,6000000,-,2,3,-\\n"
    script("bench", ON_BENCH=f"(results / 'bench.csv').write_text('{table}')")
    assert "copy: 3000 GB/s" in read("summary.txt")
    script("bench")
    assert "GB/s" not in read("summary.txt")


def test_the_pools_are_off_under_the_sanitizer(script, read, tmp_path):
    (tmp_path / "bench/cupy.py").write_text(
        "class cuda:\n  set_allocator = lambda allocator: print('allocator', allocator)"
    )
    report = """
__import__(sys.argv[sys.argv.index("tests/gpu") - 1])
print("no caching", os.environ["PYTORCH_NO_CUDA_MEMORY_CACHING"])"""
    assert script("sanitize", ON_SANITIZER=report).returncode == 0
    assert read("sanitize.log").count("allocator None\nno caching 1") == 3


@pytest.mark.parametrize(
    ("stages", "variables", "problem"),
    [
        (["time"], {}, "the stage is 'time'; expected one of: build bench"),
        (["acceptance"], {"ACCEPTANCE": ""}, "ACCEPTANCE is not set; expected"),
        ([], {"TIME_LIMIT": "10m"}, "TIME_LIMIT is '10m'; expected"),
        ([], {"RESULTS": "pytest.py"}, "pytest.py: File exists; expected a folder"),
    ],
)
def test_refusals(script, stages, variables, problem):
    done = script(*stages, **variables)
    assert done.returncode == 2 and problem in done.stderr and not done.stdout
