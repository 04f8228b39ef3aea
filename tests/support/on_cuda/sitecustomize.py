"""Lets the Python package's tests run on CUDA, by translating their sources as dialect.c does.

Python loads this file by itself when its folder is on PYTHONPATH, so it also serves the processes
that a test starts.
"""

import ctypes
import functools
import os

import chipd

as_cuda = ctypes.CDLL(f"{os.environ['CHIPD_BUILD']}/tests/dialect.so").as_cuda
as_cuda.argtypes, as_cuda.restype = [ctypes.c_char_p], ctypes.c_char_p
make_kernel = chipd.Kernel.__init__


@functools.wraps(make_kernel)
def make_cuda_kernel(self, source, /, **options):
    if isinstance(source, str) and "kernel void" in source and not options.get("format"):
        source = as_cuda(source.encode()).decode()
    make_kernel(self, source, **options)


chipd.Kernel.__init__ = make_cuda_kernel
