"""Eager calls skip the dispatcher, but never behind the back of something that watches."""

import numpy as np
import pytest
import torch
from calls import EVERY_KIND_OF_CALL, SHAPE, loss_of, sample
from tensors import assert_equal, leaf, tensor, tensors
from torch.fx.experimental.proxy_tensor import make_fx
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils.checkpoint import checkpoint

import axfold
from axfold._torch import routes


@pytest.fixture
def no_operators(monkeypatch):
    monkeypatch.delattr(routes, "call_operator")


@pytest.mark.usefixtures("no_operators")
@pytest.mark.parametrize(("function", "arrays"), EVERY_KIND_OF_CALL)
def test_no_operator_is_called(function, arrays):
    x = leaf(*SHAPE[::-1]).permute(2, 1, 0)
    expected = tuple(map(tensor, function(x.detach().numpy(), arrays)))
    for given in arrays, tensors(arrays):
        assert_equal(function(x.detach(), given), expected)
        ys = function(x, given)
        assert_equal(ys, expected)
        assert all(y.is_contiguous() for y in ys)
        if ys[0].requires_grad:
            assert torch.autograd.grad(loss_of(ys), x)[0].isfinite().all()


@pytest.mark.parametrize("needs_gradient", [False, True])
def test_whatever_watches_sees_the_operator(needs_gradient):
    x, seen = torch.ones(2, 3, requires_grad=needs_gradient), []

    class Dispatched(TorchDispatchMode):
        def __torch_dispatch__(self, function, types, args=(), kwargs=None):
            seen.append(str(function))
            return function(*args, **kwargs or {})

    class Called(TorchFunctionMode):
        __torch_function__ = Dispatched.__torch_dispatch__

    class Subclass(torch.Tensor):
        @classmethod
        def __torch_function__(cls, function, types, args=(), kwargs=None):
            seen.append(str(function))
            return super().__torch_function__(function, types, args, kwargs)

    for mode in Dispatched, Called:
        with mode():
            axfold.sum(x)
    assert type(axfold.sum(x.as_subclass(Subclass))) is Subclass
    assert type(axfold.sum(x, where=(x > 0).as_subclass(Subclass))) is Subclass
    assert seen.count("axfold.reduce.default") == 4
    with torch.autograd.profiler.profile() as profile:
        axfold.sum(x)
    assert "axfold::reduce" in [event.name for event in profile.function_events]


@pytest.mark.filterwarnings("ignore")
def test_a_traced_call_is_no_constant():
    def function(x):
        return axfold.sum(x, 0)

    example, other = torch.ones(2, 3), torch.full((2, 3), 4.0)
    for traced in (
        torch.jit.trace(function, example),
        make_fx(function)(example),
        make_fx(function, pre_dispatch=True)(example),
        torch.func.functionalize(function),
    ):
        assert traced(other).tolist() == [8, 8, 8]


def test_tensors_whose_memory_is_not_their_values():
    assert axfold.sum(torch._efficientzerotensor(3)) == 0
    x = leaf(3)
    (jacobian,) = torch.autograd.grad(axfold.cumsum(x), x, torch.eye(3), is_grads_batched=True)
    assert_equal(jacobian, torch.ones(3, 3).double().tril())
    with pytest.raises(TypeError, match=r"sum: x .*(float8|cannot be read)"):
        axfold.sum(torch.ones(2).to(torch.float8_e4m3fn))


@pytest.mark.parametrize(("function", "arrays"), EVERY_KIND_OF_CALL)
def test_only_the_backward_pass_is_watched(function, arrays):
    x = leaf(*SHAPE)
    loss = x.sum() + loss_of(function(x, arrays))
    expected = torch.autograd.grad(loss, x, retain_graph=True)
    with torch.autograd.profiler.profile():
        assert_equal(torch.autograd.grad(loss, x), expected)


def test_memory_is_reused_only_when_it_is_free():
    x = torch.ones(100_000)
    kept = [axfold.cumsum(x * i) for i in range(3)]
    address = kept.pop(1).data_ptr()
    kept += [axfold.cumsum(x * 3), axfold.cumsum(x * 4)]
    assert kept[2].data_ptr() == address
    assert [y[0].item() for y in kept] == [0, 2, 3, 4]


