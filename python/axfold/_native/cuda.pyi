from collections.abc import Callable
from typing import Any

def is_built() -> bool: ...
def device_count() -> int: ...
def cudnn_version() -> int: ...

class Kernels:
    """The back end for one call on a GPU; bindings/gpu_arrays.h describes the arguments."""

    def __init__(
        self,
        device: int,
        stream: int,
        to_dlpack: Callable[[Any], object],
        empty: Callable[[list[int], str | None], Any] | None,
        /,
    ) -> None: ...
    def reduce(
        self,
        name: str,
        x: Any,
        axis: Any,
        keepdims: bool,
        out: Any,
        dtype: Any,
        correction: float | None,
        /,
    ) -> Any: ...
    def reduce_twice(self, name: str, x: Any, axis: Any, keepdims: bool, /) -> tuple[Any, Any]: ...
    def reduce_backward(
        self, name: str, x: Any, axis: Any, y: Any, dy: Any, correction: float | None, out: Any, /
    ) -> Any: ...
    def transpose(self, x: Any, axes: Any, out: Any, /) -> Any: ...
    def equalization_scale(self, x: Any, weights: tuple[Any, ...], alpha: float, /) -> Any: ...
    def synchronize(self) -> None: ...
