"""Feeding, running and fetching, in the current workspace."""

import time
import weakref
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

from axfold._native import cuda, runtime
from caffe2.proto.caffe2_pb2 import CUDA, DeviceOption, NetDef, OperatorDef, TensorProto
from caffe2.python import _objects as C
from caffe2.python import scope
from caffe2.python._definitions import HoldsNetDef, NetLike, as_message, as_net_def, native_operator
from caffe2.python._operators import BlobName, name_of
from caffe2.python._turns import in_turn

Workspace = C.Workspace

has_gpu_support: bool
has_cuda_support: bool
has_hip_support = False
GpuDeviceType = CUDA


def __getattr__(name: str) -> bool:
    """To count GPUs starts CUDA, which a child forked later could not use, so it is put off."""
    if name in ("has_gpu_support", "has_cuda_support"):
        return NumCudaDevices() > 0
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def NumCudaDevices() -> int:
    return cuda.device_count()


NumGpuDevices = NumCudaDevices


def GetCuDNNVersion() -> int:
    return cuda.cudnn_version()


def GlobalInit(args: Sequence[str]) -> None:
    """Accepted for compatibility. axfold has no flags to set."""


def RootFolder() -> str:
    return "."


def RegisteredOperators() -> list[str]:
    return runtime.operator_types()


_current_name: str
_current: C.Workspace
_workspaces: dict[str, C.Workspace] = {}


def _make_current(name: str, workspace: C.Workspace) -> None:
    global _current_name, _current
    _current_name, _current, _workspaces[name] = name, workspace, workspace
    C._current.reference = weakref.ref(workspace)


_make_current("default", Workspace())


def CurrentWorkspace() -> str:
    return _current_name


def Workspaces() -> list[str]:
    return list(_workspaces)


def SwitchWorkspace(name: str | bytes, create_if_missing: bool | None = None) -> None:
    name = name_of(name)
    if name not in _workspaces and not create_if_missing:
        raise RuntimeError(f"workspace {name!r} does not exist; pass create_if_missing=True")
    _make_current(name, _workspaces.get(name) or Workspace())


@contextmanager
def WorkspaceGuard(name: str | bytes) -> Iterator[None]:
    outer = CurrentWorkspace()
    SwitchWorkspace(name, True)
    try:
        yield
    finally:
        SwitchWorkspace(outer)


def ResetWorkspace(root_folder: str | None = None) -> bool:
    """Drop every blob and net of the current workspace."""
    _make_current(_current_name, Workspace())
    return True


def Blobs() -> list[str]:
    return _current._native.names()


def HasBlob(name: BlobName) -> bool:
    return _current.has_blob(name)


def CreateBlob(name: BlobName) -> bool:
    _current.create_blob(name)
    return True


def FeedBlob(name: BlobName, arr: object, device_option: DeviceOption | None = None) -> bool:
    """Copy in an array, a `TensorProto` or a string."""
    if device_option is None:
        device_option = scope.CurrentDeviceScope()
    return _current.feed_blob(name, arr, device_option)


def FetchBlob(name: BlobName) -> Any:
    return _current.fetch_blob(name)


def FetchBlobs(names: Iterable[BlobName]) -> list[Any]:
    return [FetchBlob(name) for name in names]


def SerializeBlob(name: BlobName) -> bytes:
    return C.Blob(_current, name_of(name)).serialize(name)


def DeserializeBlob(name: BlobName, data: bytes) -> None:
    C.Blob(_current, name_of(name)).deserialize(data)


class _BlobValues:
    """The current workspace as a dict, in which to get is to fetch and to set is to feed."""

    def __getitem__(self, name: BlobName) -> Any:
        return FetchBlob(name)

    def __setitem__(self, name: BlobName, value: object) -> None:
        FeedBlob(name, value)

    def __contains__(self, name: BlobName) -> bool:
        return HasBlob(name)

    def __iter__(self) -> Iterator[str]:
        return iter(Blobs())

    def __len__(self) -> int:
        return len(Blobs())


blobs = _BlobValues()


def RunOperatorOnce(op: OperatorDef | bytes) -> bool:
    _current.run(as_message(OperatorDef, op))
    return True


def RunOperatorsOnce(ops: Iterable[OperatorDef | bytes]) -> bool:
    return all(map(RunOperatorOnce, ops))


def RunNetOnce(net: NetLike) -> bool:
    _current.run(as_net_def(net))
    return True


