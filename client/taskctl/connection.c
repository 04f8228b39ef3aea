#include "connection.h"

#include "outcome.h"

#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static void disconnect(void *worker) {
    chipd_disconnect(worker);
}

static const char *tenant;

static const char *uid_of(const char *user) {
    if (!user || (*user && !user[strspn(user, "0123456789")]))
        return user;
    const struct passwd *account = getpwnam(user);
    if (!account)
        fail_usage("--user: there is no user '%s'", user);
    return format("%u", account->pw_uid);
}

const char *describe_tenant(const char *user, const char *label) {
    char *end;
    const struct passwd *account = getpwuid((uid_t)strtoul(user, &end, 10));
    return format("%s%s%s", account && !*end ? account->pw_name : user, *label ? ":" : "", label);
}

void use_tenant_of(const struct command *command) {
    tenant = command->values[OPTION_TENANT];
}

chipd_status try_to_connect(const struct command *command, chipd_worker **out) {
    bool always = command->values[OPTION_PRIVATE];
    if (always && command->values[OPTION_WORKER])
        fail_usage("give --worker or --private, not both");
    chipd_status status = chipd_connect(
        CHIPD_CONNECT_OPTIONS(.url = command->values[OPTION_WORKER],
                              .device = command->values[OPTION_DEVICE], .tenant = tenant,
                              .user = uid_of(command->values[OPTION_USER]),
                              .start_private =
                                  always ? CHIPD_PRIVATE_ALWAYS : CHIPD_PRIVATE_IF_NEEDED),
        out);
    if (status)
        return status;
    at_end(disconnect, *out);
    const chipd_worker_info *info = chipd_worker_inspect(*out);
    if (info->is_private && !always)
        note("no %sworker is running, so a private one serves this call",
             command->values[OPTION_DEVICE] ? "such " : "");
    put_text(outcome_json(), "device", info->device->name);
    json_object *worker = put(outcome_json(), "worker", json_object_new_object());
    put_text(worker, "url", info->url);
    put_text(worker, "version", info->version);
    put_text(worker, "selector", info->device->selector);
    put_text(worker, "transport", transport_name(*out));
    put_text(worker, "user", info->user);
    put_text(worker, "tenant", info->tenant);
    put_flag(worker, "private", info->is_private);
    return CHIPD_OK;
}

chipd_worker *connect_to_worker(const struct command *command) {
    static chipd_worker *worker;
    if (!worker)
        check(try_to_connect(command, &worker));
    return worker;
}

chipd_worker *connect_to_url(const char *url, chipd_transport transport) {
    chipd_worker *worker;
    check(chipd_connect(CHIPD_CONNECT_OPTIONS(.url = url, .transport = transport, .tenant = tenant),
                        &worker));
    at_end(disconnect, worker);
    return worker;
}

const char *describe_device(const chipd_worker *worker) {
    const chipd_device_info *device = chipd_worker_inspect(worker)->device;
    return format("%s (%s)", device->name, device->selector);
}

const char *transport_name(const chipd_worker *worker) {
    return chipd_worker_inspect(worker)->transport == CHIPD_TRANSPORT_NNG ? "nng" : "channel";
}

double seconds_now(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}
