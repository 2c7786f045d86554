import os
import subprocess
import sys
import textwrap

import pytest

import axfold


@pytest.fixture
def set_threads():
    """`axfold.set_num_threads`, undone after the test."""
    before = axfold.get_num_threads()
    yield axfold.set_num_threads
    axfold.set_num_threads(before)


@pytest.fixture
def run_python():
    """Runs code in a new interpreter that has `axfold` and `np`, and returns what it prints."""

    def run(code, **variables):
        settings = ("AXFOLD_NUM_THREADS", "OMP_NUM_THREADS", "AXFOLD_CPU_TARGET")
        environment = {name: text for name, text in os.environ.items() if name not in settings}
        finished = subprocess.run(
            [sys.executable, "-c", "import axfold, numpy as np\n" + textwrap.dedent(code)],
            env={**environment, "OPENBLAS_NUM_THREADS": "1", **variables},
            capture_output=True,
            text=True,
            timeout=300,
        )
        assert finished.returncode == 0, finished.stderr
        return finished.stdout.strip()

    return run
