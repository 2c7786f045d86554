import numpy as np
import pytest
import torch
from calls import DTYPES, REDUCTIONS, calls_with_options, results, sample
from tensors import assert_equal, leaf, tensor
from torch.autograd import forward_ad, gradcheck

import axfold
from axfold._specs import ROWS

DIFFERENTIABLE = [name for name in REDUCTIONS if ROWS[ROWS[name].parts[0]].has_gradient]


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_results_are_those_of_numpy_arrays(dtype):
    x = sample((3, 4, 5), dtype)
    for name in REDUCTIONS:
        for axis, keepdims in (None, False), (1, False), ((0, -1), True), ((), False):
            actual = results(name, tensor(x).permute(2, 0, 1)[::2], axis, keepdims=keepdims)
            expected = results(name, x.transpose(2, 0, 1)[::2], axis, keepdims=keepdims)
            assert_equal(actual, tuple(map(tensor, expected)))
    assert_equal(axfold.transpose(tensor(x), (1, -1, 0)), tensor(x.transpose(1, 2, 0)))
    assert_equal(
        axfold.equalization_scale(tensor(x), [tensor(x[0]), tensor(x[1])]),
        tensor(axfold.equalization_scale(x, [x[0], x[1]])),
    )


def test_unusual_tensors():
    assert axfold.sum(torch.tensor(3.0), -1) == axfold.sum(torch.tensor(3.0), np.int64(0)) == 3
    assert axfold.sum(torch.ones(2, 3), keepdims=np._NoValue).shape == ()
    assert axfold.sum(torch.nn.Parameter(torch.ones(3))).requires_grad
    assert axfold.sum(torch.tensor([1 + 2j, 3j]).conj().imag) == -5  # negated lazily
    assert axfold.transpose(torch.tensor([[1 + 2j]]).conj()) == 1 - 2j
    assert axfold.transpose(torch.ones(2, 3).to(torch.float8_e4m3fn)).float().sum() == 6
    assert axfold.argmax(torch.empty(4, 5, device="meta"), 0).shape == (5,)
    assert axfold.mean(torch.ones(2, 3), np.int64(0), dtype=np.float64).dtype == torch.float64
    with torch.inference_mode():
        assert axfold.sum(torch.ones(3)) == 3


def test_scale_from_a_channel_range():
    x, w = leaf(4, 3, dtype=torch.bfloat16), leaf(2, 3, seed=1)
    observed = axfold.ChannelRange().update(x)
    assert_equal(axfold.equalization_scale(observed, w), axfold.equalization_scale(x, w))


def test_numpy_activations_with_weights_that_are_tensors():
    x, w = np.float32([[4, 1]]), torch.nn.Parameter(torch.ones(1, 2, dtype=torch.bfloat16))
    assert_equal(axfold.equalization_scale(x, [x / 4, w]), torch.tensor([0.5, 1]))


def test_input_stays_resizable():
    x = torch.ones(3)
    axfold.sum(x)
    assert x.resize_(1000).shape == (1000,)


def test_out_may_overlap_the_input():
    x = torch.arange(9.0).reshape(3, 3)
    out = x[1]
    assert axfold.sum(x, 0, out=out) is out
    assert x[1].tolist() == [9, 12, 15]


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda x: axfold.sum(x, 2), np.exceptions.AxisError, r"sum: axis 2 .* \(2, 3\)"),
        (lambda x: axfold.sum(x, 1.5), TypeError, "sum: the axes are 1.5"),
        (lambda x: axfold.sum(x, ""), TypeError, "sum: the axes are ''"),
        (lambda x: axfold.sum(x, b"\0"), TypeError, "sum: the axes are b'"),
        (lambda x: axfold.sum(x, np.array(1.5)), TypeError, "sum: the axes are array"),
        (lambda x: axfold.sum(x, 2**70), np.exceptions.AxisError, "sum: axis"),
        (lambda x: axfold.sum(x, torch.tensor([0, 2])), np.exceptions.AxisError, "sum: axis 2"),
        (lambda x: axfold.sum(x, dtype="foo"), TypeError, "sum: dtype is foo"),
        (
            lambda x: axfold.sum(x, 0, out=torch.ones(1).expand(3)),
            ValueError,
            "sum: out has strides",
        ),
        (lambda x: axfold.var(x, ddof="1"), TypeError, "var: correction is '1'"),
        (lambda x: axfold.max(x[:0], 0), ValueError, "max: .* empty"),
        (lambda x: axfold.max(x * 1j), TypeError, "max: x has dtype .*complex64"),
        (lambda x: axfold.sum(x, initial=leaf()), TypeError, "sum: initial is .* gradient"),
        (lambda x: axfold.cumsum(x * 1j, 0, out=(x * 1j).conj()), ValueError, "conjugated"),
        (lambda x: axfold.sum(x.to_sparse()), TypeError, "sum: the tensor is sparse"),
        (lambda x: axfold.sum(x, 0, out=torch.ones(2, 3)), ValueError, "sum: out has shape"),
        (lambda x: axfold.sum(x, 0, out=torch.ones(3).int()), TypeError, "sum: out has dtype"),
        (lambda x: axfold.sum(x, 0, out=np.ones(3)), TypeError, "sum: out is of type ndarray"),
    ],
)
def test_mistakes_are_named(call, error, message):
    with pytest.raises(error, match=message):
        call(torch.ones(2, 3))


