/* Finding a worker, connecting to it and leaving it. */
#include "client/lib/job/job.h"
#include "core/base/sized.h"
#include "core/callable/selector.h"
#include "proto/convert.h"

chipd_status worker_check(const chipd_worker *worker) {
    return worker ? link_check_process() : FAIL(CHIPD_ERR_ARGUMENT, "there is no worker");
}

chipd_status worker_tell(chipd_worker *worker, Chipd__Request__BodyCase kind, void *body,
                         int patience_ms) {
    TRY(worker_check(worker));
    CLEANUP(arena_release) struct arena scratch = {0};
    Chipd__Request request = codec_request(kind, body);
    Chipd__Reply *reply;
    return link_call(&worker->link, &request, patience_ms, &scratch, &reply);
}

static const char *from_environment(const char *name) {
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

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
    options->tenant = options->tenant ? options->tenant : "";
    TRY_IN(text_check_name(options->tenant), "the tenant's label");
    /* Another user's tenant gives no channel. */
    if (options->user)
        options->transport = CHIPD_TRANSPORT_NNG;
    const char *transport = options->transport ? NULL : from_environment("CHIPD_TRANSPORT");
    if (transport && strcmp(transport, "nng") == 0)
        options->transport = CHIPD_TRANSPORT_NNG;
    else if (transport && strcmp(transport, "channel") == 0)
        options->transport = CHIPD_TRANSPORT_CHANNEL;
    else if (transport && strcmp(transport, "auto") != 0)
        return FAIL(CHIPD_ERR_ARGUMENT, "CHIPD_TRANSPORT is '%s', not auto, nng or channel",
                    transport);
    return selector_check(options->device);
}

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
        .url = worker->endpoint.url,
        .version = version,
        .transport = worker->info.transport,
        .is_private = worker->private_worker.pid != 0,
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
        .is_remote = worker->endpoint.kind != ENDPOINT_LOCAL,
    };
    return CHIPD_OK;
}

static chipd_status check_device(const chipd_worker *worker, const char *selector) {
    const chipd_worker_info *info = &worker->info;
    size_t own = 0;
    while (info->devices[own] != info->device)
        own++;
    bool allowed = false;
    TRY(selector_allows(selector, info->devices, own, &allowed));
    if (!allowed)
        return FAIL(CHIPD_ERR_NO_DEVICE, "the worker at %s has %s (%s), which is not '%s'",
                    endpoint_name(&worker->endpoint), info->device->selector, info->device->name,
                    selector);
    return CHIPD_OK;
}

static chipd_status choose_carrier(chipd_worker *worker, chipd_transport wanted,
                                   const ProtobufCBinaryData *token) {
    if (wanted == CHIPD_TRANSPORT_CHANNEL && worker->info.is_remote)
        return FAIL(CHIPD_ERR_UNSUPPORTED, "there is no channel over the network");
    if (wanted != CHIPD_TRANSPORT_NNG && !worker->info.is_remote) {
        worker->info.transport = CHIPD_TRANSPORT_CHANNEL;
        chipd_status status = channel_carrier_create(&worker->endpoint, token,
                                                     &worker->attach_socket, &worker->carrier);
        if (!status || wanted == CHIPD_TRANSPORT_CHANNEL)
            return status;
    }
    worker->info.transport = CHIPD_TRANSPORT_NNG;
    return nng_carrier_create(&worker->link, &worker->carrier);
}

/* The welcome lives in the arena. */
static chipd_status say_hello(chipd_worker *worker, const char *label, const char *user,
                              struct arena *scratch, const Chipd__Welcome **welcome) {
    const char *name = endpoint_name(&worker->endpoint);
    Chipd__Hello hello = CHIPD__HELLO__INIT;
    hello.tenant = (char *)label;
    hello.user = (char *)(user ? user : "");
    hello.oldest_version = OLDEST_PROTOCOL_VERSION;
    hello.pings = worker->endpoint.kind != ENDPOINT_LOCAL;
    Chipd__Request request = codec_request(CHIPD__REQUEST__BODY_HELLO, &hello);
    Chipd__Reply *reply = NULL;
    TRY_IN(link_call(&worker->link, &request, link_patience_ms(&worker->link), scratch, &reply),
           "%s", name);
    if (reply->body_case != CHIPD__REPLY__BODY_WELCOME)
        return FAIL(CHIPD_ERR_PROTOCOL, "what listens on %s is not a worker", name);
    *welcome = reply->welcome;
    return read_welcome(worker, *welcome, label);
}

