/* taskctl runs kernels and callables on a worker, from the shell. */
#include "client/taskctl/base/outcome.h"
#include "client/taskctl/command/command.h"
#include "client/taskctl/command/connection.h"
#include "client/taskctl/command/parser.h"
#include "client/taskctl/verb_table.h"

#define VERB_ADDRESS(name) &name##_verb,
static const struct verb *const verbs[] = {VERB_TABLE(VERB_ADDRESS) NULL};

int main(int argc, char **argv) {
    struct command command = command_parse(argc, argv, verbs);
    connection_set_identity(&command);
    command.verb->run(&command);
    outcome_succeed();
}
