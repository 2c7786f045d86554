"""Prints the compiler's flags for torch_device.cc, or none if PyTorch was built with CUDA."""

import sys

import torch
from torch.utils.cpp_extension import include_paths, library_paths

if torch.backends.cuda.is_built():
    print("This PyTorch has CUDA of its own, so it is not run over the emulation.", file=sys.stderr)
else:
    print(*(f"-isystem {path}" for path in include_paths()))
    print(*(f"-L{path} -Wl,-rpath,{path}" for path in library_paths()), "-lc10 -ltorch_cpu")
