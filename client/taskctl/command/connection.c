/* Connecting to workers, and describing them. */
#include "client/taskctl/command/connection.h"

#include "client/taskctl/base/json.h"
#include "client/taskctl/base/memory.h"
#include "client/taskctl/base/outcome.h"
#include "client/taskctl/base/output.h"
#include "client/taskctl/base/text.h"
#include "client/taskctl/command/command.h"
#include "client/taskctl/command/options.h"

static void disconnect(void *worker) {
    chipd_disconnect(worker);
}

/* These apply to the connections that are yet to be made. NULL leaves the library's default. */
static const char *tenant, *tls_folder, *backend;

void connection_prefer_backend(const char *name) {
    backend = format("%s", name);
}

const char *describe_tenant(const char *account, const char *label) {
    return format("%s%s%s", account, *label ? ":" : "", label);
}

void connection_set_identity(const struct command *command) {
    tenant = command->values[OPTION_TENANT];
    tls_folder = command->values[OPTION_TLS_DIR];
}

chipd_connect_options connection_options(const struct command *command) {
    if (command->values[OPTION_PRIVATE] && command->values[OPTION_WORKER])
        fail_usage("give --worker or --private, not both");
    chipd_connect_options options =
        *CHIPD_CONNECT_OPTIONS(.url = command->values[OPTION_WORKER],
                               .device = command->values[OPTION_DEVICE], .tenant = tenant,
                               .user = command->values[OPTION_USER], .tls_dir = tls_folder,
                               .backend = backend);
    if (command->values[OPTION_PRIVATE])
        options.start_private = CHIPD_PRIVATE_ALWAYS;
    else if (verb_takes(command->verb, OPTION_PRIVATE))
        options.start_private = CHIPD_PRIVATE_IF_NEEDED;
    else
        options.start_private = CHIPD_PRIVATE_NEVER;
    return options;
}

chipd_status connection_try(const struct command *command, chipd_worker **out) {
    chipd_connect_options options = connection_options(command);
    chipd_status status = chipd_connect(&options, out);
    if (status)
        return status;
    at_end(disconnect, *out);
    const chipd_worker_info *info = chipd_worker_inspect(*out);
    if (info->is_private && !command->values[OPTION_PRIVATE])
        note("no %sworker is running, so a private one serves this call",
             command->values[OPTION_DEVICE] ? "such " : "");
    connection_put_worker(outcome_json(), *out);
    return CHIPD_OK;
}

void connection_put_worker(json_object *parent, const chipd_worker *connected) {
    const chipd_worker_info *info = chipd_worker_inspect(connected);
    put_text(parent, "device", info->device->name);
    json_object *worker = put(parent, "worker", json_object_new_object());
    put_text(worker, "url", info->url);
    put_text(worker, "version", info->version);
    put_text(worker, "selector", info->device->selector);
    put_text(worker, "transport", describe_transport(connected));
    put_text(worker, "user", info->user);
    put_text(worker, "tenant", info->tenant);
    put_flag(worker, "private", info->is_private);
}

chipd_worker *connection_get(const struct command *command) {
    static chipd_worker *worker;
    if (!worker)
        check(connection_try(command, &worker));
    return worker;
}

chipd_worker *connection_open(const chipd_connect_options *options) {
    chipd_worker *worker;
    check(chipd_connect(options, &worker));
    at_end(disconnect, worker);
    return worker;
}

chipd_worker *connection_open_url(const char *url, chipd_transport transport) {
    return connection_open(CHIPD_CONNECT_OPTIONS(.url = url, .transport = transport,
                                                 .tenant = tenant, .tls_dir = tls_folder));
}

const char *describe_device(const chipd_worker *worker) {
    const chipd_device_info *device = chipd_worker_inspect(worker)->device;
    return format("%s (%s)", device->name, device->selector);
}

const char *describe_transport(const chipd_worker *worker) {
    return chipd_worker_inspect(worker)->transport == CHIPD_TRANSPORT_NNG ? "nng" : "channel";
}
