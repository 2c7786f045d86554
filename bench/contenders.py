"""How each library runs a case. Each function prepares a call, and returns it to be timed."""

import math
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from ceiling import THREADS

Array: TypeAlias = Any
Axes: TypeAlias = tuple[int, ...]
Call: TypeAlias = Callable[[], Array]
Empty: TypeAlias = Callable[[Array, Axes], Array]  # makes the `out` of a transpose


class NotOffered(Exception):
    """The library has no such call."""


def empty_transpose(x: Array, axes: Axes) -> Array:
    """Like all of NumPy's functions here, it hands a CuPy array over to CuPy."""
    return np.empty_like(x, shape=[x.shape[a] for a in axes], order="C")


def numpy_call(op: str, x: Array, axes: Axes, w: Array, xp: Any = np) -> Call:
    if op == "transpose":
        out = empty_transpose(x, axes)
        return lambda: (np.copyto(out, x.transpose(axes)), out)[1]
    if op == "transpose_new":
        return lambda: x.transpose(axes).copy()
    if op == "equalization_scale":
        return lambda: xp.sqrt(xp.abs(w).max(0) / xp.abs(x).max(0))
    if op == "norm_l1":
        return lambda: xp.abs(x).sum(axes)
    if op == "norm_l2":
        return lambda: xp.sqrt((x * x).sum(axes))
    if op == "nanmean":
        return lambda: xp.nanmean(x, axes)
    if op == "logsumexp":

        def logsumexp() -> Array:
            top = x.max(axes, keepdims=True)
            return xp.log(xp.exp(x - top).sum(axes)) + top.squeeze(axes)

        return logsumexp
    method, axis = getattr(x, op), axes[0] if op.startswith("arg") else axes
    return lambda: method(axis)


def torch_call(op: str, x: Array, axes: Axes, w: Array) -> Call:
    import torch

    torch.set_num_threads(THREADS)
    if min(x.strides) < 0:
        raise NotOffered
    t, u = torch.from_dlpack(x), None if w is None else torch.from_dlpack(w)
    return tensor_call(op, t, axes, u, lambda *_: torch.from_dlpack(empty_transpose(x, axes)))


def tensor_call(op: str, t: Array, axes: Axes, u: Array, empty: Empty) -> Call:
    import torch

    if op == "var" and not t.is_floating_point():
        raise NotOffered
    if op == "transpose":
        out = empty(t, axes)
        return lambda: out.copy_(t.permute(axes))
    if op == "transpose_new":
        return lambda: t.permute(axes).contiguous()
    if op == "equalization_scale":

        def peak(a: Array) -> Array:
            return torch.maximum(a.amax(0), -a.amin(0))

        return lambda: torch.sqrt(peak(u) / peak(t))
    if op.startswith("norm"):
        return lambda: torch.linalg.vector_norm(t, int(op[-1]), axes)
    if op == "var":
        return lambda: torch.var(t, axes, correction=0)
    function = getattr(torch, {"max": "amax", "min": "amin"}.get(op, op))
    axis = axes[0] if op.startswith("arg") else axes
    return lambda: function(t, axis)


def jax_function(op: str, axes: Axes) -> Callable[[Array, Array], Array]:
    import jax

    if op.startswith("transpose"):
        return jax.jit(lambda a, b: a.transpose(axes))
    return jax.jit(lambda a, b: numpy_call(op, a, axes, b, jax.numpy)())


def jax_call(op: str, x: Array, axes: Axes, w: Array) -> Call:
    import jax

    if not x.flags.c_contiguous:
        raise NotOffered  # JAX would time a packed copy, not the view
    jax.config.update("jax_enable_x64", True)
    function = jax_function(op, axes)
    a, b = jax.tree.map(jax.numpy.asarray, (x, w))
    return lambda: function(a, b).block_until_ready()


def numbagg_call(op: str, x: Array, axes: Axes, w: Array) -> Call:
    import numbagg

    if not op.startswith("nan"):
        raise NotOffered
    function = getattr(numbagg, op)
    return lambda: function(x, axis=axes)


