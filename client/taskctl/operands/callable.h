/* A callable as the command line names it: a kernel's source, a binary or a .call file. The objects
 * that this module returns last as long as the command. */
#pragma once

#include "client/taskctl/base/files.h"
#include "client/taskctl/command/command.h"
#include "client/taskctl/operands/sweep_point.h"

#include <chipd/chipd.h>

/* callable_split_kernel_name() cuts the kernel's name off FILE:KERNEL, and returns it. It returns
 * NULL if there is none, or if a file has the whole text as its name. */
const char *callable_split_kernel_name(const char **path);
/* callable_move_kernel_to_option() returns the command as if the :KERNEL of its only operand had
 * been given with --kernel. */
const struct command *callable_move_kernel_to_option(const struct command *command);

/* callable_is_packed() says whether the file is, or is named like, one that taskctl pack writes. */
bool callable_is_packed(const char *path, struct bytes content);
/* callable_is_host_object() says whether the content is an ELF file other than a cubin. */
bool callable_is_host_object(struct bytes content);

/* callable_load() makes a callable from a packed file, or from a kernel with the command's build
 * options. A zero byte must follow the content. `kernel`, `signature` and `point` may be NULL. */
chipd_callable *callable_load(const struct command *command, const char *path, struct bytes content,
                              const char *kernel, const char *signature,
                              const struct sweep_point *point);
/* callable_load_with_options() is callable_load() with the command's --kernel and --signature. It
 * refuses build options for a packed file, where they would have no effect. */
chipd_callable *callable_load_with_options(const struct command *command, const char *path,
                                           struct bytes content, const struct sweep_point *point);
/* callable_keep() takes over a callable until the command ends, and returns it. A private worker
 * that is started later gets the callable's backend. */
chipd_callable *callable_keep(chipd_callable *callable);
/* callable_hash_text() returns the callable's hash in hexadecimal. */
const char *callable_hash_text(const chipd_callable *callable);
/* args_create_for_command() returns an empty list of arguments. */
chipd_args *args_create_for_command(void);
