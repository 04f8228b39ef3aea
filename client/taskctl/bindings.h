/* The NAME=VALUE options of taskctl submit, and the arguments that they become. */
#pragma once

#include "named.h"
#include "variant.h"

struct binding {
    enum option option;
    const char *name;
    const char *value; /* NULL for a bare --out */
    const char *label; /* such as "--in a" */
    struct array array;
    struct origin origin; /* of an --in, --inout or --expect */
    struct element_type cast_to;
    struct array original; /* what it held before the first of several runs */
    bool is_null, is_recorded;
    bool has_derived_type; /* it is a list or an output whose type came from the signature */
    bool is_new;           /* an --out that becomes resident under its name */
    struct destination destination; /* of a --save */
};

struct bindings {
    const struct command *command;
    struct binding *all; /* in the order given */
    size_t count;
    bool cast; /* a tensor of another type than its parameter's is cast, not refused */
    const struct variant *variant;       /* NULL without --sweep */
    const chipd_signature *derived_from; /* that the derived types suit; NULL at first */
};

/* Reads the files, and checks all that can be checked without the signature. `recorded` come first,
 * and may be NULL. */
struct bindings bindings_read(const struct command *command, const struct bindings *recorded);
/* Sets the variant's scalars, in the place of any --set, and has sizes use its values. */
void bindings_apply(struct bindings *bindings, const struct variant *variant);
/* arguments.c: the signature may be NULL. The first completes every array that is not yet. */
chipd_args *bindings_resolve(struct bindings *bindings, const chipd_signature *signature);
chipd_args *bindings_to_args(struct bindings *bindings, const chipd_signature *signature);
chipd_tensor binding_tensor(const struct binding *binding);
uint64_t binding_local_bytes(const struct bindings *bindings, const struct binding *binding);
/* No type if it is to go as it is. `parameter` may be NULL, here and below. */
struct element_type type_to_cast_to(const chipd_parameter *parameter,
                                    const struct binding *binding);

/* bare_output.c. The input that an output follows if the command line leaves it open. */
struct model {
    const struct array *array;        /* NULL if the run has no input */
    const chipd_parameter *parameter; /* NULL if there is no signature */
    struct element_type cast_to;      /* no type if the kernel gets the input as it is */
};
/* bare_output_type() chooses an output's type. It gives none if nothing says what that is. */
struct element_type bare_output_type(const chipd_parameter *parameter, const struct model *model);
/* bare_output_shape() gives an output, which has its type, as many of the kernel's elements as the
 * model has. */
void bare_output_shape(struct array *output, const chipd_parameter *parameter,
                       const struct model *model);
/* kernel_element_bytes() gives the size of what the kernel counts as one element of a tensor. A
 * pointer to bytes says nothing about that, so there it is the tensor's own element. */
size_t kernel_element_bytes(const chipd_parameter *parameter, struct element_type type);

/* scalars.c */
void binding_add_scalar(const struct bindings *bindings, chipd_args *args, struct binding *binding,
                        const chipd_parameter *parameter);

static inline bool binding_is_result(const struct binding *binding) {
    return (binding->option == OPTION_OUT || binding->option == OPTION_INOUT) && !binding->is_null;
}

bool bindings_have(const struct bindings *bindings, enum option option);
bool binding_is_literal(const struct binding *binding);
/* These two are about --save. */
const char *binding_key(const struct binding *save);
bool bindings_share_file(const struct binding *a, const struct binding *b);

/* The binding of this name among the options from `first` to `last`, or NULL. */
struct binding *bindings_find(const struct bindings *bindings, const char *name, enum option first,
                              enum option last);