def CreateNet(
    net: NetLike, overwrite: bool = False, input_blobs: Iterable[BlobName] | None = None
) -> bool:
    """Check a net and keep it for `RunNet`. Its inputs must exist, or be among `input_blobs`."""
    created = [name for name in input_blobs or [] if not HasBlob(name) and CreateBlob(name)]
    try:
        _current.create_net(net, overwrite)
    except Exception:
        for name in created:
            _current.remove_blob(name)
        raise
    return True


def GetNetName(net: BlobName | HoldsNetDef | NetDef) -> str:
    return as_net_def(net).name if isinstance(net, NetDef | HoldsNetDef) else name_of(net)


def _created_net(net: BlobName | HoldsNetDef | NetDef) -> C.Net:
    name = GetNetName(net)
    if name not in _current.nets:
        raise RuntimeError(f"net {name!r} does not exist; call CreateNet first")
    return _current.nets[name]


def RunNet(
    name: BlobName | HoldsNetDef | NetDef, num_iter: int = 1, allow_fail: bool = False
) -> bool:
    """Run a created net. With `allow_fail`, an operator's failure gives `False`."""
    net = _created_net(name)
    try:
        for _ in range(num_iter):
            net.run()
    except RuntimeError:
        if allow_fail:
            return False
        raise
    return True


def _milliseconds(run: Callable[[], None]) -> float:
    start = time.perf_counter()
    run()
    return (time.perf_counter() - start) * 1000


def BenchmarkNet(
    name: BlobName | HoldsNetDef | NetDef, warmup_runs: int, main_runs: int, run_individual: bool
) -> list[float]:
    """The mean milliseconds of one run, and then of each operator if `run_individual`, else 0."""
    if min(warmup_runs, main_runs) < 0:
        raise RuntimeError(f"BenchmarkNet: {warmup_runs} and {main_runs} runs; expected 0 or more")
    net = _created_net(name)
    RunNet(name, warmup_runs)
    totals = [sum(_milliseconds(net.run) for _ in range(main_runs))] + [0.0] * net._operator_count
    for _ in range(main_runs if run_individual else 0):
        for index in range(net._operator_count):
            totals[1 + index] += _milliseconds(partial(net._native.run_operator, index))
    return [total / max(main_runs, 1) for total in totals]


def InferShapesAndTypes(
    nets: Iterable[NetLike],
    blob_dimensions: Mapping[Any, Sequence[int]] | None = None,
    nets_proto: bool = False,
    blob_types: Mapping[Any, int] | None = None,
) -> tuple[dict[str, list[int]], dict[str, int]]:
    """The shape and the `DataType` of each blob for which they can be inferred.

    Starts from `blob_dimensions` if given, and otherwise from the current workspace.
    """
    data_types = {name_of(blob): data_type for blob, data_type in (blob_types or {}).items()}
    given = {
        name_of(blob): (data_types.get(name_of(blob), TensorProto.FLOAT), list(shape))
        for blob, shape in (blob_dimensions or {}).items()
    }
    start = _current if blob_dimensions is None else Workspace()
    operators = [native_operator(op) for net in nets for op in as_net_def(net).op]
    inferred, _ = runtime.infer_types(operators, given, start._native)
    shapes = {name: shape for name, (_, shape) in inferred.items()}
    return shapes, {name: data_type for name, (data_type, _) in inferred.items()}


class Predictor:
    """A net and its weights, in a workspace of their own."""

    def __init__(self, init_net: NetLike, predict_net: NetLike) -> None:
        net = as_net_def(predict_net)
        self._inputs, self._outputs = net.external_input[:], net.external_output[:]
        self._workspace = Workspace()
        self._workspace.run(as_net_def(init_net))
        for name in self._inputs:
            self._workspace.create_blob(name)
        self._net = self._workspace.create_net(net)

    def run(self, inputs: Sequence[object] | Mapping[Any, object]) -> list[Any]:
        """Feed the leading external inputs, or those named, and return the external outputs.

        Threads take turns, and each gets the result of its own inputs.
        """
        if not isinstance(inputs, Mapping):
            if len(inputs) > len(self._inputs):
                raise RuntimeError(f"got {len(inputs)} inputs; the net takes {self._inputs}")
            inputs = dict(zip(self._inputs, inputs, strict=False))
        for name in inputs:
            if not self._workspace.has_blob(name):
                raise RuntimeError(f"got input {name_of(name)!r}; the net takes {self._inputs}")
        return in_turn("Predictor.run", self, partial(self._predict, inputs))

    def _predict(self, inputs: Mapping[Any, object]) -> list[Any]:
        for name, value in inputs.items():
            self._workspace.feed_blob(name, value)
        self._net.run()
        return [self._workspace.fetch_blob(name) for name in self._outputs]
