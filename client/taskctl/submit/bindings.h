/* The NAME=VALUE options of a run, from --in to --expect. Each one is a binding.
 *
 * This module reads them, which needs no worker unless a tensor is resident. arguments.h completes
 * them once the callable's signature is known. */
#pragma once

#include "client/taskctl/command/command.h"
#include "client/taskctl/command/options.h"
#include "client/taskctl/operands/destination.h"
#include "client/taskctl/operands/sweep_point.h"
#include "client/taskctl/operands/tensor.h"
#include "client/taskctl/values/array.h"
#include "client/taskctl/values/type.h"

#include <chipd/chipd.h>

struct binding {
    enum option_id option;
    const char *name;
    const char *value;           /* NULL for a bare --out. */
    const char *label;           /* Names it in messages, as "--in a" does. */
    struct array array;          /* Its tensor, if it has one. */
    struct origin origin;        /* Where an --in, --inout or --expect came from. */
    struct element_type cast_to; /* The type that the kernel gets, or none if there is no cast. */
    struct array original;       /* What the tensor held before the first of several runs. */
    bool is_null;                /* The kernel gets a null pointer. */
    bool is_recorded;            /* `value` comes from a recording, so it must not name a file. */
    bool has_derived_type;       /* It is a list or an output whose type came from the signature. */
    bool is_new;                 /* It is an --out that becomes resident under its name. */
    struct destination destination; /* Where a --save goes. */
};

struct bindings {
    const struct command *command;
    struct binding *all; /* In the order given. */
    size_t count;
    bool cast; /* A tensor of another type than its parameter's is cast, not refused. */
    const struct sweep_point *point;     /* NULL without --sweep. */
    const chipd_signature *derived_from; /* The derived types suit this. It is NULL at first. */
};

/* option_is_input() is true for --in and --inout. */
static inline bool option_is_input(enum option_id option) {
    return option == OPTION_IN || option == OPTION_INOUT;
}

/* option_is_output() is true for --inout and --out. */
static inline bool option_is_output(enum option_id option) {
    return option == OPTION_INOUT || option == OPTION_OUT;
}

/* option_is_tensor() is true for the options that give the callable a tensor. */
static inline bool option_is_tensor(enum option_id option) {
    return option_is_input(option) || option == OPTION_OUT;
}

/* option_is_argument() is true for the options that give the callable any argument. */
static inline bool option_is_argument(enum option_id option) {
    return option_is_tensor(option) || option == OPTION_SET || option == OPTION_SAME ||
           option == OPTION_LOCAL;
}

/* option_is_binding() is true for the arguments, and for the options that name a result. */
static inline bool option_is_binding(enum option_id option) {
    return option_is_argument(option) || option == OPTION_SAVE || option == OPTION_EXPECT;
}

/* bindings_read() reads the command's bindings and their files. It makes every check that needs no
 * signature. `recorded` may be NULL, and otherwise holds bindings that come first. */
struct bindings bindings_read(const struct command *command, const struct bindings *recorded);
/* bindings_apply() moves the bindings to a point of a sweep. The point's scalars replace any --set,
 * and sizes use its values. The point must outlive that use. */
void bindings_apply(struct bindings *bindings, const struct sweep_point *point);

/* bindings_have() says whether any binding comes from this option. */
bool bindings_have(const struct bindings *bindings, enum option_id option);
/* bindings_find() returns the binding of this name and option, or NULL. */
struct binding *bindings_find(const struct bindings *bindings, const char *name,
                              enum option_id option);
/* bindings_find_if() returns the binding of this name whose option passes the test, or NULL. */
struct binding *bindings_find_if(const struct bindings *bindings, const char *name,
                                 bool (*test)(enum option_id));
/* bindings_share_file() says whether both bindings are a --save to the same file. */
bool bindings_share_file(const struct binding *a, const struct binding *b);

/* binding_is_result() says whether the binding is a tensor that the run writes. */
static inline bool binding_is_result(const struct binding *binding) {
    return option_is_output(binding->option) && !binding->is_null;
}

/* binding_is_literal() says whether the binding is a list such as [1,2] that has no type yet. */
bool binding_is_literal(const struct binding *binding);
/* binding_key() returns the key under which a --save goes into its file. */
const char *binding_key(const struct binding *save);
