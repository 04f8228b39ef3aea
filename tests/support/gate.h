/* For orchestrations: the waiting side of the pipe that a test holds with hold_gate. */
#pragma once

#include <fcntl.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* pass_gate() returns once the test has opened and closed the pipe. It returns false if the pipe is
 * broken. */
static inline bool pass_gate(void) {
    char path[256];
    snprintf(path, sizeof path, "%s/gate", getenv("CHIPD_RUNTIME_DIR"));
    int gate = open(path, O_RDONLY | O_CLOEXEC);
    return gate >= 0 && read(gate, path, 1) == 0 && close(gate) == 0;
}
