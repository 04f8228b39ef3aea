/* The --sweep options: their values, and what each one's name stands for. */
#pragma once

#include "client/taskctl/base/files.h"
#include "client/taskctl/operands/sweep_point.h"
#include "client/taskctl/submit/submission.h"

#include <stddef.h>

/* One --sweep option. */
struct axis {
    const char *name;
    const char **values;
    size_t count;
    enum setting_kind kind;
};

struct axes {
    struct axis *all;
    size_t count;
    size_t point_count; /* The number of combinations of their values. */
};

/* axes_read() reads the options, and refuses a name that would have no effect. Only the compiled
 * kernel knows its scalars, so it may have the worker build the kernel. */
struct axes axes_read(const struct submission *submission, const char *path, struct bytes content);
/* axes_point() returns one combination of values. The first axis changes fastest with `index`. */
struct sweep_point axes_point(const struct axes *axes, size_t index);