def test_a_result_too_large_for_memory():
    with pytest.raises(MemoryError):
        axfold.cumsum(torch.ones(1).expand(2**28, 2**28), 0)


@pytest.mark.usefixtures("no_operators")
@pytest.mark.parametrize("where", [None, [True, True, True], torch.ones(3, dtype=torch.bool)])
def test_out_is_written_in_place(monkeypatch, where):
    monkeypatch.delattr("axfold._torch._delivered")
    x, whole = tensor(sample((2, 3), np.dtype("f4"))), torch.zeros(3, 4)
    out = whole.T[::2]
    assert axfold.softmax(x, out=out, where=where) is out
    assert_equal(whole[:, ::2].T, axfold.softmax(x))
    assert not whole[:, 1::2].any()


def test_autograd_learns_that_out_has_changed():
    x, out = leaf(3), torch.ones(3).double()
    product = (x * out).sum()
    axfold.cumsum(x.detach(), out=out)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        product.backward()


def test_out_keeps_pytorchs_rules_for_changes_in_place():
    x = leaf(3)
    axfold.cumsum(x, out=torch.empty(3).double()).sum().backward()
    assert x.grad.tolist() == [3, 2, 1]
    with pytest.raises(RuntimeError, match="leaf Variable"):
        axfold.cumsum(x.detach(), out=x)
    with torch.inference_mode():
        out = torch.zeros(3)
        assert axfold.cumsum(torch.ones(3), out=out).tolist() == [1, 2, 3]
    with pytest.raises(RuntimeError, match="inference tensor"):
        axfold.cumsum(torch.ones(3), out=out)


def test_what_the_gradient_reads_is_guarded_and_may_be_recomputed():
    x, axes = leaf(4, 3), [0]
    expected = torch.autograd.grad(x.std(0, correction=0).sum(), x)
    y = checkpoint(axfold.std, x, (0,), use_reentrant=False)
    torch.testing.assert_close(torch.autograd.grad(y.sum(), x), expected)
    y, axes[0] = axfold.std(x, axes), 1
    torch.testing.assert_close(torch.autograd.grad(y.sum(), x), expected)
    between = x * 1
    y = axfold.std(between)
    between += 1
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        y.backward()


def test_options_that_are_tensors_are_read_at_once():
    x, axis, correction = leaf(4, 3), torch.tensor(0), torch.tensor(0.0)
    expected = torch.autograd.grad(x.var(0, correction=0).sum(), x)
    ys = axfold.var(x, (axis,)), axfold.var(x, 0, correction=correction)
    ys += (axfold.segment_reduce(x, torch.tensor([4]), "var", ddof=correction),)
    axis.fill_(1), correction.fill_(1)
    for y in ys:
        torch.testing.assert_close(torch.autograd.grad(y.sum(), x), expected)
    with pytest.raises(TypeError, match=r"var: correction has shape \(1,\)"):
        axfold.var(x, correction=correction[None])
    with pytest.raises(TypeError, match=r"var: correction is .*no mask or gradient"):
        axfold.var(x, correction=correction.requires_grad_())


def test_the_first_calls_leave_the_compiler_alone(run_python):
    code = """
        import sys, torch
        x = torch.ones(2, 3, requires_grad=True)
        axfold.sum(x.detach()), axfold.var(x).backward()
        torch.ops.axfold.transpose(x, None).sum().backward()
        print("torch._dynamo" in sys.modules)
    """
    assert run_python(code) == "False"


def test_no_more_threads_than_pytorch_unless_the_count_is_set(run_python):
    code = """
        import pathlib, torch
        from threadpoolctl import threadpool_limits
        x = torch.ones(64, 100_000, requires_grad=True)

        def count():
            axfold.var(x).backward(), axfold.transpose(x.detach()), axfold.ChannelRange().update(x)
            torch.ops.axfold.transpose(x, None)
            names = [path.read_text() for path in pathlib.Path("/proc/self/task").glob("*/comm")]
            print(1 + sum(name.startswith("axfold-") for name in names), end=" ")

        with threadpool_limits(1):
            pass
        for library, threads in (torch, 1), (torch, 2), (axfold, 5):
            library.set_num_threads(threads)
            count()
    """
    assert run_python(code, OMP_NUM_THREADS="4") == "1 2 5"
    assert run_python(code, AXFOLD_NUM_THREADS="3") == "3 3 5"
