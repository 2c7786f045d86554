"""Worker processes on loopback."""

import os
import signal

import dask
import dask.array as da
import numpy as np
import pytest
from calls import REDUCTIONS, assert_same_bits, results, sample
from distributed import Client, Event, LocalCluster, get_client

PATIENCE = 120  # seconds


def all_reductions(x):
    return [part for name in REDUCTIONS for part in results(name, x, 0)]


@pytest.fixture(scope="module")
def data():
    x = sample((384, 6), np.float64)
    x[150, 0] = x[20, 0] = np.nan
    return da.from_array(x, (32, 3))


@pytest.fixture(scope="module")
def expected(data):
    return dask.compute(*all_reductions(data), scheduler="synchronous")


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}
    with LocalCluster(n_workers=3, **options) as cluster, Client(cluster) as client:
        yield client


def assert_all_same(futures, expected):
    for future, wanted in zip(futures, expected, strict=True):
        assert_same_bits(future.result(PATIENCE), wanted)


@pytest.mark.parametrize("count", [1, 3])
def test_any_number_of_workers_gives_the_same_bits(client, data, expected, count):
    workers = sorted(client.nthreads())[:count]
    futures = client.compute(all_reductions(data), workers=workers)
    assert_all_same(futures, expected)
    client.cancel(futures)


def test_a_worker_killed_on_the_way_changes_nothing(client, data, expected):
    def held_once(chunk, block_id=None):
        """The first worker to reach the middle of the array waits there to be killed."""
        if block_id == (6, 0) and not Event("reached").is_set():
            get_client().set_metadata("victim", os.getpid())
            Event("reached").set()
            signal.pause()
        return chunk

    futures = client.compute(all_reductions(data.map_blocks(held_once, meta=data._meta)))
    assert Event("reached").wait(PATIENCE)
    victim = client.get_metadata("victim")
    assert victim in client.run(os.getpid).values()
    assert not any(future.done() for future in futures)
    os.kill(victim, signal.SIGKILL)
    assert_all_same(futures, expected)
