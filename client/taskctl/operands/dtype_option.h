/* What --dtype does to a tensor. */
#pragma once

#include "client/taskctl/command/command.h"
#include "client/taskctl/values/array.h"
#include "client/taskctl/values/type.h"

#include <chipd/chipd.h>

/* dtype_option_apply() returns the type to write a tensor in: that of --dtype, or else its own. It
 * refuses a cast that may not be the one meant. It may load the array, or give its bits a type. */
struct element_type dtype_option_apply(const struct command *command, struct array *array,
                                       const char *what);
/* dtype_option_suits() says whether --dtype applies to this tensor of a whole archive. It does if
 * both are of one kind, so that --dtype bf16 casts a model's weights and leaves its indices. */
bool dtype_option_suits(const struct command *command, const struct array *array);
/* dtype_option_fail_ambiguous() refuses the name i8 or u8, which NumPy has for a type of eight
 * bytes. */
_Noreturn void dtype_option_fail_ambiguous(const char *what, chipd_dtype dtype);
