"""`axfold info`: what this build has, and what it finds on this machine."""

from argparse import Namespace
from collections.abc import Iterator

import axfold
from axfold._native import cuda


def _gpu_lines() -> Iterator[tuple[str, str]]:
    try:
        count = cuda.count_gpus()
    except RuntimeError as error:
        yield "gpu", f"none ({error})"
        return
    for device in range(count):
        try:
            model = cuda.describe_gpu(device)
        except RuntimeError as error:
            yield f"gpu {device}", f"cannot be used ({error})"
            continue
        try:
            cuda.check_kernels_load(device)
        except (MemoryError, RuntimeError) as error:
            yield f"gpu {device}", f"{model}: cannot be used ({error})"
        else:
            yield f"gpu {device}", f"{model}: ready"


def info(_: Namespace) -> None:
    print(f"version     {axfold.__version__}")
    print(f"cpu target  {axfold.cpu_target()}")
    print(f"threads     {axfold.get_num_threads()}")
    print(f"cuda        {cuda.describe_build()}", flush=True)  # a faulty driver can hang
    for label, state in _gpu_lines():
        print(f"{label:12}{state}", flush=True)
