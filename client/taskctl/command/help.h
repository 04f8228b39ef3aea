/* The text of --help. */
#pragma once

#include "client/taskctl/command/command.h"

#define TASKCTL_PURPOSE "Run kernels and callables on a chipd worker"

/* help_print() prints the usage of the command's verb. If there is none, it lists the verbs. */
void help_print(const struct command *command);
