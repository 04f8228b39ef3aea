/* NVIDIA's run-time compiler, which is loaded when it is first needed. It needs no device. Any
 * thread may call these functions. */
#pragma once

#include "core/base/arena.h"
#include "core/base/text.h"

#include <chipd/types.h>

#define MAX_EXPRESSIONS 2

struct cuda_source {
    const char *name; /* what the compiler's log calls the text */
    const char *text, *options;
    int architecture;                         /* such as 90 */
    const char *expressions[MAX_EXPRESSIONS]; /* kernels to instantiate; unused entries are NULL */
    bool is_for_debug_info; /* the PTX then describes its types, and no cubin is needed */
};

struct cuda_program {
    const void *cubin; /* or the PTX again, if the options ask for no cubin */
    size_t cubin_size;
    const char *ptx;
    const char *symbols[MAX_EXPRESSIONS]; /* the mangled name of each expression */
};

/* nvrtc_load() loads the library the first time that it is called. If there is none, the error says
 * where it has looked. */
chipd_status nvrtc_load(void);
/* nvrtc_describe() adds text that changes with the library and with the toolkit's headers. It adds
 * nothing if there is no NVRTC. */
void nvrtc_describe(struct text *text);
/* nvrtc_compile() compiles the source, and blocks meanwhile. The program lives in the arena. The
 * error of a failure holds the compiler's log. */
chipd_status nvrtc_compile(const struct cuda_source *source, struct arena *arena,
                           struct cuda_program *out);
