/* A signature lists a callable's parameters. It is immutable once made, and the arena that it was
 * made in owns it. Pure. */
#pragma once

#include "core/callable/parameter.h"

#define MAX_PARAMETERS (CHIPD_MAX_TENSORS + CHIPD_MAX_SCALARS)

struct chipd_signature {
    size_t count;
    const chipd_parameter *parameters;
    const char *text; /* as signature_parse() takes it */
    bool names_sizes; /* some scalar is named like an axis */
};

/* signature_create() checks the parameters, and copies them and all that they point to into the
 * arena. */
chipd_status signature_create(struct arena *arena, const chipd_parameter *parameters, size_t count,
                              const chipd_signature **out);
/* signature_merge() checks a declared signature against the compiled kernel's. It makes a new one
 * with all that either says, in the kernel's order. */
chipd_status signature_merge(struct arena *arena, const chipd_signature *compiled,
                             const chipd_signature *declared, const chipd_signature **out);

/* signature_find() returns the index of the parameter with this name, or -1. */
int signature_find(const chipd_signature *signature, const char *name);
/* signature_names_size() says whether the parameter is a number that is named like an axis. */
bool signature_names_size(const chipd_signature *signature, const chipd_parameter *parameter);
/* signature_report_unknown() returns the error for a name that the signature lacks, with a
 * suggestion. The signature may be NULL. */
chipd_status signature_report_unknown(const chipd_signature *signature, const char *name);
