"""torch.func, beside loops and torch.autograd."""

from functools import partial

import numpy as np
import pytest
import torch
from calls import EVERY_KIND_OF_CALL, SHAPE, differentiable, loss_of, variations
from tensors import assert_equal, leaf, tensors
from torch.autograd import forward_ad
from torch.func import grad, jacrev, vmap
from torch.fx.experimental.proxy_tensor import make_fx
from torch.testing import assert_close

import axfold

pytestmark = pytest.mark.filterwarnings("error:.*batching rule")
every_call = pytest.mark.parametrize(("function", "arrays"), EVERY_KIND_OF_CALL)


def looped(function, xs, varied):
    each = [function(xs[i], {key: a[i] for key, a in varied.items()}) for i in range(len(xs))]
    return tuple(map(torch.stack, zip(*each, strict=True)))


def with_shared(function, shared):
    return lambda x, own: function(x, shared | own)


@every_call
def test_vmap(function, arrays):
    xs, shared, varied = leaf(2, *SHAPE).detach(), tensors(arrays), tensors(variations(arrays))
    function = with_shared(function, shared)
    for own in {}, varied, *({key: varied[key]} for key in varied):
        expected = looped(function, xs, own)
        assert_close(vmap(function, (2, 0))(xs.movedim(0, 2), own), expected)
        if own:
            assert_close(vmap(function, (None, 0))(xs[0], own), looped(function, xs[[0, 0]], own))
    nested = vmap(vmap(partial(function, own={})))(xs.expand(3, *xs.shape))
    assert_close(tuple(y[2] for y in nested), looped(function, xs, {}))
    empty = vmap(function)(xs[:0], {key: a[:0] for key, a in varied.items()})
    assert_equal(empty, tuple(y[:0] for y in expected))


@every_call
def test_the_operators_have_batching_rules(function, arrays):
    xs, varied = leaf(2, *SHAPE).detach(), tensors(variations(arrays))
    traced = make_fx(function)(xs[0], tensors(arrays))
    assert_close(tuple(vmap(traced)(xs, varied)), looped(function, xs, varied))


@every_call
def test_grad_and_its_compositions(function, arrays):
    xs, shared = leaf(2, *SHAPE), tensors(arrays)
    moved = differentiable(tensors(variations(arrays)))
    if not function(xs[0], shared)[0].requires_grad:
        ones = grad(lambda x: x.sum() + 0 * function(x, shared)[0].sum())(xs[0])
        return assert_equal(ones, torch.ones_like(ones))

    def loss(x, own):
        return loss_of(function(x, shared | own))

    leaves = [xs, *(t.requires_grad_() for t in moved.values())]
    (losses,) = looped(lambda *given: (loss(*given),), xs, moved)
    expected = torch.autograd.grad(losses.sum(), leaves)

    def flat(gradients):
        return gradients[0], *gradients[1].values()

    first = xs[0], {key: a[0] for key, a in moved.items()}
    assert_equal(flat(grad(loss, (0, 1))(*first)), tuple(g[0] for g in expected))
    assert_close(flat(vmap(grad(loss, (0, 1)))(xs, moved)), expected)
    assert_close(flat(grad(lambda *given: vmap(loss)(*given).sum(), (0, 1))(xs, moved)), expected)
    assert_close(torch.autograd.grad(vmap(loss)(xs, moved).sum(), leaves), expected)

    def first_result(x):
        return function(x, shared)[0]

    assert_close(
        jacrev(first_result)(xs[0]), torch.autograd.functional.jacobian(first_result, xs[0])
    )


def test_each_example_gets_its_own_gradient_of_shared_weights():
    xs, weights = leaf(5, 3).detach(), torch.ones(3).double()
    assert_equal(vmap(grad(lambda w, x: axfold.sum(x, weights=w)), (None, 0))(weights, xs), xs)


def test_vmap_of_scalars_and_complex_numbers():
    x = torch.arange(3.0)
    assert_equal(vmap(partial(axfold.sum, axis=-1))(x), x)
    assert_equal(vmap(axfold.cumsum)(x), x[:, None])
    z = torch.complex(leaf(3, 4), leaf(3, 4, seed=1)).detach()
    assert_close(vmap(axfold.var)(z), axfold.var(z, 1))


def test_mistakes_under_vmap_are_in_the_users_terms():
    x = torch.ones(5, 2, 3)
    for axis in 2, -3:
        with pytest.raises(np.exceptions.AxisError, match=rf"sum: axis {axis} .* \(2, 3\)"):
            vmap(partial(axfold.sum, axis=axis))(x)
    with pytest.raises(ValueError, match="group_reduce: groups is None; expected it"):
        vmap(partial(axfold.group_reduce, reduction="sum"))(x, torch.zeros(5, 2, dtype=int))


def test_forward_mode_is_refused_only_where_a_tangent_would_be_lost():
    x, one = leaf(4, 3).detach(), torch.ones(()).double()
    _, slope = torch.func.jvp(lambda s: s * vmap(axfold.var)(x), (one,), (one,))
    assert_equal(slope, axfold.var(x, 1))
    _, slope = torch.func.jvp(lambda x: x.flatten()[axfold.argmax(x)[None]], (x,), (x,))
    assert slope == x.max()
    for function in torch.func.jacfwd(vmap(axfold.var)), torch.func.hessian(axfold.var):
        with pytest.raises(NotImplementedError, match=r"var: .*forward-mode"):
            function(x)
    message = r"var: .*forward-mode"
    with forward_ad.dual_level(), pytest.raises(NotImplementedError, match=message):
        vmap(axfold.var)(forward_ad.make_dual(x, x))
