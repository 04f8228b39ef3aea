/* Reaching the worker that the command line names. Every connection lasts as long as the command.
 * Connecting blocks, and may start a private worker. */
#pragma once

#include "client/taskctl/command/command.h"

#include <chipd/chipd.h>
#include <json-c/json_object.h>

/* connection_set_identity() takes the command's tenant and certificate for all later connections.
 */
void connection_set_identity(const struct command *command);
/* connection_prefer_backend() chooses the backend of a private worker, if one is started later. */
void connection_prefer_backend(const char *name);
/* connection_options() returns the library's options for the worker that the command names. */
chipd_connect_options connection_options(const struct command *command);

/* connection_try() connects to the command's worker, and names the worker and its device in the
 * JSON. It returns the library's error instead of failing. */
chipd_status connection_try(const struct command *command, chipd_worker **out);
/* connection_get() returns the command's connection. The first call makes it, or fails. */
chipd_worker *connection_get(const struct command *command);
/* connection_open() makes one more connection, which the JSON does not name. */
chipd_worker *connection_open(const chipd_connect_options *options);
/* connection_open_url() is connection_open() for a URL, with the command's identity. */
chipd_worker *connection_open_url(const char *url, chipd_transport transport);

/* connection_put_worker() adds "device" and "worker" to a JSON object. */
void connection_put_worker(json_object *parent, const chipd_worker *connected);
/* describe_device() returns a text such as "NVIDIA H200 (opencl:gpu:0)". */
const char *describe_device(const chipd_worker *worker);
/* describe_transport() returns "nng" or "channel". */
const char *describe_transport(const chipd_worker *worker);
/* describe_tenant() returns a text such as "alice:experiments". */
const char *describe_tenant(const char *account, const char *label);
