"""What the tests on PyTorch tensors share."""

import numpy as np
import torch
from calls import sample


def tensor(array):
    array = np.array(array)
    return torch.from_numpy(array.view(f"u{array.itemsize}")).view(getattr(torch, array.dtype.name))


def leaf(*shape, dtype=torch.float64, seed=0):
    return torch.from_numpy(sample(shape, np.float64, seed)).to(dtype).requires_grad_()


def assert_equal(actual, expected):
    torch.testing.assert_close(actual, expected, rtol=0, atol=0, equal_nan=True)


def tensors(arrays):
    return {key: tensor(array) for key, array in arrays.items()}