@pytest.mark.filterwarnings("ignore:The PyTorch API of MaskedTensors")
def test_a_masked_tensor():
    x = torch.masked.masked_tensor(torch.ones(2, 2), torch.eye(2, dtype=torch.bool))
    assert axfold.sum(x) == 2
    for call in axfold.cumsum, axfold.transpose, axfold.ChannelRange().update:
        with pytest.raises(TypeError, match="the input is a masked array"):
            call(x)


@pytest.mark.parametrize(
    ("name", "dtype", "x", "expected"),
    [
        ("logsumexp", torch.float32, [-1e9] * 4, [0.25] * 4),
        ("logsumexp", torch.bfloat16, [200] * 4, [0.25] * 4),
        ("prod", torch.float32, [1e-30, 1e-30, 1e5], [1e-25, 1e-25, 0]),
        ("norm_l2", torch.float16, [60_000] * 4, [0.5] * 4),
        ("std", torch.float32, [0, 1e-45], [-0.5, 0.5]),
        ("nanstd", torch.float16, [0, torch.nan, 6e-8], [-0.5, 0, 0.5]),
        ("nanstd", torch.float32, [0, torch.nan, 1e-45], [-0.5, 0, 0.5]),
        ("nanstd", torch.float64, [0, torch.nan, 5e-324], [-0.5, 0, 0.5]),
        ("nanvar", torch.float32, [3e38] + [-3e38] * 3, [2.25e38] + [-0.75e38] * 3),
    ],
)
def test_a_gradient_does_not_lean_on_the_result(name, dtype, x, expected):
    x = torch.tensor(x, dtype=dtype, requires_grad=True)
    getattr(axfold, name)(x).backward()
    torch.testing.assert_close(x.grad, torch.tensor(expected, dtype=dtype), rtol=3e-7, atol=0)


def test_the_gradient_of_a_scale_that_overflowed():
    x, w = torch.tensor([[2.0**-140]]), torch.tensor([[2.0**120]], requires_grad=True)
    scale = axfold.equalization_scale(x, w)
    scale.backward()
    assert (scale.item(), w.grad.item()) == (torch.inf, 2.0**9)


@pytest.mark.parametrize("name", DIFFERENTIABLE)
def test_gradcheck(name):
    options = {"correction": 1} if name.endswith(("var", "std", "moments")) else {}
    mask = torch.zeros(3, 4, 2, dtype=torch.bool)
    mask[0, 1] = mask[2, 3, 0] = name.startswith("nan")
    for axis, keepdims in (None, False), (0, True), ((-1, 1), False):

        def function(x, axis=axis, keepdims=keepdims):
            x = x.masked_fill(mask, torch.nan).transpose(1, 2)
            return results(name, x, axis, keepdims=keepdims, **options)

        assert gradcheck(function, leaf(3, 4, 2))


def as_tensors(options):
    return {
        key: tensor(value) if type(value) is np.ndarray else value for key, value in options.items()
    }


@pytest.mark.parametrize("dtype", ["f4", "bfloat16", "i2"])
def test_the_options(dtype):
    x = sample((3, 4, 5), np.dtype(dtype))
    for name, options in calls_with_options(x):
        expected = tuple(map(tensor, results(name, x, 1, **options)))
        for given in options, as_tensors(options):
            assert_equal(results(name, tensor(x), 1, **given), expected)


def test_gradcheck_with_the_options():
    x = leaf(2, 4, 3)
    for name, options in calls_with_options(x.detach().numpy()):
        if name in REDUCTIONS and name not in DIFFERENTIABLE:
            continue

        def function(x, weights=None, name=name, options=options):
            given = options if weights is None else {**options, "weights": weights}
            return tuple(y.clamp(min=-99) for y in results(name, x, 1, **given))

        weights = (
            [tensor(options["weights"]).double().requires_grad_()] if "weights" in options else []
        )
        assert gradcheck(function, (x, *weights)), (name, options)
    assert gradcheck(axfold.cumsum, x)
    assert gradcheck(lambda w: axfold.average(x, 1, w.exp(), returned=True), leaf(4))


