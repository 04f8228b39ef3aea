/* Calling the library where it may wait. */
#include "client/python/native/wait.h"

/* is_interrupted() runs Python's signal handlers. The library calls it, without the GIL. */
static bool is_interrupted(void *data) {
    struct wait *wait = data;
    struct saved_exception *saved = &wait->from_signal;
    PyEval_RestoreThread(wait->thread);
    bool has_raised = PyErr_CheckSignals() != 0;
    bool is_second = has_raised && saved->type;
    if (is_second)
        PyErr_Clear();
    else if (has_raised)
        PyErr_Fetch(&saved->type, &saved->value, &saved->traceback);
    wait->thread = PyEval_SaveThread();
    /* The first interrupt has not ended the call, so the worker does not answer. */
    if (is_second && wait->connection)
        chipd_abandon(wait->connection->worker);
    return has_raised;
}

void wait_begin(struct wait *wait, struct connection *connection) {
    assert(!connection || connection->references > 0);
    *wait = (struct wait){.connection = connection, .thread = PyEval_SaveThread()};
    chipd_watch_interrupts(is_interrupted, wait);
}

bool wait_end(struct wait *wait, chipd_status status) {
    chipd_watch_interrupts(NULL, NULL);
    PyEval_RestoreThread(wait->thread);
    const struct saved_exception *saved = &wait->from_signal;
    if (saved->type) {
        PyErr_Restore(saved->type, saved->value, saved->traceback);
        return false;
    }
    if (status == CHIPD_OK)
        return true;
    bool is_group = wait->connection && wait->connection->group;
    error_raise(status, is_group ? chipd_error_member() : NO_MEMBER);
    return false;
}
