/* The half of taskctl inspect that is about tensors. */
#pragma once

#include "named.h"

/* `file` is what the text names, if it names a whole file. */
void inspect_tensor(const struct command *command, const char *text, struct tensor_file *file);
