"""What bench/gpu.sh runs in each stage. Its first lines have the usage."""

import os
import platform
import shlex
import shutil
import signal
import sys
from pathlib import Path

from gpu_summary import summarize
from stages import Stage, Step, run_stages

BUILD = Path("build/gpu").absolute()
SITE = BUILD / "site"
PYTEST = [
    *(sys.executable, "-B", "-m", "pytest", "-p", "no:cacheprovider"),
    *("-vv", "--tb=short", "--continue-on-collection-errors"),
]
SECONDS = 570
LONGEST_BUILD_SECONDS = 3600

# A fault on the GPU spoils the whole process, so each library's tests have their own.
TESTS_BY_LIBRARY = {"cupy": "not torch and not jax", "torch": "torch", "jax": "jax and not torch"}
KERNEL_TESTS = "each_kind or transposes or views or backward"
TALLY = r"(?<== )\d+ \w+.* in [\d.]+s|(ERROR|RACECHECK) SUMMARY.*"  # of pytest, or the sanitizer


def setting(name: str, default: str = "") -> str:
    return os.environ.get(name) or default


def build_steps() -> list[Step]:
    flags = "-DAXFOLD_CUDA_TARGETS=native"
    if platform.machine() == "x86_64":
        flags += " -DAXFOLD_CPU_TARGETS=avx2"
    configure = [
        *("cmake", "-S", ".", "-B", str(BUILD), "-DAXFOLD_CUDA=ON", "-DAXFOLD_PYTHON=ON"),
        f"-DPython_EXECUTABLE={sys.executable}",
        f"-DAXFOLD_EXTENSION_DIR={SITE / 'axfold'}",
        "-DFETCHCONTENT_FULLY_DISCONNECTED=ON",
        *shlex.split(setting("CMAKE_FLAGS", flags)),
    ]
    if highway := setting("HIGHWAY"):
        configure.append(f"-DAXFOLD_HIGHWAY_INCLUDE_DIR={Path(highway).resolve()}")
    generator = {"CMAKE_GENERATOR": "Ninja"} if shutil.which("ninja") else {}
    jobs = str(len(os.sched_getaffinity(0)))
    copy = 'tar -cC python --exclude="*.so" axfold caffe2 | tar -xC "$0"'
    info = [sys.executable, "-m", "axfold.cli", "info"]
    return [
        Step("copy", ["sh", "-c", copy, str(SITE)]),
        Step("configure", configure, generator),
        Step("compile", ["cmake", "--build", str(BUILD), "-j", jobs, "--target", "_native"]),
        Step("info", info, seconds=60, quoted=r"(?m)^(cuda|gpu) .*"),
    ]


def sanitizer_step(tool: str, library: str, tests: str, *options: str) -> Step:
    """With no pools, each array is an allocation of its own, whose end the sanitizer knows."""
    sanitizer = ["compute-sanitizer", "--tool", tool, "--error-exitcode", "1", *options]
    sanitizer += ["--report-api-errors", "no", "--kernel-name", "kns=axfold"]
    return Step(
        f"{tool} of {library}",
        [*sanitizer, *PYTEST, "-p", "gpu_unpooled", "tests/gpu", "-k", f"{library} and ({tests})"],
        {
            "PYTORCH_NO_CUDA_MEMORY_CACHING": "1",
            "PYTHONPATH": f"{os.environ['PYTHONPATH']}{os.pathsep}{Path('bench').absolute()}",
        },
        quoted=TALLY,
    )


def pytest_step(name: str, *arguments: str) -> Step:
    return Step(name, [*PYTEST, *arguments], quoted=TALLY)


def all_stages(table: Path) -> list[Stage]:
    """The most valuable first. The benchmark checks each result, so it is a test as well."""
    bench = [sys.executable, "-B", "bench/gpu.py", "bench/cases.csv", "bench/gpu_cases.csv"]
    bench += ["--output", str(table), *shlex.split(setting("BENCH_FLAGS"))]
    tests = [pytest_step(name, "tests/gpu", "-k", k) for name, k in TESTS_BY_LIBRARY.items()]
    sanitize = [
        sanitizer_step("memcheck", "cupy", KERNEL_TESTS, "--padding", "32"),
        sanitizer_step("racecheck", "cupy", KERNEL_TESTS),
        sanitizer_step("memcheck", "torch", "bfloat16 or gradients", "--padding", "32"),
    ]
    return [
        Stage("build", build_steps(), seconds=LONGEST_BUILD_SECONDS, is_needed=True),
        Stage("bench", [Step("gpu.py", bench)], weight=10),
        Stage("acceptance", [pytest_step("pytest", setting("ACCEPTANCE"))], weight=2),
        Stage("test", tests, weight=4),
        Stage("sanitize", sanitize, weight=4),
    ]


def refuse(problem: str) -> int:
    print(f"gpu.sh: {problem}", file=sys.stderr)
    return 2


def main(names: list[str]) -> int:
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [str(SITE), setting("PYTHONPATH")]))
    os.environ["PYTHONUNBUFFERED"] = "1"
    results = Path(setting("RESULTS", str(BUILD)))
    table = results / "bench.csv"
    stages = {stage.name: stage for stage in all_stages(table)}
    names = names or [name for name in stages if name != "acceptance" or setting("ACCEPTANCE")]
    limit = setting("TIME_LIMIT", str(SECONDS))
    for name in names:
        if name not in stages:
            return refuse(f"the stage is '{name}'; expected one of: {' '.join(stages)}")
    if "acceptance" in names and not setting("ACCEPTANCE"):
        return refuse("ACCEPTANCE is not set; expected the folder of the acceptance tests")
    if not limit.isdecimal() or int(limit) == 0:
        return refuse(f"TIME_LIMIT is '{limit}'; expected a whole number of seconds, 1 or more")
    try:
        for folder in results, SITE:
            folder.mkdir(parents=True, exist_ok=True)
        if "bench" in names:
            table.unlink(missing_ok=True)
    except OSError as error:
        return refuse(f"{error.filename}: {error.strerror}; expected a folder to write in")

    def figures() -> list[str]:
        return summarize(table) if "bench" in names and table.exists() else []

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    return 0 if run_stages([stages[name] for name in names], int(limit), results, figures) else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
