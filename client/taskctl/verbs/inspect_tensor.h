/* The half of `taskctl inspect` that is about tensors. */
#pragma once

#include "client/taskctl/command/command.h"
#include "client/taskctl/formats/format.h"

/* inspect_tensor() describes a tensor, or lists an archive. `file` is the file that the text names,
 * or NULL if the text is no file's name. */
void inspect_tensor(const struct command *command, const char *text, struct tensor_file *file);
