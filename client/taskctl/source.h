/* Callables, and the other library objects of a command. They last until it ends. */
#pragma once

#include "command.h"
#include "files.h"

#include <chipd/chipd.h>

/* From a callable file, or from a kernel's source with the command's -D options. `kernel` and
 * `signature` may be NULL. */
chipd_callable *callable_from(const struct command *command, const char *path, struct bytes content,
                              const char *kernel, const char *signature);
/* With the command's own --kernel and --signature, and no option that would go unused. */
chipd_callable *only_callable_from(const struct command *command, const char *path,
                                   struct bytes content);
chipd_callable *keep_callable(chipd_callable *callable);
const char *hash_text(const chipd_callable *callable);
chipd_args *new_args(void);