def cv2_call(op: str, x: Array, axes: Axes, w: Array) -> Call:
    import cv2

    cv2.setNumThreads(THREADS)
    if op == "transpose" and x.strides[-1] == -1 and x.shape[2:] == (3,) and axes == (0, 1, 2):
        image, out = x[..., ::-1], np.empty(x.shape, x.dtype)
        return lambda: cv2.cvtColor(image, cv2.COLOR_BGR2RGB, out)
    if not x.flags.c_contiguous or x.dtype in (np.float16, np.int64):
        raise NotOffered
    is_image = x.ndim == 2 or (x.ndim == 3 and x.shape[2] <= 4)
    if op == "transpose" and is_image and axes == (1, 0, 2)[: x.ndim]:
        out = empty_transpose(x, axes)
        return lambda: cv2.transpose(x, out)
    if op == "var" and is_image and axes == (0, 1):
        return lambda: cv2.meanStdDev(x)[1].reshape(x.shape[2:]) ** 2

    # The rest reduce the rows or the columns of a matrix.
    kept = [n for a, n in enumerate(x.shape) if a not in axes]
    if axes == tuple(range(len(axes))):
        matrix, dimension = x.reshape(-1, math.prod(kept)), 0
    elif axes == tuple(range(len(kept), x.ndim)):
        matrix, dimension = x.reshape(math.prod(kept), -1), 1
    else:
        raise NotOffered
    if op in ("argmin", "argmax"):
        function = cv2.reduceArgMax if op == "argmax" else cv2.reduceArgMin
        return lambda: function(matrix, dimension).reshape(kept)
    kinds = {
        "sum": cv2.REDUCE_SUM,
        "mean": cv2.REDUCE_AVG,
        "min": cv2.REDUCE_MIN,
        "max": cv2.REDUCE_MAX,
    }
    if op not in kinds or x.dtype == np.int32:
        raise NotOffered
    depth = cv2.CV_32S if op == "sum" and x.dtype == np.uint8 else -1
    return lambda: cv2.reduce(matrix, dimension, kinds[op], dtype=depth).reshape(kept)


OPERATOR_NAMES = {
    "sum": "ReduceSum", "mean": "ReduceMean", "min": "ReduceMin", "max": "ReduceMax",
    "norm_l1": "ReduceL1", "norm_l2": "ReduceL2", "argmax": "ArgMax", "argmin": "ArgMin",
    "transpose": "Transpose", "transpose_new": "Transpose", "logsumexp": "ReduceLogSumExp",
}  # fmt: skip


def onnxruntime_call(op: str, x: Array, axes: Axes, w: Array) -> Call:
    import onnxruntime
    from onnx import helper, numpy_helper

    if op not in OPERATOR_NAMES or (op == "sum" and x.itemsize == 1):  # ONNX sums no bytes
        raise NotOffered
    name, constants = OPERATOR_NAMES[op], []
    if op.startswith("transpose"):
        node = helper.make_node(name, ["x"], ["y"], perm=axes)
    elif op.startswith("arg"):
        node = helper.make_node(name, ["x"], ["y"], axis=axes[0], keepdims=0)
    else:
        node = helper.make_node(name, ["x", "axes"], ["y"], keepdims=0)
        constants = [numpy_helper.from_array(np.array(axes, np.int64), "axes")]
    given = helper.make_tensor_value_info("x", helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
    graph = helper.make_graph(
        [node], "g", [given], [helper.make_empty_tensor_value_info("y")], constants
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 20)], ir_version=9)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = THREADS, 4
    try:
        session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    except onnxruntime.capi.onnxruntime_pybind11_state.NotImplemented:
        raise NotOffered from None  # for this dtype
    return lambda: session.run(None, {"x": x})[0]


def axfold_call(op: str, x: Array, axes: Axes, w: Array, empty: Empty = empty_transpose) -> Call:
    import axfold

    axfold.set_num_threads(THREADS)
    function = getattr(axfold, op.removesuffix("_new"))
    if op == "transpose":
        out = empty(x, axes)
        return lambda: function(x, axes, out=out)
    if op == "equalization_scale":
        return lambda: function(x, w)
    axis = axes[0] if op.startswith("arg") else axes
    return lambda: function(x, axis)
