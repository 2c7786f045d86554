"""JAX has no 64-bit arrays unless it is asked to."""

from .._types import Array


def narrowed(operation: str, result: Array) -> Array:
    """A copy in at most 32 bits, as JAX wants without its 64-bit mode. No integer may wrap."""
    kind = result.dtype.kind
    if result.dtype.itemsize < 8 or kind == "c":
        return result.copy()
    narrow = result.astype(f"{kind}4")
    if kind != "f" and (narrow != result).any():
        raise OverflowError(
            f"{operation}: the result {result[narrow != result][0]} does not fit "
            f"{narrow.dtype}; expected JAX's 64-bit mode, jax_enable_x64"
        )
    return narrow
