"""The base class of tests."""

import unittest

import numpy as np

from caffe2.python import workspace
from caffe2.python._tensors import Array


def rand_array(*dims: int) -> Array:
    """Random float32 values in [-0.5, 0.5), from NumPy's global generator, which tests seed."""
    steps = 2**24  # every one is exact in float32, so none rounds up to 0.5
    return np.asarray(np.random.randint(0, steps, dims) / steps - 0.5, np.float32)


class TestCase(unittest.TestCase):
    """Each test starts with an empty current workspace, and another in `self.ws`."""

    def setUp(self) -> None:
        self.ws = workspace.Workspace()
        workspace.ResetWorkspace()

    def tearDown(self) -> None:
        workspace.ResetWorkspace()
