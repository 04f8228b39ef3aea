/* Reaching the worker that the command line names. */
#pragma once

#include "command.h"

#include <chipd/chipd.h>
#include <json-c/json_object.h>

chipd_connect_options connect_options_of(const struct command *command);
/* Connects until the command ends, and names the worker and its device in the JSON. */
chipd_status try_to_connect(const struct command *command, chipd_worker **out);
/* Once, however often it is called. */
chipd_worker *connect_to_worker(const struct command *command);
void put_worker(json_object *parent, const chipd_worker *connected);
/* One more connection, which the JSON does not name. */
chipd_worker *connect_with(const chipd_connect_options *options);
chipd_worker *connect_to_url(const char *url, chipd_transport transport);
/* Such as "NVIDIA H200 (opencl:gpu:0)". */
const char *describe_device(const chipd_worker *worker);
const char *transport_name(const chipd_worker *worker);
/* Monotonic. */
double seconds_now(void);
/* Such as "alice:experiments". */
const char *describe_tenant(const char *account, const char *label);
/* Its tenant and certificate, for all connections from now on. */
void use_identity_of(const struct command *command);
/* For a private worker, if one is started later. */
void prefer_backend(const char *name);
