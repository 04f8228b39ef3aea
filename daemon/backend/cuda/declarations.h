/* What the text of a CUDA source shows of its kernels, without expanding macros. The compiler gives
 * the parameters' types, but their names cost a second compilation unless the text has them. This
 * module is pure. */
#pragma once

#include "core/base/arena.h"

#include <chipd/chipd.h>

/* cuda_only_kernel() returns the name of the source's only kernel, in the arena. It returns NULL if
 * there is none, or if there may be several. */
const char *cuda_only_kernel(const char *source, struct arena *arena);
/* cuda_may_hide_kernels() says whether a macro may define a kernel that the text does not show. */
bool cuda_may_hide_kernels(const char *source, const char *options);
/* cuda_name_parameters() gives the parameters their names and the names of their types, in the
 * arena. It changes nothing if the text leaves any doubt. */
void cuda_name_parameters(const char *source, const char *entry, chipd_parameter *parameters,
                          size_t count, struct arena *arena);
