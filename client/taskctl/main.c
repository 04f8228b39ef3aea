/* taskctl: runs kernels and callables on a worker, from the shell. */
#include "command.h"
#include "connection.h"
#include "outcome.h"

int main(int argc, char **argv) {
    struct command command = command_parse(argc, argv);
    use_identity_of(&command);
    command.verb->run(&command);
    finish();
}
