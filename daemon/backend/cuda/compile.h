/* Compiling CUDA C++ with NVRTC, which is loaded when it is first needed. None of this needs a
 * device. All that is made lives in the arena. Any thread. */
#pragma once

#include "core/base/arena.h"
#include "core/base/text.h"

#include <chipd/chipd.h>

#define MAX_EXPRESSIONS 2

struct cuda_source {
    const char *name, *text, *options;
    int architecture;                         /* such as 90 */
    const char *expressions[MAX_EXPRESSIONS]; /* kernels to instantiate; they end with a NULL */
    bool is_for_debug_info; /* the PTX then describes its types, and no cubin is needed */
};

struct cuda_program {
    const void *cubin;
    size_t cubin_size;
    const char *ptx;
    const char *symbols[MAX_EXPRESSIONS]; /* of the expressions */
};

/* nvrtc.c. The first says why there is none. */
chipd_status nvrtc_load(void);
/* nvrtc_describe() adds text that changes with the library and with the toolkit's headers. It adds
 * nothing if there is no NVRTC. */
void nvrtc_describe(struct text *text);
chipd_status nvrtc_compile(const struct cuda_source *source, struct arena *arena,
                           struct cuda_program *out);

struct cuda_compiled {
    struct cuda_program program;
    const char *entry, *symbol;
    chipd_parameter *parameters;
    size_t count;
};

/* compile.c */
chipd_status cuda_compile_kernel(const chipd_callable_info *callable, int architecture,
                                 struct arena *arena, struct cuda_compiled *out);
chipd_status cuda_compile_builtins(int architecture, struct arena *arena, struct cuda_program *out);

/* declarations.c: what the source's text shows, without expanding macros. The first is the name of
 * its only kernel, or NULL. */
const char *cuda_only_kernel(const char *source, struct arena *arena);
/* cuda_may_hide_kernels() says whether a macro may define a kernel that the text does not show. */
bool cuda_may_hide_kernels(const char *source, const char *options);
/* Gives the parameters their names and types' names, if the text leaves no doubt about them. */
void cuda_name_parameters(const char *source, const char *entry, chipd_parameter *parameters,
                          size_t count, struct arena *arena);