def test_what_is_left_out_gets_a_gradient_of_0_though_it_is_nan():
    for name in *DIFFERENTIABLE, "softmax":
        x = torch.tensor([1.0, torch.nan, 3], requires_grad=True)
        sum(results(name, x, where=~x.isnan())).sum().backward()
        assert x.grad[1] == 0 and x.grad.isfinite().all(), name


@pytest.mark.parametrize("name", ["sum", "mean", "var", "std", "norm_l2", "cumsum"])
def test_complex_tensors(name):
    x = torch.complex(leaf(3, 4), leaf(3, 4, seed=1)).detach().requires_grad_()
    function = getattr(axfold, name)
    assert_equal(function(x.conj(), 0), torch.tensor(function(x.detach().numpy().conj(), 0)))
    assert gradcheck(lambda x: function(x, 0), x)


def test_the_gradient_of_weights_beside_a_narrow_dtype():
    x, weights = torch.tensor([2.001, 1e5]), torch.tensor([1, 1e-3], requires_grad=True)
    axfold.sum(x, weights=weights, dtype=torch.float16).backward()
    assert_equal(weights.grad, x)


def test_gradient_of_a_transpose_that_converts():
    x = leaf(2, 3, dtype=torch.bfloat16)
    axfold.transpose(x, dtype=torch.float32).backward(torch.arange(6.0).reshape(3, 2))
    assert_equal(x.grad, torch.arange(6.0).reshape(3, 2).T.bfloat16())


def test_gradcheck_of_transpose_and_scales():
    assert gradcheck(lambda x: axfold.transpose(x, (1, -1, 0)), leaf(2, 3, 4))
    assert gradcheck(
        lambda x, v, w: axfold.equalization_scale(x, [v, w], alpha=0.3),
        (leaf(2, 3, 4), leaf(2, 4, seed=1), leaf(3, 4, seed=2)),
    )


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32])
@pytest.mark.parametrize("name", DIFFERENTIABLE)
def test_narrow_gradients(name, dtype):
    narrow = leaf(4, 3, dtype=dtype)
    wide = narrow.detach().double().requires_grad_()
    for x in narrow, wide:
        sum(results(name, x, 0)).sum().backward()
    torch.testing.assert_close(narrow.grad, wide.grad.to(dtype), rtol=0.03, atol=0.01)


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (axfold.max, torch.amax),
        (axfold.min, torch.amin),
        (axfold.nanmax, torch.amax),
        (axfold.prod, torch.prod),
        (axfold.nanmean, torch.nanmean),
        (axfold.norm_l2, lambda x, axis: torch.linalg.vector_norm(x, 2, axis)),
        (axfold.norm_l1, lambda x, axis: torch.linalg.vector_norm(x, 1, axis)),
        (axfold.std, lambda x, axis: torch.std(x, axis, correction=0)),
    ],
)
def test_ties_and_zeros_follow_pytorch(ours, theirs):
    x = torch.tensor([[0.0, 0, 0], [2, 2, 2], [1, 3, 3], [0, 2, -5]], requires_grad=True)
    actual, expected = (torch.autograd.grad(f(x, 1).sum(), x) for f in (ours, theirs))
    torch.testing.assert_close(actual, expected)


def test_gradient_through_dtype_and_changes_in_place():
    x = leaf(4, dtype=torch.bfloat16)
    between = x * 1
    total = axfold.mean(between, dtype=torch.float32)
    between += 1
    total *= 2
    total.backward()
    assert_equal(x.grad, torch.full_like(x, 0.5))


def test_a_dead_channel_passes_no_gradient():
    x = torch.tensor([[0.0, 4]], requires_grad=True)
    w = torch.ones(1, 2, requires_grad=True)
    axfold.equalization_scale(x, w).sum().backward()
    assert (x.grad.tolist(), w.grad.tolist()) == ([[0, -1 / 16]], [[0, 1 / 4]])


def test_other_derivatives_are_refused():
    x = leaf(3)
    (dx,) = torch.autograd.grad(axfold.norm_l2(x), x, create_graph=True)
    with pytest.raises(NotImplementedError, match="norm_l2: a second derivative"):
        dx.sum().backward()
    with pytest.raises(NotImplementedError, match="var: a second derivative"):
        torch.func.jacrev(torch.func.grad(axfold.var))(x)
    with pytest.raises(NotImplementedError, match=r"sum: .*forward-mode"):
        torch.func.jvp(axfold.sum, (x,), (x,))
    with forward_ad.dual_level(), pytest.raises(NotImplementedError, match=r"sum: .*forward-mode"):
        axfold.sum(forward_ad.make_dual(torch.ones(3), torch.ones(3)))
