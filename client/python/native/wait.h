/* Calling the library where it may wait. Other threads run meanwhile, and signals are handled.
 *
 * If a signal's handler raises, as on Ctrl-C, the library cancels the call, and the exception is
 * raised once the call has returned. A second such signal gives the connection up. */
#pragma once

#include "client/python/native/connection.h"
#include "client/python/native/error.h"

struct wait {
    struct connection *connection; /* may be NULL */
    PyThreadState *thread;
    struct saved_exception from_signal; /* its type is NULL until a handler has raised */
};

/* wait_begin() releases the GIL. The caller has a reference to the connection, or gives NULL. */
void wait_begin(struct wait *wait, struct connection *connection);
/* wait_end() is called without the GIL, and takes it again. It raises what a signal's handler has
 * raised, or else the status's error. It returns true if there is neither. */
bool wait_end(struct wait *wait, chipd_status status);

/* WITHOUT_GIL() evaluates `call`, which gives a chipd_status, between wait_begin() and wait_end().
 * Its value is that of wait_end(). */
#define WITHOUT_GIL(connection, call)   \
    __extension__({                     \
        struct wait wait_;              \
        wait_begin(&wait_, connection); \
        wait_end(&wait_, (call));       \
    })
