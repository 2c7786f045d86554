"""Equalizes a Hugging Face `transformers` model for int8. It needs the extra `equalize`.

A few activation channels are far larger than the rest, and waste the range of int8. `equalize`
scales them down in the layer that makes them, and up in every weight that reads them.
`export_int8` writes the int8 model, for ONNX Runtime.
"""

from ._equalize import Equalization, equalize
from ._export import export_int8
from ._families import FAMILIES, Family

__all__ = ["FAMILIES", "Equalization", "Family", "equalize", "export_int8"]
