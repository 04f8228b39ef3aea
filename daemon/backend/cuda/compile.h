/* Compiling one kernel of a CUDA C++ source, and learning its parameters. None of this needs a
 * device. Any thread may call these functions, and each blocks while NVRTC runs. */
#pragma once

#include "daemon/backend/cuda/nvrtc.h"

#include <chipd/chipd.h>

struct cuda_compiled {
    struct cuda_program program;
    const char *entry;           /* the kernel's name, as C++ spells it */
    const char *symbol;          /* its name in the program */
    chipd_parameter *parameters; /* dynamic shared memory, if the kernel uses it, is the last */
    size_t count;
};

/* cuda_compile_kernel() compiles the callable's entry for an architecture such as 90. The result
 * lives in the arena, and may point into the callable. */
chipd_status cuda_compile_kernel(const chipd_callable_info *callable, int architecture,
                                 struct arena *arena, struct cuda_compiled *out);
/* cuda_compile_builtins() compiles the kernels of kernels/builtin/copy.cl into the arena. */
chipd_status cuda_compile_builtins(int architecture, struct arena *arena, struct cuda_program *out);
