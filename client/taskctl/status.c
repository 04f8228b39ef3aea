/* taskctl status, devices, cancel and reset */
#include "connection.h"
#include "outcome.h"

#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#define CANCEL_PATIENCE_SECONDS 3
#define CANCEL_POLL_MICROSECONDS 2000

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
    COUNTER(cache_hits),
};

void verb_status(const struct command *command) {
    chipd_worker *worker = connect_to_worker(command);
    const chipd_worker_info *info = chipd_worker_inspect(worker);
    chipd_worker_stats stats;
    check(chipd_worker_status(worker, &stats, sizeof stats));
    say("%-20s%s%s\n", "worker", info->url, info->is_private ? " (private)" : "");
    say("%-20s%s\n", "version", info->version);
    say("%-20s%s\n", "device", describe_device(worker));
    say("%-20s%s\n", "transport", transport_name(worker));
    json_object *json = put(outcome_json(), "stats", json_object_new_object());
    for (size_t i = 0; i < COUNT_OF(counters); i++) {
        uint64_t value;
        memcpy(&value, (const char *)&stats + counters[i].offset, sizeof value);
        put_count(json, counters[i].name, value);
        say("%-20s%" PRIu64 "\n", counters[i].name, value);
    }
}

void verb_devices(const struct command *command) {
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
}

/* Until then the executor may yet be replaced, which would fail the next command's run. */
static void await_cancelled(chipd_worker *worker, const chipd_worker_stats *before) {
    chipd_worker_stats now = *before;
    for (double deadline = seconds_now() + CANCEL_PATIENCE_SECONDS;
         now.requests_in_flight && now.executor_pid == before->executor_pid &&
         seconds_now() < deadline;) {
        usleep(CANCEL_POLL_MICROSECONDS);
        check(chipd_worker_status(worker, &now, sizeof now));
    }
}

void verb_cancel(const struct command *command) {
    chipd_worker *worker = connect_to_worker(command);
    chipd_worker_stats stats;
    check(chipd_worker_status(worker, &stats, sizeof stats));
    check(chipd_worker_cancel(worker));
    await_cancelled(worker, &stats);
    put_count(outcome_json(), "cancelled", stats.requests_in_flight);
    say("cancelled %" PRIu64 " request%s\n", stats.requests_in_flight,
        stats.requests_in_flight == 1 ? "" : "s");
}

void verb_reset(const struct command *command) {
    check(chipd_worker_reset(connect_to_worker(command)));
}
