/* Callables, and the other library objects of a command. They last until it ends. */
#pragma once

#include "command.h"
#include "files.h"
#include "variant.h"

#include <chipd/chipd.h>

/* Cuts the kernel's name off FILE:KERNEL, unless a file has that very name. NULL if there is none.
 */
const char *cut_kernel_name(const char **path);
/* The command as if its first operand's :KERNEL had been given with --kernel. */
const struct command *with_kernel_option(const struct command *command);

bool is_packed(const char *path, struct bytes content);
/* From a callable file, or from a kernel with the command's build options. The last three may be
 * NULL. */
chipd_callable *callable_from(const struct command *command, const char *path, struct bytes content,
                              const char *kernel, const char *signature,
                              const struct variant *variant);
/* With the command's own --kernel and --signature, and no option that would go unused. */
chipd_callable *only_callable_from(const struct command *command, const char *path,
                                   struct bytes content, const struct variant *variant);
chipd_callable *keep_callable(chipd_callable *callable);
const char *hash_text(const chipd_callable *callable);
chipd_args *new_args(void);
/* An ELF file that is no cubin. */
bool is_host_object(struct bytes content);
