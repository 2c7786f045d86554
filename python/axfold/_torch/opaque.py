"""For `torch.func` inside torch.compile. Importing this imports the compiler."""

import torch
from torch import Tensor

from .._signature import Arrays, Options
from .._types import Array
from .routes import route


def opaque_route(name: str, x: Tensor, options: Options, arrays: Arrays) -> Array:
    """Dynamo cannot follow an autograd function through a transform, but its back ends can."""
    return route(name, x, options, arrays)


torch.compiler.allow_in_graph(opaque_route)
