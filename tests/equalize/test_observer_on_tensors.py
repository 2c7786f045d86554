"""ChannelRange on PyTorch's tensors."""

import pytest
import torch
from torch.testing import assert_close

import axfold


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32, torch.float64])
@pytest.mark.parametrize("axis", [0, 1, 2])
def test_a_range_of_tensors_stands_in_for_them(dtype, axis):
    torch.manual_seed(0)
    x = torch.randn(3, 5, 8, dtype=dtype, requires_grad=True)
    mask = (torch.rand(3, 5) < 0.6).long()
    weights = [torch.nn.Linear(8, outputs, dtype=dtype).weight for outputs in (4, 6)]
    seen = axfold.ChannelRange(axis).update(x.movedim(-1, axis), mask)
    rows = x[mask.bool()]
    assert seen.min.tolist() == rows.amin(0).tolist()
    assert seen.max.tolist() == rows.amax(0).tolist()
    expected = axfold.equalization_scale(rows, weights)
    assert_close(axfold.equalization_scale(seen, weights), expected, rtol=0, atol=0)
