/* `taskctl status`, which shows one worker in full, or a table of several. */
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

/* put_counters() adds the counters to the JSON. With `are_said`, it prints them too. */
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

static const char *remark_on_device(const chipd_worker_stats *stats) {
    if (stats->device_lost)
        return ", which is lost; the worker keeps trying";
    if (stats->state == CHIPD_NO_DEVICE)
        return ", which is released; taskctl bind takes it again";
    return "";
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
    say("%-20s%s%s\n", "device", describe_device(worker), remark_on_device(&stats));
    say("%-20s%s\n", "transport", describe_transport(worker));
    say("%-20s%s\n", "tenant", describe_tenant(info->account, info->tenant));
    say("%-20s%s\n", "confined", info->is_confined ? "yes" : "no");
    put_flag(outcome_json(), "confined", info->is_confined);
    put_counters(outcome_json(), &stats, true);
    check(chipd_worker_tenants(worker, show_tenant,
                               put(outcome_json(), "tenants", json_object_new_array())));
}

/* ---- Several workers ---- */

/* The question to one of several workers. Each has a thread, so that workers that do not answer
 * take their time together. */
struct query {
    chipd_connect_options options;
    pthread_t thread;
    chipd_worker *worker;
    chipd_worker_stats stats;
    chipd_status status;
    char message[1024];
};

/* run_query() is a query's thread. It may call only the library, and must not fail(). */
static void *run_query(void *data) {
    struct query *query = data;
    query->status = chipd_connect(&query->options, &query->worker);
    if (!query->status)
        query->status = chipd_worker_status(query->worker, &query->stats, sizeof query->stats);
    if (query->status)
        snprintf(query->message, sizeof query->message, "%s", chipd_error());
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

static void show_row(struct query *query, int width, json_object *json) {
    json_object *tenants = json_for_command(json_object_new_array());
    if (!query->status) {
        query->status = chipd_worker_tenants(query->worker, put_tenant, tenants);
        if (query->status)
            snprintf(query->message, sizeof query->message, "%s", chipd_error());
    }
    put_text(json, "name", query->options.url);
    put_flag(json, "ok", !query->status);
    say("%-*s  ", width, query->options.url);
    if (query->status) {
        json_object *error = put(json, "error", json_object_new_object());
        put_text(error, "code", chipd_status_name(query->status));
        put_text(error, "message", query->message);
        say_in(RED, "%s\n", query->message);
        return;
    }
    const char *state = chipd_state_name((chipd_state)query->stats.state);
    connection_put_worker(json, query->worker);
    put_text(json, "state", state);
    put_flag(json, "confined", chipd_worker_inspect(query->worker)->is_confined);
    put_counters(json, &query->stats, false);
    put(json, "tenants", json_object_get(tenants));
    say("%-9s %8" PRIu64 " %10" PRIu64 " %11" PRIu64 " %13" PRIu64 "  %s\n", state,
        sum_of(tenants, "requests_in_flight"), sum_of(tenants, "runs_done"),
        sum_of(tenants, "runs_failed"), sum_of(tenants, "device_bytes"),
        describe_device(query->worker));
}

static void show_several(const struct command *command, const char **urls, size_t count) {
    if (command->values[OPTION_WATCH])
        fail_usage("--watch takes one worker");
    struct query *all = allocate(count * sizeof *all);
    const struct query *failed = NULL;
    size_t width = strlen("worker"), failures = 0;
    for (size_t i = 0; i < count; i++) {
        all[i].options = connection_options(command);
        all[i].options.url = urls[i];
        if (strlen(urls[i]) > width)
            width = strlen(urls[i]);
        if (pthread_create(&all[i].thread, NULL, run_query, &all[i]))
            fail(CHIPD_ERR_NO_MEMORY, "cannot start a thread for each of %zu workers", count);
    }
    say("%-*s  %-9s %8s %10s %11s %13s  %s\n", (int)width, "worker", "state", "requests",
        "runs_done", "runs_failed", "device_bytes", "device");
    json_object *list = put(outcome_json(), "workers", json_object_new_array());
    for (struct query *query = all; query < all + count; query++) {
        pthread_join(query->thread, NULL);
        show_row(query, (int)width, append(list, json_object_new_object()));
        chipd_disconnect(query->worker);
        if (query->status) {
            if (!failed)
                failed = query;
            failures++;
        }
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
