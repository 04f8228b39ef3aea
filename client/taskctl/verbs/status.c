/* taskctl status and devices */
#include "client/taskctl/base/json.h"
#include "client/taskctl/base/memory.h"
#include "client/taskctl/base/outcome.h"
#include "client/taskctl/base/output.h"
#include "client/taskctl/command/command.h"
#include "client/taskctl/command/connection.h"
#include "client/taskctl/command/options.h"
#include "client/taskctl/verbs/status_watch.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

#define COUNTER(name) \
    { #name, offsetof(chipd_worker_stats, name) }

static const struct {
    const char *name;
    size_t offset;
} counters[] = {
    COUNTER(uptime_ms),          COUNTER(supervisor_pid),
    COUNTER(executor_pid),       COUNTER(executor_restarts),
    COUNTER(connections),        COUNTER(callables),
    COUNTER(compilations),       COUNTER(runs_done),
    COUNTER(runs_failed),        COUNTER(tasks),
    COUNTER(requests_in_flight), COUNTER(bytes_uploaded),
    COUNTER(bytes_downloaded),   COUNTER(device_bytes),
    COUNTER(device_allocations), COUNTER(shared_bytes),
    COUNTER(cache_hits),         COUNTER(runs_replayed),
    COUNTER(residents),          COUNTER(spare_executors),
    COUNTER(device_lost),        COUNTER(graphs_built),
    COUNTER(graph_tasks),        COUNTER(graph_patches),
};

static void put_counters(json_object *parent, const chipd_worker_stats *stats, bool are_said) {
    json_object *json = put(parent, "stats", json_object_new_object());
    for (size_t i = 0; i < COUNT_OF(counters); i++) {
        uint64_t value;
        memcpy(&value, (const char *)stats + counters[i].offset, sizeof value);
        put_count(json, counters[i].name, value);
        if (are_said)
            say("%-20s%" PRIu64 "\n", counters[i].name, value);
    }
}

static void put_tenant(const chipd_tenant_info *tenant, void *list) {
    json_object *json = append(list, json_object_new_object());
    put_text(json, "user", tenant->user);
    put_text(json, "tenant", tenant->label);
    put_text(json, "account", tenant->account);
    put_counters(json, tenant->stats, false);
    json_object *runs = put(json, "runs", json_object_new_array());
    for (size_t i = 0; i < tenant->run_count; i++) {
        json_object *run = append(runs, json_object_new_object());
        put_text(run, "callable", tenant->runs[i]->callable);
        put_text(run, "stage", tenant->runs[i]->stage);
        put_count(run, "age_ms", tenant->runs[i]->age_ms);
        put_count(run, "tasks", tenant->runs[i]->tasks);
    }
}

static void show_tenant(const chipd_tenant_info *tenant, void *list) {
    const chipd_worker_stats *stats = tenant->stats;
    if (!json_object_array_length(list))
        say("\n%-24s %9s %11s %9s %9s %13s %9s\n", "tenant", "executor", "connections", "requests",
            "residents", "device_bytes", "restarts");
    put_tenant(tenant, list);
    say("%-24s %9" PRIu64 " %11" PRIu64 " %9" PRIu64 " %9" PRIu64 " %13" PRIu64 " %9" PRIu64 "\n",
        describe_tenant(tenant->account, tenant->label), stats->executor_pid, stats->connections,
        stats->requests_in_flight, stats->residents, stats->device_bytes, stats->executor_restarts);
}

static void show_one(const struct command *command) {
    if (command->values[OPTION_WATCH])
        status_watch(command);
    chipd_worker *worker = connection_get(command);
    const chipd_worker_info *info = chipd_worker_inspect(worker);
    chipd_worker_stats stats;
    check(chipd_worker_status(worker, &stats, sizeof stats));
    say("%-20s%s%s\n", "worker", info->url, info->is_private ? " (private)" : "");
    say("%-20s%s\n", "version", info->version);
    const char *state = chipd_state_name((chipd_state)stats.state);
    put_text(outcome_json(), "state", state);
    say("%-20s%s\n", "state", state);
    say("%-20s%s%s\n", "device", describe_device(worker),
        stats.device_lost                ? ", which is lost; the worker keeps trying"
        : stats.state == CHIPD_NO_DEVICE ? ", which is released; taskctl bind takes it again"
                                         : "");
    say("%-20s%s\n", "transport", describe_transport(worker));
    say("%-20s%s\n", "tenant", describe_tenant(info->account, info->tenant));
    say("%-20s%s\n", "confined", info->is_confined ? "yes" : "no");
    put_flag(outcome_json(), "confined", info->is_confined);
    put_counters(outcome_json(), &stats, true);
    check(chipd_worker_tenants(worker, show_tenant,
                               put(outcome_json(), "tenants", json_object_new_array())));
}

/* ---- Several workers ---- */

/* Each has a thread, so that those that do not answer take their time together. */
struct inquiry {
    chipd_connect_options options;
    pthread_t thread;
    chipd_worker *worker;
    chipd_worker_stats stats;
    chipd_status status;
    char message[1024];
};

static void *inquire(void *data) {
    struct inquiry *own = data;
    if ((own->status = chipd_connect(&own->options, &own->worker)) ||
        (own->status = chipd_worker_status(own->worker, &own->stats, sizeof own->stats)))
        snprintf(own->message, sizeof own->message, "%s", chipd_error());
    return NULL;
}

static uint64_t sum_of(json_object *tenants, const char *counter) {
    uint64_t sum = 0;
    for (size_t i = 0; i < json_object_array_length(tenants); i++) {
        json_object *stats = json_object_object_get(json_object_array_get_idx(tenants, i), "stats");
        sum += json_object_get_uint64(json_object_object_get(stats, counter));
    }
    return sum;
}

static void show_row(struct inquiry *own, int width, json_object *json) {
    json_object *tenants = json_for_command(json_object_new_array());
    if (!own->status && (own->status = chipd_worker_tenants(own->worker, put_tenant, tenants)))
        snprintf(own->message, sizeof own->message, "%s", chipd_error());
    put_text(json, "name", own->options.url);
    put_flag(json, "ok", !own->status);
    say("%-*s  ", width, own->options.url);
    if (own->status) {
        json_object *error = put(json, "error", json_object_new_object());
        put_text(error, "code", chipd_status_name(own->status));
        put_text(error, "message", own->message);
        say_in(RED, "%s\n", own->message);
        return;
    }
    const char *state = chipd_state_name((chipd_state)own->stats.state);
    connection_put_worker(json, own->worker);
    put_text(json, "state", state);
    put_flag(json, "confined", chipd_worker_inspect(own->worker)->is_confined);
    put_counters(json, &own->stats, false);
    put(json, "tenants", json_object_get(tenants));
    say("%-9s %8" PRIu64 " %10" PRIu64 " %11" PRIu64 " %13" PRIu64 "  %s\n", state,
        sum_of(tenants, "requests_in_flight"), sum_of(tenants, "runs_done"),
        sum_of(tenants, "runs_failed"), sum_of(tenants, "device_bytes"),
        describe_device(own->worker));
}

static void show_several(const struct command *command, const char **urls, size_t count) {
    if (command->values[OPTION_WATCH])
        fail_usage("--watch takes one worker");
    struct inquiry *all = allocate(count * sizeof *all), *failed = NULL;
    size_t width = strlen("worker"), failures = 0;
    for (size_t i = 0; i < count; i++) {
        all[i].options = connection_options(command);
        all[i].options.url = urls[i];
        width = strlen(urls[i]) > width ? strlen(urls[i]) : width;
        if (pthread_create(&all[i].thread, NULL, inquire, &all[i]))
            fail(CHIPD_ERR_NO_MEMORY, "cannot start a thread for each of %zu workers", count);
    }
    say("%-*s  %-9s %8s %10s %11s %13s  %s\n", (int)width, "worker", "state", "requests",
        "runs_done", "runs_failed", "device_bytes", "device");
    json_object *list = put(outcome_json(), "workers", json_object_new_array());
    for (struct inquiry *own = all; own < all + count; own++) {
        pthread_join(own->thread, NULL);
        show_row(own, (int)width, append(list, json_object_new_object()));
        chipd_disconnect(own->worker);
        failed = own->status && !failures++ ? own : failed;
    }
    if (failed)
        fail(failed->status, "%zu of %zu workers gave no status, the first being %s", failures,
             count, failed->options.url);
}

static void run_status(const struct command *command) {
    const char **urls =
        allocate((command->operand_count + command->given_count + 1) * sizeof *urls);
    size_t count = 0;
    for (size_t i = 0; i < command->given_count; i++)
        if (command->given[i].option == OPTION_WORKER)
            urls[count++] = command->given[i].value;
    for (size_t i = 0; i < command->operand_count; i++)
        urls[count++] = command->operands[i];
    struct command named = *command;
    named.values[OPTION_WORKER] = urls[0];
    if (count > 1)
        show_several(&named, urls, count);
    else
        show_one(&named);
}

const struct verb status_verb = {
    .name = "status",
    .operands = "[WORKER]...",
    .max_operands = SIZE_MAX,
    .summary = "Show a worker's state, counters and tenants, or a table of several",
    .example = "taskctl status --watch",
    .options = OPTION_LIST(OPTION_WATCH, OPTION_USER, WORKER_OPTIONS, OUTPUT_OPTIONS),
    .takes_several_workers = true,
    .run = run_status,
};
