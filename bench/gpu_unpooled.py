"""A pytest plugin that turns CuPy's pool off. It would hide an overrun from compute-sanitizer."""

import cupy

cupy.cuda.set_allocator(None)
