"""The `axfold` command. It is the only part of this package that imports `caffe2`."""

from axfold.cli._main import main

__all__ = ["main"]
