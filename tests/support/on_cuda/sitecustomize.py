"""Lets the Python package's tests run on CUDA, by translating their sources as dialect.c does.

Python loads this file by itself when its folder is on PYTHONPATH, so it also serves the processes
that a test starts.
"""

import ctypes
import functools
import os
import re

import chipd

as_cuda = ctypes.CDLL(f"{os.environ['CHIPD_BUILD']}/tests/dialect.so").as_cuda
as_cuda.argtypes, as_cuda.restype = [ctypes.c_char_p], ctypes.c_char_p
make_kernel = chipd.Kernel.__init__


def is_opencl_source(source):
    is_text = isinstance(source, str) and not re.fullmatch(r"[^\n{]*\.\w+", source)
    return is_text and "__global__" not in source


@functools.wraps(make_kernel)
def make_cuda_kernel(self, source, /, **options):
    if is_opencl_source(source) and not options.get("format"):
        # CUDA's own headers have templates of a T, which a macro of that name would break.
        if "T" in (defines := options.get("defines") or {}):
            options["defines"] = {
                "TYPE" if name == "T" else name: defines[name] for name in defines
            }
            source = re.sub(r"\bT\b", "TYPE", source)
        # OpenCL C has LONG_MAX, INFINITY and their like without a header.
        source = "#include <limits.h>\n#include <math.h>\n" + as_cuda(source.encode()).decode()
        options["format"] = "cuda_c"
    make_kernel(self, source, **options)


chipd.Kernel.__init__ = make_cuda_kernel
