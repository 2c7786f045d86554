"""The operators, as torch.compile and torch.export see them."""

from pathlib import Path

import pytest
import torch
from calls import EVERY_KIND_OF_CALL, REDUCTIONS, SHAPE, differentiable, loss_of, results
from tensors import assert_equal, leaf, tensors
from torch.overrides import TorchFunctionMode

import axfold
from axfold._specs import ROWS


@pytest.fixture(autouse=True)
def registered_and_nothing_compiled():
    axfold.sum(torch.ones(1))
    torch.compiler.reset()


@pytest.mark.parametrize("name", REDUCTIONS)
def test_opcheck(name):
    x = leaf(4, 2, 3, dtype=torch.float32).detach().permute(2, 0, 1).requires_grad_()
    if len(ROWS[name].parts) == 2:
        torch.library.opcheck(torch.ops.axfold.reduce_twice, (x, name, [1], False))
    else:
        torch.library.opcheck(torch.ops.axfold.reduce, (x, name, [1], False, None, 0.0))


def test_opcheck_of_the_other_operators():
    x = leaf(4, 2, 3)
    y = axfold.std(x.detach(), 0)
    operators = torch.ops.axfold
    torch.library.opcheck(operators.transpose, (x, [2, 0, 1]))
    mask, weights = torch.tensor([True, False, True]), leaf(4, 1, 1).detach().exp().requires_grad_()
    torch.library.opcheck(operators.reduce, (x, "mean", [0, 2], False, None, 0.0, mask, weights))
    torch.library.opcheck(operators.map_slices, (x, "softmax", [2], None, mask))
    torch.library.opcheck(operators.map_slices, (x, "cumsum", None, None, None))
    torch.library.opcheck(operators.equalization_scale, (x, [leaf(5, 3), leaf(2, 3)], 0.5))
    torch.library.opcheck(operators.reduce_backward, (x.detach().mT, "std", [0], y.T, y.T, 0.0))


def test_every_function_traces_with_dynamic_shapes():
    def everything(x):
        parts = [part for name in REDUCTIONS for part in results(name, x, -1)]
        parts.append(axfold.var(axfold.transpose(x), 0, ddof=1))
        parts.append(axfold.sum(x, (1,), dtype=torch.float64))
        parts.append(axfold.average(axfold.cumsum(x, 1), 1, axfold.softmax(x[0])))
        parts.append(axfold.var(torch.complex(x, x * x), 1))
        parts.append(axfold.max(x, 1, where=x > 0, initial=0.5))
        return (
            torch.stack([part.double() for part in parts]).sum()
            + axfold.equalization_scale(x, [x * x, x + 1]).sum()
        )

    compiled = torch.compile(everything, fullgraph=True, dynamic=True, backend="aot_eager")
    for x in leaf(3, 4), leaf(5, 7):
        actual, expected = (torch.autograd.grad(f(x), x) for f in (compiled, everything))
        torch.testing.assert_close(actual, expected)


@pytest.mark.skipif(torch.__version__ < "2.10", reason="a later PyTorch wrote the file")
def test_a_program_that_an_earlier_release_exported_loads_and_runs():
    """It calls each of the five operators."""
    program = torch.export.load(Path(__file__).parent / "data" / "exported_by_0.1.0.pt2").module()
    x, w = torch.tensor([[1.0, 4, 16], [3, 2, 4]]), torch.tensor([[3.0, 4, 1]])
    expected = (
        x.sum(0),
        x.double().mean(),
        x.var(-1),
        x.argmax(),
        x.amin(1),
        x.amax(1),
        x.mean(0, keepdim=True),
        x.var(0, correction=0, keepdim=True),
        x.T,
        torch.tensor([2, 2, 0.5]),
        torch.tensor([[0.0, 0, 1], [0, 0, 1]]),
    )
    torch.testing.assert_close(tuple(program(x, w)), expected)


@pytest.mark.parametrize("needs_gradient", [False, True])
def test_the_first_call_of_a_process_may_be_compiled(run_python, needs_gradient):
    code = f"""
        import torch
        x = torch.tensor([[3.0, 4.0]], requires_grad={needs_gradient})
        norm = torch.compile(lambda x: axfold.norm_l2(x, 1), fullgraph=True, backend="aot_eager")
        norm(x), axfold.sum(x), axfold.sum([1])
        with torch.compiler.set_stance("fail_on_recompile"):
            y = norm(x)
        print(y.item(), x.requires_grad and torch.autograd.grad(5 * y, x)[0].round().tolist())
    """
    assert run_python(code) == f"5.0 {needs_gradient and [[3.0, 4.0]]}"


