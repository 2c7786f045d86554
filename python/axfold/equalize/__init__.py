"""Equalizes a Hugging Face `transformers` model for int8. It needs the extra `equalize`.

A few activation channels are far larger than the rest, and waste the range of int8. `equalize`
scales them down in the norm that makes them, and up in every weight that reads them.
"""

from ._equalize import Equalization, equalize
from ._families import FAMILIES, Family

__all__ = ["FAMILIES", "Equalization", "Family", "equalize"]
