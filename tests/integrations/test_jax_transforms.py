"""jax.jit, jax.grad and jax.vmap, beside eager calls, loops and finite differences."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from calls import (
    DTYPES,
    EVERY_KIND_OF_CALL,
    SHAPE,
    assert_same_bits,
    differentiable,
    loss_of,
    sample,
    variations,
)
from jax import grad, jit, vmap
from jax.test_util import check_grads

import axfold
from axfold import _native

every_call = pytest.mark.parametrize(("function", "arrays"), EVERY_KIND_OF_CALL)
XS = sample((2, *SHAPE), np.dtype("f8"))


@pytest.fixture
def wide():
    with jax.enable_x64():
        yield


def assert_same(actual, expected):
    jax.tree.map(assert_same_bits, actual, expected)


def assert_close(actual, expected):
    jax.tree.map(partial(np.testing.assert_allclose, rtol=1e-12, atol=1e-13), actual, expected)


def looped(function, *batched):
    each = [function(*jax.tree.map(lambda a, i=i: a[i], batched)) for i in range(2)]
    return jax.tree.map(lambda *parts: np.stack(parts), *each)


@every_call
def test_jit_gives_the_bits_of_an_eager_call(function, arrays):
    """In 32-bit mode, where NumPy's arrays must not be narrowed on their way in."""
    x, placed = jax.device_put((XS[0], arrays))
    assert_same(jit(function)(x, placed), function(x, placed))
    assert_same(jit(lambda x: function(x, arrays))(x), function(x, arrays))


@pytest.mark.usefixtures("wide")
@every_call
def test_vmap(function, arrays):
    varied = variations(arrays)

    def with_own(x, own):
        return function(x, arrays | own)

    for own in {}, varied, *({key: varied[key]} for key in varied if len(varied) > 1):
        actual = vmap(with_own, (2, 0))(np.moveaxis(XS, 0, 2), own)
        assert_close(actual, looped(with_own, XS, own))
    if varied:  # each level maps one argument, and x itself is NumPy's
        nested = jit(vmap(vmap(function, (0, None)), (None, 0)))(XS, varied)
        assert_close(nested, looped(lambda own: looped(lambda x: function(x, own), XS), varied))
        alone = partial(function, XS[0])
        assert_close(vmap(alone)(varied), looped(alone, varied))


@pytest.mark.usefixtures("wide")
@every_call
def test_grad_and_its_compositions(function, arrays):
    def loss(x, own):
        return x.sum() + loss_of(function(x, arrays | own))

    moved, gradient = differentiable(variations(arrays)), grad(loss, (0, 1))
    first = jax.device_put((XS[0], differentiable(arrays)))
    check_grads(loss, first, 1, ["rev"], eps=1e-6)
    expected = looped(gradient, XS, moved)
    assert_close(jit(gradient)(*first), gradient(*first))
    assert_close(jit(vmap(gradient))(XS, moved), expected)
    assert_close(grad(jit(lambda *given: vmap(loss)(*given).sum()), (0, 1))(XS, moved), expected)


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_every_dtype(dtype):
    def several(x):
        return axfold.sum(x, 1), axfold.minmax(x), axfold.transpose(x), axfold.mean(x, dtype="f4")

    with jax.enable_x64(dtype.itemsize == 8):
        x = jnp.asarray(abs(sample(SHAPE, np.dtype("i1"))), dtype)
        assert_same(jit(several)(x), several(x))


@pytest.mark.parametrize("dtype", [jnp.bfloat16, jnp.float32])
def test_a_gradient_has_the_dtype_of_its_input(dtype):
    def loss(x, w):
        mean = axfold.mean(x, weights=np.arange(3.0), dtype=np.float32)
        scale = axfold.equalization_scale(x, [np.ones((1, 3)), w])
        return mean + axfold.transpose(x, dtype=np.float32)[0, 0] + scale[0]

    dx, dw = jit(grad(loss, (0, 1)))(jnp.ones((1, 3), dtype), jnp.full((1, 3), 4, dtype))
    assert dx.dtype == dw.dtype == dtype
    np.testing.assert_allclose(np.float32([dx, dw])[:, 0], [[0, 1 / 3, 2 / 3], [0.25, 0, 0]], 0.01)


@pytest.mark.usefixtures("wide")
@pytest.mark.parametrize("name", ["mean", "std", "norm_l2", "cumsum", "transpose"])
def test_complex_numbers(name):
    z, function = jnp.asarray(XS[0] + 1j * XS[1]), getattr(axfold, name)
    assert_same(jit(function)(z), function(z))
    assert_close(vmap(function)(z[:2]), looped(function, z))
    check_grads(function, (z,), 1, ["rev"])


def test_subnormals_are_kept():
    x = jnp.asarray(np.full(100_000, 1e-45, np.float32))
    assert_same_bits(jit(axfold.sum)(x), axfold.sum(np.asarray(x)))


def test_an_unused_result_spreads_no_nan():
    slopes = grad(lambda x: axfold.moments(x)[0])(jnp.array([1, jnp.inf]))
    assert slopes.tolist() == [0.5, 0.5]


def test_control_flow_and_rematerialization():
    def loss(x):
        step = jax.checkpoint(lambda total, row: (total + axfold.norm_l2(row), None))
        return jax.lax.scan(step, 0.0, x)[0]

    x = jnp.array([[3.0, 4], [0, 2]])
    np.testing.assert_allclose(jit(grad(loss))(x), [[0.6, 0.8], [0, 1]], 1e-6)


