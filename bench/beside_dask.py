"""axfold beside Dask's own reductions, on a memory-mapped array larger than the workers' memory."""

import argparse
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import dask.array as da
import numpy as np
from distributed import Client, LocalCluster

import axfold

COLUMNS = 4096
CHUNK_ROWS = 2048  # 32 MiB of float32
WORKERS = 2
WORKER_MEMORY = 512 << 20


def write_array(path: Path, rows: int) -> None:
    rng = np.random.default_rng(0)
    array = np.lib.format.open_memmap(path, "w+", np.float32, (rows, COLUMNS))
    for start in range(0, rows, CHUNK_ROWS):
        rng.random(dtype=np.float32, out=array[start : start + CHUNK_ROWS])
    array.flush()


def mapped_chunk(path: Path, block_id: tuple[int, ...] = ()) -> np.ndarray:
    """Each task maps the file itself, so no chunk travels and finished ones leave memory."""
    start = block_id[0] * CHUNK_ROWS
    return np.asarray(np.load(path, mmap_mode="r")[start : start + CHUNK_ROWS])


def timed(function: Callable[..., da.Array], x: da.Array) -> tuple[float, np.ndarray]:
    start = time.perf_counter()
    result = function(x, axis=0).compute()
    return time.perf_counter() - start, result


def compare(name: str, x: da.Array, repeats: int) -> None:
    functions = getattr(da, name), getattr(axfold, name)
    for function in functions:
        timed(function, x[: 2 * WORKERS * CHUNK_ROWS])  # the workers import what they need
    rounds = [[timed(function, x) for function in functions] for _ in range(repeats)]
    (_, expected), (_, actual) = rounds[0]
    np.testing.assert_allclose(actual, expected, rtol=0 if name == "argmax" else 1e-4)
    theirs, ours = (statistics.median(pair[i][0] for pair in rounds) for i in (0, 1))
    print(f"{name:8} Dask {theirs:6.2f} s   axfold {ours:6.2f} s   {theirs / ours:4.1f} times")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gibibytes", type=int, default=4)
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    count = (options.gibibytes << 30) // (CHUNK_ROWS * COLUMNS * 4)

    cluster = LocalCluster(
        n_workers=WORKERS,
        threads_per_worker=1,
        memory_limit=WORKER_MEMORY,
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
    )
    with cluster, Client(cluster), tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "array.npy")
        write_array(path, count * CHUNK_ROWS)
        chunks = ((CHUNK_ROWS,) * count, (COLUMNS,))
        x = da.map_blocks(mapped_chunk, path, chunks=chunks, meta=np.empty((0, 0), np.float32))
        print(f"float32 {x.shape}, axis 0; {WORKERS} workers of {WORKER_MEMORY >> 20} MiB")
        for name in "sum", "mean", "nanmean", "var", "argmax":
            compare(name, x, options.repeats)


if __name__ == "__main__":
    main()
