"""Arrays of any library that offers nothing but DLPack."""

import jax.numpy as jnp
import numpy as np
import pytest
import torch
from calls import DTYPES, assert_same_bits, sample
from tensors import tensor

import axfold
from axfold._conversion import as_ndarray


class Lender:
    def __init__(self, array):
        self.array = array

    def __dlpack__(self, **options):
        return self.array.__dlpack__(**options)

    def __dlpack_device__(self):
        return self.array.__dlpack_device__()


class Indexable(Lender):
    def __len__(self):
        return len(self.array)

    def __getitem__(self, index):
        raise AssertionError("it is read item by item")


@pytest.mark.parametrize("dtype", [*DTYPES, np.dtype("c8")], ids=str)
def test_it_is_read_in_place(dtype):
    x = sample((6, 5), dtype)
    strided = tensor(x).T[1::2]
    for kind in Lender, Indexable:
        assert_same_bits(axfold.sum(kind(strided), 1), axfold.sum(x.T[1::2], 1))
        assert as_ndarray("sum", kind(strided)).ctypes.data == strided.data_ptr()


def test_every_array_of_a_call_may_be_one():
    x, labels, mask = Lender(jnp.arange(4.0)), Lender(np.array([0, 1, 1, 0])), np.arange(4) < 3
    sums = axfold.group_reduce(x, labels, "sum", weights=x, where=Lender(mask))
    assert sums.tolist() == [0, 5]
    assert axfold.average(x, 0, x) == np.float32(14 / 6)
    assert axfold.quantile(x, Lender(np.array([1.0]))).tolist() == [3]
    rows = Lender(np.full((1, 2), 4.0))
    assert axfold.equalization_scale(axfold.ChannelRange().update(rows), [rows]).tolist() == [1, 1]


def test_a_refusal_keeps_its_cause():
    with pytest.raises(TypeError, match=r"sum: DLPack cannot lend the Lender \(.*gradient"):
        axfold.sum(Lender(torch.ones(2, requires_grad=True)))