def test_inductor_gets_the_strides_that_it_expects():
    def function(x):
        return axfold.norm_l2(axfold.softmax(x.permute(2, 0, 1) * 2, 1) + 1, 2) * 3

    x = leaf(*SHAPE)
    ys = torch.compile(function, fullgraph=True)(x), function(x)
    torch.testing.assert_close(*ys)
    torch.testing.assert_close(*(torch.autograd.grad(loss_of([y]), x) for y in ys))


class Watching(TorchFunctionMode):
    def __torch_function__(self, function, types, args=(), kwargs=None):
        return function(*args, **kwargs or {})


@pytest.mark.parametrize(("function", "arrays"), EVERY_KIND_OF_CALL)
def test_the_operators_give_the_bits_of_an_eager_call(function, arrays):
    def with_gradients():
        x, given = leaf(*SHAPE), tensors(arrays)
        leaves = [x, *(t.requires_grad_() for t in differentiable(given).values())]
        ys = function(x, given)
        return ys, ys[0].requires_grad and torch.autograd.grad(loss_of(ys), leaves)

    with Watching():
        through_operators = with_gradients()
    assert_equal(through_operators, with_gradients())


@pytest.mark.parametrize(("function", "arrays"), EVERY_KIND_OF_CALL)
def test_there_is_no_graph_break(function, arrays):
    x, given = leaf(*SHAPE), tensors(arrays)
    compiled = torch.compile(function, fullgraph=True, backend="eager")
    assert_equal(compiled(x, given), function(x, given))


@pytest.mark.parametrize("dynamic", [None, True])
def test_options_that_vary_between_calls(dynamic):
    def function(x, labels, axis, whole, real):
        return (
            axfold.max(x, axis, initial=real),
            axfold.sum(x, (axis,), initial=whole),
            axfold.var(x, axis, correction=whole),
            axfold.std(x, ddof=real),
            axfold.cumsum(x, axis),
            axfold.softmax(x, axis),
            axfold.quantile(x, real, axis),
            axfold.topk(x, whole, axis)[0],
            axfold.group_reduce(x, labels, "max", axis, groups=whole + 2, fill_value=real),
            axfold.group_reduce(x, labels, "min", groups=2, initial=real),
            axfold.equalization_scale(x, x, alpha=real),
        )

    compiled = torch.compile(function, fullgraph=True, dynamic=dynamic, backend="aot_eager")
    x, labels = leaf(4, 4), torch.tensor([0, 1, 1, 0])
    for options in (0, 1, 0.5), (1, 2, 0.25), (-1, 3, 0.75):
        assert_equal(compiled(x, labels, *options), function(x, labels, *options))


class Selecting(torch.nn.Module):
    def forward(self, x, labels):
        some, rows = x[x > 0], x[x[:, 0] > 0]
        return (
            axfold.sum(some),
            axfold.max(some, initial=0),
            axfold.median(some),
            axfold.cumsum(some),
            axfold.softmax(rows, 0),
            axfold.transpose(rows),
            axfold.mean(rows, 1, where=rows < 1, weights=rows.abs()),
            *axfold.moments(rows, 0),
            axfold.topk(rows, 1)[0],
            axfold.group_reduce(x, labels, "sum"),
        )


@pytest.fixture
def selections_are_captured():
    """An old PyTorch needs this for `x[x > 0]` itself."""
    changes = {"capture_dynamic_output_shape_ops": True} if torch.__version__ < "2.10" else {}
    with torch._dynamo.config.patch(changes):
        yield


@pytest.mark.parametrize("way", ["compile", "export", "strict export"])
@pytest.mark.usefixtures("selections_are_captured")
def test_sizes_that_depend_on_data(way):
    model, example = Selecting(), (leaf(6, 3), torch.tensor([0, 1, 0, 1, 1, 0]))
    if way == "compile":
        traced = torch.compile(model, fullgraph=True, backend="aot_eager")
    else:
        traced = torch.export.export(model, example, strict=way != "export").module()
    for x, labels in example, (leaf(6, 3, seed=1), torch.tensor([4, 1, 0, 1, 1, 0])):
        outputs = traced(x, labels), model(x, labels)
        assert_equal(*outputs)
        torch.testing.assert_close(*(torch.autograd.grad(loss_of(ys), x) for ys in outputs))


@pytest.mark.parametrize("transform", ["vmap", "grad"])
def test_a_transform_inside_a_compiled_function(transform):
    function = getattr(torch.func, transform)(lambda x: axfold.std(axfold.cumsum(x, 0)))
    x = leaf(*SHAPE).detach()
    compiled = torch.compile(function, fullgraph=True, backend="aot_eager")
    torch.testing.assert_close(compiled(x), function(x))
