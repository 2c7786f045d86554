"""Gradients, bfloat16 and CUDA graphs, through PyTorch."""

import pytest

import axfold


@pytest.fixture
def torch():
    import torch

    torch.manual_seed(0)
    return torch


@pytest.mark.parametrize(
    "name", ["sum", "mean", "prod", "max", "norm_l1", "norm_l2", "var", "std", "logsumexp"]
)
def test_gradients(torch, name):
    x = torch.randn(3, 4, 5, dtype=torch.float64, device="cuda", requires_grad=True)
    assert torch.autograd.gradcheck(lambda x: getattr(axfold, name)(x, (0, 2)), x)


def test_bfloat16(torch):
    x = torch.randn(300, 70, device="cuda").bfloat16()
    torch.testing.assert_close(axfold.mean(x, 0), x.double().mean(0).bfloat16())


def test_a_captured_graph_reads_the_new_input(torch):
    x = torch.zeros(4, 100_000, device="cuda")
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        total = axfold.sum(x, 1)
        scale = axfold.equalization_scale(x, 4 * x)  # has temporaries of its own
    x.fill_(2)
    graph.replay()
    assert total.tolist() == [200_000] * 4
    assert scale.unique().tolist() == [2]
