/* The --sweep options: their values, and what each one's name stands for. */
#pragma once

#include "submission.h"

struct axis {
    const char *name;
    const char **values;
    size_t count;
    enum setting_kind kind;
};

struct axes {
    struct axis *all;
    size_t count;
    size_t variants; /* their combinations */
};

/* Only the compiled kernel knows its scalars, so this may have the worker build it. */
struct axes axes_read(const struct submission *submission, const char *path, struct bytes content);
struct variant axes_variant(const struct axes *axes, size_t index);
