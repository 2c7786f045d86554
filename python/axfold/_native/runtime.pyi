from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeAlias

from numpy.typing import NDArray

_Blob: TypeAlias = NDArray[Any] | bytes | tuple[Sequence[int], list[bytes]]
_TensorType: TypeAlias = tuple[int, list[int]]
_Gradient: TypeAlias = tuple[list[OperatorDef], list[str]]

class OperatorDef:
    def __init__(
        self,
        type: str,
        inputs: Sequence[str],
        outputs: Sequence[str],
        arguments: Sequence[tuple[str, object]],
        device: int,
        device_id: int,
        engine: str,
        name: str,
        tag: int,
        /,
    ) -> None: ...
    type: str
    inputs: list[str]
    outputs: list[str]
    arguments: list[tuple[str, object]]
    is_gradient: bool
    tag: int

class NetDef:
    def __init__(
        self,
        name: str,
        operators: Iterable[OperatorDef],
        external_inputs: Sequence[str],
        external_outputs: Sequence[str],
        /,
    ) -> None: ...

class ArgumentDoc:
    name: str
    fallback: str
    doc: str

class Schema:
    type: str
    doc: str
    inputs: str
    outputs: str
    arguments: list[ArgumentDoc]
    has_gradient: bool

class Workspace:
    def __init__(self, parent: Workspace | None) -> None: ...
    def names(self) -> list[str]: ...
    def create(self, name: str, /) -> None: ...
    def has(self, name: str, /) -> bool: ...
    def has_tensor(self, name: str, /) -> bool: ...
    def remove(self, name: str, /) -> bool: ...
    def feed(self, name: str, value: _Blob, gpu: int, /) -> None: ...
    def fetch(self, name: str, /) -> _Blob | None: ...
    def run_once(self, definition: OperatorDef | NetDef, /) -> None: ...

class Net:
    def __init__(self, definition: NetDef, workspace: Workspace, /) -> None: ...
    def run(self) -> None: ...
    def run_operator(self, index: int, /) -> None: ...

def operator_types() -> list[str]: ...
def find_schema(type: str, /) -> Schema | None: ...
def infer_types(
    operators: Sequence[OperatorDef], types: dict[str, _TensorType], start: Workspace, /
) -> tuple[dict[str, _TensorType], list[tuple[list[_TensorType], str]]]: ...
def gradient_of(forward: OperatorDef, output_gradients: Sequence[str], /) -> _Gradient: ...
def backward_pass(
    forward: Sequence[OperatorDef],
    seeds: Sequence[tuple[str, str]],
    custom: Callable[[int, list[str]], _Gradient | None],
    /,
) -> tuple[list[OperatorDef], dict[str, str]]: ...
