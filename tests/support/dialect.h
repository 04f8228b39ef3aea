/* The tests' kernels are plain OpenCL C. This makes CUDA C++ of them, so that one suite serves both
 * backends. */
#pragma once

/* Lines keep their numbers. Free it. */
char *as_cuda(const char *source);
