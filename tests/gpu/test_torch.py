"""Gradients, bfloat16, streams, `out` and CUDA graphs, through PyTorch."""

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


def test_an_eager_call_skips_the_dispatcher_unless_something_watches(torch, monkeypatch):
    from axfold._torch import routes

    operators = []

    def call_operator(name, *arguments, call=routes.call_operator):
        operators.append(name)
        return call(name, *arguments)

    def gradient():
        x = torch.ones(3, 4, device="cuda", requires_grad=True)
        y = axfold.mean(axfold.transpose(x), 0)
        return torch.autograd.grad(y, x, torch.ones_like(y))[0].tolist()

    monkeypatch.setattr(routes, "call_operator", call_operator)
    assert gradient() == [[0.25] * 4] * 3 and not operators
    with torch.overrides.BaseTorchFunctionMode():
        assert gradient() == [[0.25] * 4] * 3 and operators[:2] == ["transpose", "mean"]


def test_bfloat16(torch):
    x = torch.randn(300, 70, device="cuda").bfloat16()
    torch.testing.assert_close(axfold.mean(x, 0), x.double().mean(0).bfloat16())


def test_a_captured_graph_reads_the_new_input(torch):
    x = torch.zeros(4, 100_000, device="cuda")
    w = torch.full_like(x, 8)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        total = axfold.sum(x, 1)
        scale = axfold.equalization_scale(x, w)  # has temporaries of its own
    x.fill_(2)
    graph.replay()
    assert total.tolist() == [200_000] * 4
    assert scale.unique().tolist() == [2]


def test_temporaries_are_pytorchs_so_a_graph_has_no_allocation_nodes(torch, emulation):
    x = torch.ones(100_000, 2, device="cuda")
    before = emulation.counters.allocations, emulation.counters.allocation_nodes
    axfold.sum(x, 0)
    with torch.cuda.graph(torch.cuda.CUDAGraph()):
        axfold.equalization_scale(x, x)
    assert (emulation.counters.allocations, emulation.counters.allocation_nodes) == before


def test_work_goes_on_the_current_stream(torch):
    with torch.cuda.stream(torch.cuda.Stream()):
        assert axfold.sum(torch.ones(3, 70_000, device="cuda"), 1).tolist() == [70_000] * 3


@pytest.mark.parametrize("name", ["sum", "softmax", "transpose"])
def test_out_is_written_with_no_result_between(torch, monkeypatch, name):
    function, axis = getattr(axfold, name), (1, 0) if name == "transpose" else 0
    x = torch.randn(30, 7, device="cuda")
    expected = function(x, axis)
    out = torch.zeros(*expected.shape, 2, device="cuda")[..., 1]
    version = out._version
    with monkeypatch.context() as patched:
        patched.setattr(torch.Tensor, "copy_", lambda *_: pytest.fail("out was copied to"))
        assert function(x, axis, out=out) is out
    assert torch.equal(out, expected) and out._version > version


def test_an_out_that_kernels_cannot_write(torch):
    x = torch.ones(3, 2, device="cuda")
    assert axfold.sum(x, 0, out=torch.zeros(2)).tolist() == [3, 3]
    with pytest.raises(TypeError, match=r"sum: out has dtype .*int32"):
        axfold.sum(x, 0, out=torch.zeros(2, dtype=torch.int32, device="cuda"))
    with pytest.raises(ValueError, match="sum: out has shape"):
        axfold.sum(x, 0, out=torch.zeros(3, device="cuda"))
    with pytest.raises(ValueError, match=r"sum: out has .*strides"):
        axfold.sum(x, 0, out=torch.zeros(1, device="cuda").expand(2))
    out = axfold.sum(x.requires_grad_(), 0, out=torch.zeros(2, device="cuda"))
    assert torch.autograd.grad(out.sum(), x)[0].tolist() == [[1, 1]] * 3
