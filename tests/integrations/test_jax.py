import jax
import jax.numpy as jnp
import numpy as np
import pytest
from calls import DTYPES, REDUCTIONS, assert_same_bits, calls_with_options, results, sample

import axfold
from axfold import _native
from axfold._jax.narrowing import narrowed


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_results_are_those_of_numpy_arrays(dtype):
    x = sample((3, 4, 5), dtype)
    calls = [(name, axis) for name in REDUCTIONS for axis in (None, (0, -1))]
    calls += [("transpose", (1, -1, 0)), ("equalization_scale", x[0])]
    with jax.enable_x64():
        for name, argument in calls:
            actual = results(name, jax.device_put(x), argument)
            for ours, expected in zip(actual, results(name, x, argument), strict=True):
                assert isinstance(ours, jax.Array)
                assert_same_bits(ours, expected)


def test_the_options_and_complex_numbers():
    x = sample((3, 4, 5), np.dtype("f4"))
    calls = [(x, *call) for call in calls_with_options(x)]
    calls += [(x * (1 - 2j), name, {}) for name in ("mean", "std", "cumsum")]
    with jax.enable_x64():
        for values, name, options in calls:
            placed = {
                k: jax.device_put(v) if type(v) is np.ndarray else v for k, v in options.items()
            }
            actual = results(name, jax.device_put(values), 1, **placed)
            for ours, expected in zip(actual, results(name, values, 1, **options), strict=True):
                assert isinstance(ours, jax.Array)
                assert_same_bits(ours, expected)


@pytest.mark.parametrize("dtype", [jnp.float32, jnp.bfloat16])
def test_the_kernel_reads_and_writes_jax_memory(dtype, monkeypatch):
    addresses = []
    run = _native.run

    def watched(name, x, options, arrays):
        result = run(name, x, options, arrays)
        addresses.append((x.ctypes.data, result.ctypes.data))
        return result

    monkeypatch.setattr(_native, "run", watched)
    x = jnp.ones((300, 200), dtype)
    y = axfold.transpose(x)
    assert addresses[-1] == (x.unsafe_buffer_pointer(), y.unsafe_buffer_pointer())


def test_32_bit_mode_narrows_only_what_fits():
    assert axfold.argmax(jnp.arange(3.0)).dtype == jnp.int32
    with pytest.raises(OverflowError, match="sum: the result 4294967296 does not fit int32"):
        axfold.sum(jnp.full(4, 2**30))


def test_a_result_that_stays_on_its_device_is_narrowed_alike():
    with jax.enable_x64():
        assert_same_bits(narrowed("sum", jnp.array([-(2**31)])), jnp.int32([-(2**31)]))
        with pytest.raises(OverflowError, match="sum: the result 2147483648 does not fit int32"):
            narrowed("sum", jnp.array([1, 2**31]))


def test_a_result_is_committed_only_if_an_input_was(run_python):
    code = """
        import jax
        free, second = jax.numpy.ones((2, 3)), jax.devices()[1]
        bound = jax.device_put(free, second)
        for call in axfold.sum, axfold.transpose, jax.jit(axfold.sum), jax.grad(axfold.var):
            assert not call(free).committed
            assert call(bound).committed and call(bound).device == second
        print(axfold.sum(free, weights=bound).device == second)
    """
    assert run_python(code, JAX_NUM_CPU_DEVICES="2") == "True"


def test_out_is_refused():
    with pytest.raises(TypeError, match="sum: out is given"):
        axfold.sum(jnp.ones(3), out=jnp.ones(()))
