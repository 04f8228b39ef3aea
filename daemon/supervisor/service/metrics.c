/* The table of metrics, and writing them out. */
#include "daemon/supervisor/service/metrics.h"

#include <string.h>

/* The figures of one tenant, or of all together. */
struct reading {
    struct totals totals;
    uint64_t connections, requests, executors, residents, device_bytes, host_bytes;
};

static const struct metric {
    const char *name; /* A counter's name ends with _total. */
    const char *help;
    size_t offset;     /* It locates a uint64_t in a struct reading. */
    bool is_time;      /* The value is in nanoseconds, and is shown in seconds. */
    bool is_by_tenant; /* The metric is shown for each tenant too. */
} metrics[] = {
#define AT(field) offsetof(struct reading, field)
    {"tasks_total", "Kernel launches.", AT(totals.tasks)},
    {"runs_replayed_total", "Runs that were begun again after an executor's death.",
     AT(totals.runs_replayed)},
    {"uploaded_bytes_total", "Bytes staged to the device's memory.", AT(totals.bytes_uploaded)},
    {"downloaded_bytes_total", "Bytes staged from the device's memory.",
     AT(totals.bytes_downloaded)},
    {"compilations_total", "Kernels that the compiler has built.", AT(totals.compilations)},
    {"cache_hits_total", "Kernels that came from the disk instead.", AT(totals.cache_hits)},
    {"executor_restarts_total", "Executors that have died or were replaced.",
     AT(totals.executor_restarts), .is_by_tenant = true},
    {"device_busy_seconds_total", "Time with work on the device, added up over executors.",
     AT(totals.measures.busy_ns), .is_time = true, .is_by_tenant = true},
    {"device_memory_used_bytes", "Held by the pools of device and pinned memory.", AT(device_bytes),
     .is_by_tenant = true},
    {"shared_memory_bytes", "In buffers that clients share with the worker.", AT(host_bytes)},
    {"requests_in_flight", "Runs and copies that are queued or running.", AT(requests),
     .is_by_tenant = true},
    {"connections", "Clients that are connected.", AT(connections)},
    {"executors", "Executors that have a tenant.", AT(executors)},
    {"resident_tensors", "Tensors that stay on the device.", AT(residents)},
};

static void add_tenant(struct reading *reading, const struct tenant *tenant) {
    Chipd__Stats stats;
    tenant_read_stats(tenant, &stats);
    tenant_add_totals(tenant, &reading->totals);
    reading->connections += stats.connections;
    reading->requests += stats.requests_in_flight;
    if (stats.executor_pid)
        reading->executors++;
    reading->residents += stats.residents;
    reading->device_bytes += stats.device_bytes;
    reading->host_bytes += stats.shared_bytes;
}

/* Returns Prometheus's type of a metric, which follows from its name. */
static const char *type_of(const char *name) {
    if (strstr(name, "_duration_"))
        return "histogram";
    const char *suffix = strrchr(name, '_');
    return suffix && strcmp(suffix, "_total") == 0 ? "counter" : "gauge";
}

static void write_heading(FILE *out, const char *prefix, const char *name, const char *help) {
    fprintf(out, "# HELP %s%s %s\n# TYPE %s%s %s\n", prefix, name, help, prefix, name,
            type_of(name));
}

/* Writes NAME="VALUE", with the value escaped. `before` is the opening brace or a comma. A byte
 * that cannot be shown becomes %XX, so that two values never give the same label. */
static void write_label(FILE *out, char before, const char *name, const char *value) {
    char shown[2 * CHIPD_MAX_NAME];
    snprintf(shown, sizeof shown, "%s", value);
    text_sanitize(shown);
    fprintf(out, "%c%s=\"", before, name);
    for (size_t i = 0; shown[i]; i++) {
        bool looks_escaped = shown[i] == '%' && strspn(&shown[i + 1], "0123456789ABCDEF") >= 2;
        if (shown[i] != value[i] || looks_escaped)
            fprintf(out, "%%%02X", (unsigned char)value[i]);
        else if (shown[i] == '\n')
            fputs("\\n", out);
        else if (shown[i] == '\\' || shown[i] == '"')
            fprintf(out, "\\%c", shown[i]);
        else
            fputc(shown[i], out);
    }
    fputc('"', out);
}

static void write_seconds(FILE *out, uint64_t ns) {
    fprintf(out, " %" PRIu64 ".%09" PRIu64 "\n", ns / NS_PER_S, ns % NS_PER_S);
}

static void write_value(FILE *out, const struct metric *metric, const struct reading *reading) {
    uint64_t value;
    memcpy(&value, (const char *)reading + metric->offset, sizeof value);
    if (metric->is_time)
        write_seconds(out, value);
    else
        fprintf(out, " %" PRIu64 "\n", value);
}

