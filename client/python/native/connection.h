/* The life of a connection to a worker, or to a group of workers.
 *
 * The library allows no other call beside the one that disconnects, but Python's threads may try
 * one. So every use of a connection holds a reference to it. A connection that is closed ends when
 * its last reference goes. */
#pragma once

#include "client/python/native/base.h"

enum connection_state {
    CONNECTION_NEW, /* it has no worker or group yet, and Python has not seen it */
    CONNECTION_OPEN,
    CONNECTION_BINDING, /* one thread is binding the worker's device, and no other may use it */
    CONNECTION_CLOSED,  /* it refuses new uses, and the earlier ones have yet to end */
    CONNECTION_ENDED,   /* the library's handle is gone; the struct stays until its capsule goes */
};

struct connection {
    enum connection_state state;
    chipd_worker *worker; /* NULL for a group */
    chipd_group *group;   /* NULL for a worker */
    PyObject *members; /* a list of the capsules of a group's workers; it has a reference to each */
    PyObject *capsule; /* which owns this struct */
    size_t references; /* one for each call, job and group that is using it */
};

/* connection_create() returns the capsule of a connection in the state NEW. */
PyObject *connection_create(struct connection **out);
/* connection_set_state() is the only way to change the state. It asserts that the step is legal. */
void connection_set_state(struct connection *connection, enum connection_state state);

/* connection_ref() takes a reference, even to a connection that is closed. If the connection has
 * ended, it returns NULL and sets no exception. */
struct connection *connection_ref(struct connection *connection);
/* connection_ref_open() takes a reference for a new use. It refuses a connection that is not open.
 */
struct connection *connection_ref_open(struct connection *connection);
/* connection_unref() drops a reference, and accepts NULL. For the last reference to a closed
 * connection, it disconnects, and other threads run meanwhile. */
void connection_unref(struct connection *connection);

static inline void connection_cleanup(struct connection *const *connection) {
    connection_unref(*connection);
}
/* `IN_USE *x` declares a reference to a connection that is dropped when `x` goes out of scope. */
#define IN_USE CLEANUP(connection_cleanup) struct connection

/* to_connection() finds a capsule's connection, in any state, and takes no reference. */
int to_connection(PyObject *capsule, void *out);
/* to_open_connection() does connection_ref_open() for an IN_USE variable that starts as NULL. */
int to_open_connection(PyObject *capsule, void *out);
/* connection_member() returns one of a group's workers, and takes no reference. */
struct connection *connection_member(const struct connection *group, size_t index);

extern PyMethodDef connection_methods[];
