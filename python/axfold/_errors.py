"""What the extension raises for an axis that is out of range."""

from typing import Any

import numpy as np


class AxisError(np.exceptions.AxisError):
    """NumPy's own has either a message of ours or its `axis` and `ndim`. This has both."""

    def __init__(self, message: str, axis: int, ndim: int) -> None:
        super().__init__(axis, ndim)
        self.args = (message,)

    def __str__(self) -> str:
        return str(self.args[0])

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (str(self), self.axis, self.ndim), self.__dict__
