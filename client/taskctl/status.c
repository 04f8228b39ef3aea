/* taskctl status and devices */
#include "connection.h"
#include "outcome.h"
#include "watch.h"

#include <inttypes.h>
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

static void show_tenant(const chipd_tenant_info *tenant, void *list) {
    const chipd_worker_stats *stats = tenant->stats;
    if (!json_object_array_length(list))
        say("\n%-24s %9s %11s %9s %9s %13s %9s\n", "tenant", "executor", "connections", "requests",
            "residents", "device_bytes", "restarts");
    json_object *json = append(list, json_object_new_object());
    put_text(json, "user", tenant->user);
    put_text(json, "tenant", tenant->label);
    put_text(json, "account", tenant->account);
    put_counters(json, stats, false);
    json_object *runs = put(json, "runs", json_object_new_array());
    for (size_t i = 0; i < tenant->run_count; i++) {
        json_object *run = append(runs, json_object_new_object());
        put_text(run, "callable", tenant->runs[i]->callable);
        put_text(run, "stage", tenant->runs[i]->stage);
        put_count(run, "age_ms", tenant->runs[i]->age_ms);
        put_count(run, "tasks", tenant->runs[i]->tasks);
    }
    say("%-24s %9" PRIu64 " %11" PRIu64 " %9" PRIu64 " %9" PRIu64 " %13" PRIu64 " %9" PRIu64 "\n",
        describe_tenant(tenant->account, tenant->label), stats->executor_pid, stats->connections,
        stats->requests_in_flight, stats->residents, stats->device_bytes, stats->executor_restarts);
}

void verb_status(const struct command *command) {
    if (command->values[OPTION_WATCH])
        watch_worker(command);
    chipd_worker *worker = connect_to_worker(command);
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
    say("%-20s%s\n", "transport", transport_name(worker));
    say("%-20s%s\n", "tenant", describe_tenant(info->account, info->tenant));
    say("%-20s%s\n", "confined", info->is_confined ? "yes" : "no");
    put_flag(outcome_json(), "confined", info->is_confined);
    put_counters(outcome_json(), &stats, true);
    check(chipd_worker_tenants(worker, show_tenant,
                               put(outcome_json(), "tenants", json_object_new_array())));
}

void verb_devices(const struct command *command) {
    static const char *const languages[] = {"OpenCL C and SPIR-V",
                                            "CUDA C++, PTX, cubins and fatbins"};
    const chipd_worker_info *info = chipd_worker_inspect(connect_to_worker(command));
    json_object *list = put(outcome_json(), "devices", json_object_new_array());
    for (size_t i = 0; i < info->device_count; i++) {
        const chipd_device_info *device = info->devices[i];
        json_object *json = append(list, json_object_new_object());
        put_text(json, "selector", device->selector);
        put_text(json, "name", device->name);
        put_text(json, "platform", device->platform);
        put_text(json, "driver", device->driver);
        put_text(json, "uuid", device->uuid);
        put_count(json, "memory_bytes", device->memory_bytes);
        put_count(json, "max_buffer_bytes", device->max_buffer_bytes);
        put_count(json, "compute_units", device->compute_units);
        put_flag(json, "in_use", device == info->device);
        say("%c %-14s %s: %u compute units, %.1f GiB, %s %s%s%s\n",
            device == info->device ? '*' : ' ', device->selector, device->name,
            device->compute_units, (double)device->memory_bytes / (1 << 30), device->platform,
            device->driver, *device->uuid ? ", " : "", device->uuid);
    }
    bool uses_cuda = strncmp(info->device->selector, "cuda", 4) == 0;
    put_text(outcome_json(), "backend", uses_cuda ? "cuda" : "opencl");
    say("\nThis worker runs %s.\nOne with --device %s runs %s.\n", languages[uses_cuda],
        uses_cuda ? "opencl" : "cuda", languages[!uses_cuda]);
}
