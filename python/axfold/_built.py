"""Importing this raises an ImportError, with the remedy, if there is no extension to load."""

import sys
from importlib.util import find_spec
from pathlib import Path


def _require_extension() -> None:
    spec = find_spec("axfold._native")
    # The folder of stubs, by itself, would be imported as a namespace package, which has no origin.
    if spec is not None and spec.origin is not None:
        return
    package = Path(__file__).parent
    others = ", ".join(sorted(path.name for path in package.glob("_native.*.so")))
    version = f"{sys.version_info.major}.{sys.version_info.minor}"
    state = f"unbuilt for this Python, {version}: it has only {others}" if others else "unbuilt"
    raise ImportError(
        f"axfold in {package} is {state}. At the top of the checkout, run `make build` and use "
        ".venv/bin/python, or run `pip install .` and import the installed copy.",
        name="axfold._native",
    )


_require_extension()
