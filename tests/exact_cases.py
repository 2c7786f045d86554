"""Data that is hard to sum, and the one digest that `exact=True` gives for it, wherever it runs."""

import hashlib

import numpy as np

import axfold

# test_exact.py derives it from rational arithmetic, so no release may change it.
DIGEST = "628b3af5eb78a843"


def _noise(label, shape):
    """Random bits that no version of NumPy can change."""
    data = hashlib.shake_128(label.encode()).digest(8 * int(np.prod(shape)))
    return np.frombuffer(data, "<u8").reshape(shape)


def _floats(dtype, shape, exponents):
    noise = _noise(f"{dtype} {shape} {exponents}", (2, *shape))
    fractions = (noise[0] >> 11) / 2**52 - 1
    scales = exponents.start + (noise[1] % len(exponents)).astype(np.int32)
    return np.ldexp(fractions, scales).astype(dtype)


def cases():
    """Matrices, to be summed along their rows."""
    for dtype in "f2", "f4", "f8":
        info = np.finfo(dtype)
        for exponents in range(1), range(-12, 8), range(info.minexp - info.nmant, info.maxexp - 1):
            yield _floats(dtype, (37, 45), exponents)
            large, small = (
                _floats(dtype, (3, 1500), exponents),
                _floats(dtype, (3, 7), range(-9, 0)),
            )
            yield np.concatenate([large, small, -large], 1)
    yield _floats("f4", (2, 70_001), range(-30, 30))
    yield _noise("integers", (5, 300)).view("<i8")


def digest_of(results):
    return hashlib.sha256(b"".join(np.asarray(r).tobytes() for r in results)).hexdigest()[:16]


def digest(prepare=lambda x: x, fetch=np.asarray):
    """`prepare` may move a matrix, or reorder its rows' elements."""
    functions = axfold.sum, axfold.mean
    inputs = map(prepare, cases())
    return digest_of(fetch(function(x, 1, exact=True)) for x in inputs for function in functions)
