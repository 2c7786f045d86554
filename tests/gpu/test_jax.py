"""The lifetimes of memory under JAX, with its 64-bit mode off."""

import numpy as np
import pytest

import axfold


@pytest.fixture
def jax():
    import jax

    with jax.enable_x64(False):
        yield jax


def put(jax, x):
    return jax.device_put(x, jax.devices("gpu")[0])


def test_narrowed_results_in_a_row_each_keep_their_values(jax):
    x = np.eye(64, dtype=np.float32)
    inputs = [put(jax, np.roll(x, shift, 1)) for shift in range(8)]
    for shift, places in enumerate([axfold.argmax(each, 1) for each in inputs]):
        assert places.dtype == np.int32
        assert places.tolist() == np.roll(np.arange(64), -shift).tolist()


def test_a_result_that_does_not_fit_is_refused(jax):
    with pytest.raises(OverflowError, match="sum: the result 4294967296 does not fit int32"):
        axfold.sum(put(jax, np.full(4, 2**30, np.int32)))


@pytest.mark.filterwarnings("error")
def test_an_input_can_be_donated_at_once(jax):
    step = jax.jit(lambda x: x + 1, donate_argnums=0)
    x = step(put(jax, np.zeros(1000, np.float32)))
    for count in range(1, 200):
        total, donated = axfold.sum(x), x
        x = step(donated)
        assert donated.is_deleted() and total == 1000 * count


def test_no_input_is_held_after_a_call(jax, emulation):
    x = put(jax, np.ones(1000, np.float32))
    for _ in range(50):
        axfold.sum(x)
        assert emulation.open_loans() == 0
    with pytest.raises(np.exceptions.AxisError) as kept_with_its_frames:
        axfold.sum(x, 1)
    assert kept_with_its_frames.tb is not None and emulation.open_loans() == 0
