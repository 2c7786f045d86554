"""The back end for whatever `numpy.asarray` takes: lists, scalars, subclasses, buffers, tables."""

from functools import partial

from . import _native
from ._conversion import as_ndarray
from ._signature import Arrays, Options, with_inputs
from ._types import Array


def run(name: str, x: Array, options: Options, arrays: Arrays) -> Array:
    convert = partial(as_ndarray, name)
    return _native.run(name, convert(x), options, with_inputs(convert, arrays))
