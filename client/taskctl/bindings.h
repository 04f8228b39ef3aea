/* The NAME=VALUE options of taskctl submit, and the arguments that they become. */
#pragma once

#include "named.h"

struct binding {
    enum option option;
    const char *name;
    const char *value; /* NULL for a bare --out */
    const char *label; /* such as "--in a" */
    struct array array;
    struct element_type cast_to;
    bool is_new;                    /* an --out that becomes resident under its name */
    struct destination destination; /* of a --save */
};

struct bindings {
    const struct command *command;
    struct binding *all; /* in the order given */
    size_t count;
    bool cast; /* a tensor of another type than its parameter's is cast, not refused */
};

/* Reads the files, and checks all that can be checked without the signature. */
struct bindings bindings_read(const struct command *command);
/* arguments.c: completes every array. The signature may be NULL. */
chipd_args *bindings_resolve(struct bindings *bindings, const chipd_signature *signature);

static inline bool binding_is_result(const struct binding *binding) {
    return binding->option == OPTION_OUT || binding->option == OPTION_INOUT;
}

bool binding_is_literal(const struct binding *binding);
/* These two are about --save. */
const char *binding_key(const struct binding *save);
bool bindings_share_file(const struct binding *a, const struct binding *b);

/* The binding of this name among the options from `first` to `last`, or NULL. */
struct binding *bindings_find(const struct bindings *bindings, const char *name, enum option first,
                              enum option last);
