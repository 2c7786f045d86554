"""A tour of axfold, checked against NumPy and timed beside it: tour.py [ARRAY.npy]."""

import sys
import timeit
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

import axfold
from caffe2.python import core, workspace

Array = NDArray[Any]


def load(path: str) -> Array:
    """The user's array, as a matrix of rows by its last axis."""
    try:
        x = np.lib.format.open_memmap(path, mode="r")
    except (OSError, ValueError) as error:
        sys.exit(f"tour: cannot read {path} as a .npy file of numbers: {error}")
    if x.dtype.kind not in "biuf" or x.dtype.itemsize > 8 or x.size == 0:
        sys.exit(f"tour: {path} is {x.dtype} {x.shape}; expected at least one real number")
    return np.atleast_2d(np.asarray(x))


def compare(
    title: str, ours: Callable[[], Any], numpy: Callable[[], Any], exact: Any, scale: Any = 0
) -> bool:
    """Prints both times. `exact` is NumPy's answer in float64, and `scale` what errors go by."""
    result = np.asarray(ours())
    if result.dtype.kind == "f":
        exact = np.asarray(exact).astype(result.dtype)
        kind = np.finfo(result.dtype)
        tolerance = (
            max(4 * kind.eps, 1e-9) * np.nan_to_num(scale, posinf=0) + kind.smallest_subnormal
        )
        # Before NumPy 2, isclose cannot take an array of tolerances where there are NaNs.
        equal = np.isclose(result, exact, rtol=0, atol=0, equal_nan=True)
        right = bool((equal | (np.abs(result - exact) <= tolerance)).all())
    else:
        right = np.array_equal(result, exact)
    own, other = (min(timeit.repeat(call, number=1, repeat=5)) * 1e3 for call in (ours, numpy))
    print(f"{title:24}{own:10.3f}{other:10.3f}{other / own:9.1f}x  {'ok' if right else 'WRONG'}")
    return right


def show_arrays(x: Array) -> list[bool]:
    wide = x.astype(np.float64)
    size = np.abs(wide)
    total = wide.sum(0) if x.dtype.kind == "f" else x.sum(0)
    norms = np.hypot.reduce(size, -1)
    medians = np.median(wide / 2, 0) * 2  # whose sum of two may not overflow
    return [
        compare("sum, first axis", lambda: axfold.sum(x, 0), lambda: x.sum(0), total, size.sum(0)),
        compare(
            "mean, last axis",
            lambda: axfold.mean(x, -1),
            lambda: x.mean(-1),
            wide.mean(-1),
            size.mean(-1),
        ),
        compare(
            "norm_l2, last axis",
            lambda: axfold.norm_l2(x, -1),
            lambda: np.linalg.norm(x, axis=-1),
            norms,
            norms,
        ),
        compare("max of all", lambda: axfold.max(x), x.max, x.max()),
        compare(
            "argmax, first axis", lambda: axfold.argmax(x, 0), lambda: x.argmax(0), x.argmax(0)
        ),
        compare(
            "median, first axis",
            lambda: axfold.median(x, 0),
            lambda: np.median(x, 0),
            medians,
            np.abs(medians),
        ),
        compare("transpose", lambda: axfold.transpose(x), lambda: x.T.copy(), x.T),
    ]


def show_scales(x: Array) -> bool:
    w = np.random.default_rng(1).standard_normal((8, x.shape[-1]), np.float32)

    def scales(values: Array) -> Any:
        peaks = np.abs(values).max(tuple(range(x.ndim - 1)))
        return np.where(peaks == 0, 1, np.sqrt(np.abs(w).max(0) / peaks))

    exact = scales(x.astype(np.float64))
    return compare(
        "equalization_scale",
        lambda: axfold.equalization_scale(x, w),
        lambda: scales(x),
        exact,
        exact,
    )


def show_operator(x: Array) -> bool:
    """ReduceMean over the last axis and its gradient, as a Caffe2 net."""
    values = x.astype(np.float32)
    workspace.FeedBlob("x", values)
    net = core.Net("tour")
    gradients = net.AddGradientOperators([net.ReduceMean(["x"], ["y"], axes=[x.ndim - 1])])
    workspace.CreateNet(net)

    def ours() -> Any:
        workspace.RunNet(net)
        return workspace.FetchBlob(gradients["x"])

    def numpy() -> Any:
        dy = np.ones_like(values.mean(-1, keepdims=True))
        return np.broadcast_to(dy / x.shape[-1], x.shape).copy()

    return compare("ReduceMean and gradient", ours, numpy, numpy(), 1 / x.shape[-1])


def main() -> None:
    warnings.simplefilter("ignore", RuntimeWarning)  # NumPy's, on overflow and NaN
    if len(sys.argv) > 1:
        x = load(sys.argv[1])
    else:
        x = np.random.default_rng(0).standard_normal((64, 256, 384), np.float32)
    machine = f"{axfold.cpu_target()}, {axfold.get_num_threads()} threads"
    print(f"\naxfold {axfold.__version__}, {machine}; {x.dtype} {x.shape}\n")
    print(f"{'milliseconds':24}{'axfold':>10}{'NumPy':>10}{'speed-up':>10}")
    sys.exit(not all([*show_arrays(x), show_scales(x), show_operator(x)]))


if __name__ == "__main__":
    main()