chipd_status worker_refresh_info(chipd_worker *worker) {
    CLEANUP(arena_release) struct arena scratch = {0};
    return say_hello(worker, worker->info.tenant, NULL, &scratch, &(const Chipd__Welcome *){NULL});
}

static chipd_status greet(chipd_worker *worker, const chipd_connect_options *options) {
    TRY(link_open(&worker->link, &worker->endpoint, options->tls_dir));
    CLEANUP(arena_release) struct arena scratch = {0};
    const Chipd__Welcome *welcome = NULL;
    TRY(say_hello(worker, options->tenant, options->user, &scratch, &welcome));
    TRY(check_device(worker, options->device));
    if (worker->info.is_remote && welcome->silence_ms)
        TRY(heartbeat_start(&worker->link, welcome->silence_ms));
    return choose_carrier(worker, options->transport, &welcome->attach_token);
}

static chipd_status reach(chipd_worker *worker, const chipd_connect_options *options) {
    if (options->start_private != CHIPD_PRIVATE_ALWAYS) {
        TRY(options->url ? endpoint_parse(options->url, &worker->endpoint)
                         : endpoint_of_instance(DEFAULT_INSTANCE, &worker->endpoint));
        chipd_status status = greet(worker, options);
        bool unsuited = status == CHIPD_ERR_NOT_FOUND || status == CHIPD_ERR_NO_DEVICE;
        if (!unsuited || options->url || options->user ||
            options->start_private == CHIPD_PRIVATE_NEVER)
            return status;
        link_close(&worker->link);
    }
    struct text device = TEXT_ON_STACK(128);
    bool wants_cpu = options->device && strstr(options->device, "cpu");
    if (options->backend && *options->backend && !selector_backend(options->device) && !wants_cpu)
        text_add(&device, "%s:", options->backend);
    text_add(&device, "%s", options->device ? options->device : "");
    TRY(private_worker_start(&worker->private_worker, device.buffer, &worker->endpoint));
    return greet(worker, options);
}

chipd_status chipd_connect(const chipd_connect_options *given, chipd_worker **out) {
    if (!out)
        return FAIL(CHIPD_ERR_ARGUMENT, "there is nowhere to put the worker");
    *out = NULL;
    chipd_connect_options options;
    TRY(link_check_process());
    TRY(read_options(given, &options));
    chipd_worker *worker = malloc(sizeof *worker);
    if (!worker)
        return FAIL_NO_MEMORY();
    *worker = (chipd_worker){
        .attach_socket = -1,
        .event_fd = -1,
        .register_lock = PTHREAD_MUTEX_INITIALIZER,
        .share_lock = PTHREAD_MUTEX_INITIALIZER,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .changed = PTHREAD_COND_INITIALIZER,
        .helper_wanted = PTHREAD_COND_INITIALIZER,
    };
    jobs_init(worker);
    list_init(&worker->residents);
    chipd_status status = reach(worker, &options);
    if (status) {
        chipd_disconnect(worker);
        return status == CHIPD_ERR_NOT_FOUND ? CHIPD_ERR_UNREACHABLE : status;
    }
    *out = worker;
    return CHIPD_OK;
}

void chipd_disconnect(chipd_worker *worker) {
    /* In the child of a fork, the connection is still the parent's. */
    if (!worker || link_check_process())
        return;
    helper_stop(worker);
    link_close(&worker->link);
    if (worker->carrier)
        worker->carrier->ops->destroy(worker->carrier);
    close_fd(&worker->attach_socket);
    private_worker_stop(&worker->private_worker);
    jobs_release(worker);
    residents_release(worker);
    shared_release_all(worker);
    registrations_release(worker);
    close_fd(&worker->event_fd);
    error_clear(&worker->loss);
    arena_release(&worker->scratch);
    arena_release(&worker->arena);
    free(worker);
}

const chipd_worker_info *chipd_worker_inspect(const chipd_worker *worker) {
    return worker ? &worker->info : NULL;
}
