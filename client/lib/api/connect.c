/* The public calls that find a worker, connect to it and leave it. */
#include "client/lib/api/connect.h"

#include "client/lib/api/resident.h"
#include "client/lib/api/worker.h"
#include "client/lib/job/waiting.h"
#include "client/lib/transport/heartbeat.h"
#include "core/base/sized.h"
#include "core/base/text.h"
#include "core/callable/selector.h"
#include "proto/convert.h"

#include <string.h>

/* ---- Options ---- */

/* from_environment() returns NULL for a variable that is empty or not set. */
static const char *from_environment(const char *name) {
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

static chipd_status read_transport_variable(chipd_transport *transport) {
    const char *name = from_environment("CHIPD_TRANSPORT");
    if (!name || strcmp(name, "auto") == 0)
        return CHIPD_OK;
    if (strcmp(name, "nng") == 0)
        *transport = CHIPD_TRANSPORT_NNG;
    else if (strcmp(name, "channel") == 0)
        *transport = CHIPD_TRANSPORT_CHANNEL;
    else
        return FAIL(CHIPD_ERR_ARGUMENT, "CHIPD_TRANSPORT is '%s', not auto, nng or channel", name);
    return CHIPD_OK;
}

/* read_options() checks the caller's options, and fills their gaps from the environment. */
static chipd_status read_options(const chipd_connect_options *given,
                                 chipd_connect_options *options) {
    TRY(SIZED_READ(chipd_connect_options, options, given));
    if (options->transport > CHIPD_TRANSPORT_CHANNEL ||
        options->start_private > CHIPD_PRIVATE_ALWAYS)
        return FAIL(CHIPD_ERR_ARGUMENT, "the options hold an unknown transport or start_private");
    if (!options->url)
        options->url = from_environment("CHIPD_WORKER");
    if (!options->tenant)
        options->tenant = from_environment("CHIPD_TENANT");
    if (!options->tenant)
        options->tenant = "";
    TRY_IN(text_check_name(options->tenant), "the tenant's label");
    /* Another user's tenant gives no channel. */
    if (options->user)
        options->transport = CHIPD_TRANSPORT_NNG;
    if (options->transport == CHIPD_TRANSPORT_AUTO)
        TRY(read_transport_variable(&options->transport));
    return selector_check(options->device);
}

/* ---- The greeting ---- */

/* read_welcome() fills in the worker's `info`. */
static chipd_status read_welcome(chipd_worker *worker, const Chipd__Welcome *welcome,
                                 const char *label) {
    if (welcome->version < OLDEST_PROTOCOL_VERSION || welcome->version > PROTOCOL_VERSION)
        return FAIL(CHIPD_ERR_PROTOCOL,
                    "the worker, chipd %s, wants protocol version %u, and libchipd " CHIPD_VERSION
                    " speaks %d to %d",
                    welcome->release, welcome->version, OLDEST_PROTOCOL_VERSION, PROTOCOL_VERSION);
    struct device_list devices;
    TRY(devices_from_message(&worker->arena, welcome->devices, &devices));
    char *version = arena_string(&worker->arena, welcome->release);
    char *user = arena_string(&worker->arena, welcome->user);
    char *tenant = arena_string(&worker->arena, label);
    char *account = arena_string(&worker->arena, welcome->account);
    if (!version || !user || !tenant || !account)
        return FAIL_NO_MEMORY();
    text_sanitize(account);
    text_sanitize(user);
    text_sanitize(version);
    worker->info = (chipd_worker_info){
        .url = worker->connection.endpoint.url,
        .version = version,
        .transport = worker->info.transport,
        .is_private = worker->connection.private_worker.pid != 0,
        .device = devices.all[devices.bound],
        .devices = devices.all,
        .device_count = devices.count,
        .user = user,
        .tenant = tenant,
        .is_operator = welcome->is_operator,
        .is_confined = welcome->is_confined,
        .device_quota = min_u64(welcome->device_quota, devices.all[devices.bound]->memory_bytes),
        .timeout_ms = welcome->timeout_ms,
        .account = account,
        .is_remote = worker->connection.endpoint.kind != ENDPOINT_LOCAL,
    };
    return CHIPD_OK;
}

/* check_device() fails if the selector does not allow the worker's device. */
static chipd_status check_device(const chipd_worker *worker, const char *selector) {
    const chipd_worker_info *info = &worker->info;
    size_t own = 0;
    while (info->devices[own] != info->device)
        own++;
    bool allowed = false;
    TRY(selector_allows(selector, info->devices, own, &allowed));
    if (!allowed)
        return FAIL(CHIPD_ERR_NO_DEVICE, "the worker at %s has %s (%s), which is not '%s'",
                    endpoint_name(&worker->connection.endpoint), info->device->selector,
                    info->device->name, selector);
    return CHIPD_OK;
}

/* say_hello() blocks until the worker's welcome, and reads it. The welcome lives in the arena. */
static chipd_status say_hello(chipd_worker *worker, const char *label, const char *user,
                              struct arena *scratch, const Chipd__Welcome **welcome) {
    const char *name = endpoint_name(&worker->connection.endpoint);
    Chipd__Hello hello = CHIPD__HELLO__INIT;
    hello.tenant = (char *)label;
    hello.user = (char *)(user ? user : "");
    hello.oldest_version = OLDEST_PROTOCOL_VERSION;
    hello.pings = worker->connection.endpoint.kind != ENDPOINT_LOCAL;
    Chipd__Reply *reply = NULL;
    TRY_IN(connection_ask(&worker->connection, CHIPD__REQUEST__BODY_HELLO, &hello, scratch, &reply),
           "%s", name);
    if (reply->body_case != CHIPD__REPLY__BODY_WELCOME)
        return FAIL(CHIPD_ERR_PROTOCOL, "what listens on %s is not a worker", name);
    *welcome = reply->welcome;
    return read_welcome(worker, *welcome, label);
}

chipd_status worker_refresh_info(chipd_worker *worker) {
    CLEANUP(arena_release) struct arena scratch = {0};
    const Chipd__Welcome *welcome = NULL;
    return say_hello(worker, worker->info.tenant, NULL, &scratch, &welcome);
}

/* ---- Connecting ---- */

/* connect_to_endpoint() opens the link, greets the worker, and opens a transport. */
static chipd_status connect_to_endpoint(chipd_worker *worker,
                                        const chipd_connect_options *options) {
    struct connection *connection = &worker->connection;
    TRY(link_open(&connection->link, &connection->endpoint, options->tls_dir));
    CLEANUP(arena_release) struct arena scratch = {0};
    const Chipd__Welcome *welcome = NULL;
    TRY(say_hello(worker, options->tenant, options->user, &scratch, &welcome));
    TRY(check_device(worker, options->device));
    if (worker->info.is_remote && welcome->silence_ms)
        TRY(heartbeat_create(&connection->link, welcome->silence_ms, &connection->heartbeat));
    TRY(connection_open_transport(connection, options->transport, &welcome->attach_token));
    worker->info.transport =
        connection_has_channel(connection) ? CHIPD_TRANSPORT_CHANNEL : CHIPD_TRANSPORT_NNG;
    return CHIPD_OK;
}

static chipd_status connect_to_private(chipd_worker *worker, const chipd_connect_options *options) {
    struct connection *connection = &worker->connection;
    struct text device = TEXT_ON_STACK(128);
    bool wants_cpu = options->device && strstr(options->device, "cpu");
    if (options->backend && *options->backend && !selector_backend(options->device) && !wants_cpu)
        text_add(&device, "%s:", options->backend);
    text_add(&device, "%s", options->device ? options->device : "");
    TRY(private_worker_start(&connection->private_worker, device.buffer, &connection->endpoint));
    return connect_to_endpoint(worker, options);
}

/* find_worker() tries the worker that the options name, or else the default one. If that is absent
 * or has the wrong device, a private worker may take its place. */
static chipd_status find_worker(chipd_worker *worker, const chipd_connect_options *options) {
    if (options->start_private == CHIPD_PRIVATE_ALWAYS)
        return connect_to_private(worker, options);
    if (options->url)
        TRY(endpoint_parse(options->url, &worker->connection.endpoint));
    else
        TRY(endpoint_of_instance(DEFAULT_INSTANCE, &worker->connection.endpoint));
    chipd_status status = connect_to_endpoint(worker, options);
    bool is_unsuited = status == CHIPD_ERR_NOT_FOUND || status == CHIPD_ERR_NO_DEVICE;
    bool may_start =
        !options->url && !options->user && options->start_private != CHIPD_PRIVATE_NEVER;
    if (!is_unsuited || !may_start)
        return status;
    connection_close_link(&worker->connection);
    return connect_to_private(worker, options);
}

chipd_status chipd_connect(const chipd_connect_options *given, chipd_worker **out) {
    if (!out)
        return FAIL(CHIPD_ERR_ARGUMENT, "there is nowhere to put the worker");
    *out = NULL;
    chipd_connect_options options;
    TRY(fork_check());
    TRY(read_options(given, &options));
    chipd_worker *worker = calloc(1, sizeof *worker);
    if (!worker)
        return FAIL_NO_MEMORY();
    connection_init(&worker->connection);
    job_queue_init(&worker->jobs, &worker->connection, &worker->shared, &worker->info);
    shared_memory_init(&worker->shared, &worker->connection, &worker->info, &worker->jobs.lock);
    registrations_init(&worker->registrations);
    list_init(&worker->residents);
    chipd_status status = find_worker(worker, &options);
    if (status) {
        chipd_disconnect(worker);
        return status == CHIPD_ERR_NOT_FOUND ? CHIPD_ERR_UNREACHABLE : status;
    }
    *out = worker;
    return CHIPD_OK;
}

void chipd_disconnect(chipd_worker *worker) {
    /* In the child of a fork, the connection is still the parent's. */
    if (!worker || fork_check())
        return;
    helper_stop(&worker->jobs);
    connection_close(&worker->connection);
    job_queue_release(&worker->jobs);
    resident_handles_release(&worker->residents);
    shared_memory_release(&worker->shared);
    registrations_release(&worker->registrations);
    arena_release(&worker->arena);
    free(worker);
}

const chipd_worker_info *chipd_worker_inspect(const chipd_worker *worker) {
    return worker ? &worker->info : NULL;
}