def test_several_devices(run_python):
    code = """
        import jax
        from jax.sharding import Mesh, NamedSharding, PartitionSpec as P
        mesh = Mesh(jax.devices(), "rows")
        x = jax.device_put(np.arange(8.0).reshape(4, 2), NamedSharding(mesh, P("rows")))

        @jax.shard_map(mesh=mesh, in_specs=(P("rows"), P()), out_specs=P())
        def total(x, weights):
            return jax.lax.psum(axfold.sum(x, weights=weights), "rows")

        dx, dweights = jax.jit(jax.grad(total, (0, 1)))(x, np.array([1.0, 2]))
        print(jax.jit(axfold.sum)(x), dx[3], dweights, total(x, jax.numpy.ones(2)))
    """
    assert run_python(code, JAX_NUM_CPU_DEVICES="2") == "28.0 [1. 2.] [12. 16.] 28.0"


def test_a_gradient_is_sharded_as_its_input_on_an_explicit_mesh(run_python):
    code = """
        import jax
        from jax.sharding import AxisType, NamedSharding, PartitionSpec as P
        mesh = jax.make_mesh((2,), ("rows",), (AxisType.Explicit,))
        values = np.arange(1, 13, dtype="f4").reshape(4, 3)
        x = jax.device_put(values, NamedSharding(mesh, P("rows")))
        for function in (
            lambda x: axfold.topk(x, 2)[0],
            lambda x: axfold.mean(x, 1, weights=x),
            lambda x: axfold.equalization_scale(x, [x, x], alpha=0.25),
            axfold.cumsum,
            axfold.transpose,
        ):
            gradient = jax.jit(jax.grad(lambda x: function(x).sum()))
            expected = gradient(values)
            with jax.set_mesh(mesh):
                dx = gradient(x)
            np.testing.assert_array_equal(dx, expected)
            print(dx.sharding.spec[0], end=" ")
    """
    assert run_python(code, JAX_NUM_CPU_DEVICES="2").split() == ["rows"] * 5


def test_empty_batches_and_slices():
    assert vmap(axfold.argmax)(jnp.ones((0, 3))).shape == (0,)
    assert jit(partial(axfold.sum, axis=1))(jnp.ones((2, 0))).tolist() == [0, 0]


def test_python_numbers_stay_weak():
    halves = jnp.ones(3, jnp.bfloat16)
    assert_same_bits(jit(partial(axfold.sum, weights=2.5))(halves), jnp.bfloat16(7.5))
    assert jit(axfold.quantile)(jnp.arange(3, dtype=jnp.bfloat16), 0.5).dtype == jnp.bfloat16


def test_labels_that_are_known_need_no_groups():
    function = jit(lambda x: axfold.group_reduce(x, [2, 0, 2], "sum"))
    assert function(jnp.ones(3)).tolist() == [1, 0, 2]


def test_the_kernel_reads_and_writes_xlas_memory(monkeypatch):
    addresses, run = [], _native.run

    def watched(name, x, options, arrays):
        addresses.append((x.ctypes.data, arrays["out"].ctypes.data))
        return run(name, x, options, arrays)

    monkeypatch.setattr(_native, "run", watched)
    x = jnp.ones((300, 200))
    y = jit(axfold.transpose)(x).block_until_ready()
    assert addresses == [(x.unsafe_buffer_pointer(), y.unsafe_buffer_pointer())]


def test_calls_that_differ_only_in_a_sign_are_not_confused():
    for initial in 0.0, -0.0:
        result = vmap(partial(axfold.max, initial=initial))(-jnp.ones((1, 1)))
        assert_same_bits(result, np.float32([initial]))


def test_options_that_print_alike_are_not_confused():
    x = jnp.arange(1.0, 7).reshape(1, 2, 3)
    with np.printoptions(precision=1):
        for number in jnp.float32(0.51), jnp.float32(0.52):
            for call in (
                partial(axfold.var, correction=number),
                partial(axfold.equalization_scale, w=x[0], alpha=number),
            ):
                assert_same_bits(vmap(call)(x)[0], call(x[0]))


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (vmap(partial(axfold.sum, axis=1)), np.exceptions.AxisError, r"sum: axis 1 .* \(3,\)"),
        (jit(lambda x: axfold.topk(x, 1.5)), TypeError, "topk: k is 1.5"),
        (jit(lambda x: axfold.topk(x, 4)), ValueError, "topk: k is 4"),
        (jit(lambda x: axfold.quantile(x, [2.0])), ValueError, "quantile: q"),
        (jit(lambda x: axfold.sum(x, initial=x[0, 0])), TypeError, "sum: initial is a JAX tracer"),
        (jit(lambda x: axfold.var(x, ddof=x[0, 0])), TypeError, "var: ddof is a JAX tracer"),
        (lambda _: axfold.sum(jax.random.key(0)), TypeError, "sum: x has dtype key"),
        (jit(lambda x: axfold.sum(x, out=x)), TypeError, "sum: out is given"),
        (
            jit(lambda x: axfold.group_reduce(x, x[:, 0].astype(int), "sum")),
            TypeError,
            "group_reduce: groups is None",
        ),
        (grad(lambda x: axfold.quantile(x, x[0, 0])), TypeError, "quantile: q requires a grad"),
        (jax.jacrev(grad(axfold.var)), NotImplementedError, "var: a second derivative"),
        (jit(axfold.ChannelRange().update), TypeError, "update: the input is a JAX tracer"),
        # What depends on the values is found as the program runs.
        (jit(lambda x: axfold.max(x, where=x < 0)), Exception, "max: "),
        (jit(lambda x: axfold.sum(x.astype(int) << 30)), Exception, "sum: .* does not fit int32"),
    ],
)
def test_mistakes_are_named(call, error, message):
    with pytest.raises(error, match=message):
        jax.block_until_ready(call(jnp.ones((2, 3))))