static void write_gauge(FILE *out, const char *name, const char *help, uint64_t value) {
    write_heading(out, "chipd_", name, help);
    fprintf(out, "chipd_%s %" PRIu64 "\n", name, value);
}

static void write_histogram(FILE *out, const char *name, const char *help,
                            const struct histogram *histogram) {
    write_heading(out, "chipd_", name, help);
    uint64_t count = 0;
    for (size_t i = 0; i < COUNT_OF(histogram->counts); i++) {
        count += histogram->counts[i];
        if (i < COUNT_OF(latency_bounds_us))
            fprintf(out, "chipd_%s_bucket{le=\"%g\"}", name, latency_bounds_us[i] / 1e6);
        else
            fprintf(out, "chipd_%s_bucket{le=\"+Inf\"}", name);
        fprintf(out, " %" PRIu64 "\n", count);
    }
    fprintf(out, "chipd_%s_sum", name);
    write_seconds(out, histogram->sum_ns);
    fprintf(out, "chipd_%s_count %" PRIu64 "\n", name, count);
}

static void write_runs(FILE *out, const struct measures *measures) {
    write_heading(out, "chipd_", "runs_total",
                  "Runs that have ended, by their error's name or ok.");
    for (chipd_status status = 0; status < OUTCOMES; status++)
        if (status != CHIPD_PENDING)
            fprintf(out, "chipd_runs_total{outcome=\"%s\"} %" PRIu64 "\n",
                    chipd_status_name(status), (uint64_t)measures->outcomes[status]);
    write_histogram(out, "queue_duration_seconds",
                    "From an executor's taking a run up to its going to the device.",
                    &measures->queued);
    write_histogram(out, "run_duration_seconds",
                    "From a run's going to the device to its reply, staging included.",
                    &measures->running);
}

static void write_worker(FILE *out, const struct worker *worker, size_t spares) {
    const chipd_device_info *device = worker_device(worker);
    write_heading(out, "chipd_", "info", "The worker's version, and its latest device.");
    fputs("chipd_info{version=\"" CHIPD_VERSION "\"", out);
    write_label(out, ',', "device", device->selector);
    write_label(out, ',', "name", device->name);
    write_label(out, ',', "uuid", device->uuid);
    fputs("} 1\n", out);
    write_heading(out, "chipd_", "state", "1 for the state that the worker is in.");
    for (chipd_state state = 0; state <= CHIPD_NO_DEVICE; state++)
        fprintf(out, "chipd_state{state=\"%s\"} %d\n", chipd_state_name(state),
                state == worker_public_state(worker));
    write_gauge(out, "start_time_seconds", "When it started, in Unix time.",
                (uint64_t)worker->started_at_unix);
    write_gauge(out, "device_memory_bytes", "All that the device has.", device->memory_bytes);
    write_gauge(out, "spare_executors", "Executors that are warm.", spares);
    write_gauge(out, "last_reload_successful", "0 if the settings on disk were refused.",
                !worker->reload_has_failed);
    if (worker->settings->credentials.key)
        write_gauge(out, "certificate_expiry_time_seconds",
                    "When the worker's certificate expires, in Unix time.",
                    (uint64_t)worker->settings->credentials.expires);
}

static void write_by_tenant(FILE *out, const struct tenant_table *tenants,
                            const struct metric *metric) {
    write_heading(out, "chipd_tenant_", metric->name, metric->help);
    LIST_EACH(tenant, &tenants->all, struct tenant, link) {
        struct reading reading = {0};
        add_tenant(&reading, tenant);
        fprintf(out, "chipd_tenant_%s", metric->name);
        write_label(out, '{', "user", tenant->account.about.user);
        write_label(out, ',', "tenant", tenant->account.about.label);
        fputc('}', out);
        write_value(out, metric, &reading);
    }
}

void metrics_write(const struct tenant_table *tenants, FILE *out) {
    static const struct metric only_by_tenant[] = {
        {"runs_done_total", "Runs that have succeeded.", AT(totals.runs_done)},
        {"runs_failed_total", "Runs that have failed.", AT(totals.runs_failed)},
    };
    struct reading all = {.totals = tenants->departed};
    LIST_EACH(tenant, &tenants->all, struct tenant, link)
        add_tenant(&all, tenant);
    write_worker(out, tenants->worker, tenants->spares->ready_count);
    write_runs(out, &all.totals.measures);
    for (const struct metric *metric = metrics; metric < metrics + COUNT_OF(metrics); metric++) {
        write_heading(out, "chipd_", metric->name, metric->help);
        fprintf(out, "chipd_%s", metric->name);
        write_value(out, metric, &all);
        if (metric->is_by_tenant)
            write_by_tenant(out, tenants, metric);
    }
    for (size_t i = 0; i < COUNT_OF(only_by_tenant); i++)
        write_by_tenant(out, tenants, &only_by_tenant[i]);
}
