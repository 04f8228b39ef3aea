/* Parsing the command line. */
#pragma once

#include "client/taskctl/command/command.h"

/* command_parse() reads a command line, and checks it against its verb. `verbs` ends with NULL. It
 * exits after --help, --version or a mistake. A process may call it only once. */
struct command command_parse(int argc, char **argv, const struct verb *const *verbs);
