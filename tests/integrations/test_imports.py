import subprocess
import sys

from calls import REDUCTIONS


def test_numpy_calls_import_no_optional_library():
    program = (
        "import sys, axfold; axfold.sum([1.0]); "
        "print(*{'torch', 'jax', 'dask', 'xarray', 'onnx', 'ml_dtypes'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True).split() == []


def test_the_other_tests_cover_every_reduction():
    assert {"sum", "moments", "nanargmax", "logsumexp"} < set(REDUCTIONS)
