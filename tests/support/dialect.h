/* The tests' kernels are plain OpenCL C. This makes CUDA C++ of them, so that one suite serves both
 * backends. */
#pragma once

/* as_cuda() returns the translated source, which the caller frees. Lines keep their numbers. */
char *as_cuda(const char *source);
