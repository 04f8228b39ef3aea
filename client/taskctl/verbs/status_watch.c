/* The screen of `taskctl status --watch`. Its rates come from two snapshots of the tenants'
 * counters. */
#include "client/taskctl/verbs/status_watch.h"

#include "client/taskctl/base/clock.h"
#include "client/taskctl/base/memory.h"
#include "client/taskctl/base/outcome.h"
#include "client/taskctl/base/output.h"
#include "client/taskctl/base/text.h"
#include "client/taskctl/command/command.h"
#include "client/taskctl/command/connection.h"
#include "client/taskctl/command/options.h"
#include "core/base/printable.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define HOME "\033[H"
#define CLEAR_LINE "\033[K"
#define CLEAR_REST "\033[J"
#define NAME_COLUMNS 24

/* What a tenant had done at the time of a snapshot. */
struct tenant_sample {
    char name[2 * CHIPD_MAX_NAME + 2];
    uint64_t runs, bytes;
};

struct snapshot {
    double at;
    size_t count;
    struct tenant_sample *tenants; /* From malloc(), since it must outlast memory_rewind(). */
};

/* One screen, while it is being put together. */
struct frame {
    const struct snapshot *before;
    struct snapshot now;
    struct growing_text tenants, runs;
    uint64_t device_bytes, shared_bytes;
};

static const char *in_units(double bytes) {
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB"};
    size_t unit = 0;
    for (; bytes >= 1024 && unit + 1 < COUNT_OF(units); unit++)
        bytes /= 1024;
    int decimals = unit > 0 && bytes < 100 ? 1 : 0;
    return format("%.*f %s", decimals, bytes, units[unit]);
}

static const char *in_time(uint64_t ms) {
    uint64_t s = ms / 1000;
    return s < 60 ? format("%.1f s", (double)ms / 1000)
                  : format("%" PRIu64 ":%02d:%02d", s / 3600, (int)(s / 60 % 60), (int)(s % 60));
}

static bool continues_character(char byte) {
    return (byte & 0xc0) == 0x80;
}

/* in_column() puts a name on one line, and pads it to the width of its column. */
static const char *in_column(const char *name) {
    char *plain = make_printable(format("%s", name));
    int width = 0;
    for (char *at = plain; *at; at++) {
        if (*at == '\n' || *at == '\t')
            *at = ' ';
        if (!continues_character(*at))
            width++;
    }
    return format("%s%*s", plain, width < NAME_COLUMNS ? NAME_COLUMNS - width : 0, "");
}

static const struct tenant_sample *note_tenant(struct snapshot *snapshot,
                                               const chipd_tenant_info *tenant) {
    const chipd_worker_stats *stats = tenant->stats;
    struct tenant_sample *more = reallocarray(snapshot->tenants, snapshot->count + 1, sizeof *more);
    if (!more)
        fail(CHIPD_ERR_NO_MEMORY, "out of memory");
    snapshot->tenants = more;
    struct tenant_sample *sample = &more[snapshot->count++];
    *sample = (struct tenant_sample){.runs = stats->runs_done + stats->runs_failed,
                                     .bytes = stats->bytes_uploaded + stats->bytes_downloaded};
    snprintf(sample->name, sizeof sample->name, "%s",
             describe_tenant(tenant->account, tenant->label));
    return sample;
}

static void add_tenant(const chipd_tenant_info *tenant, void *data) {
    struct frame *frame = data;
    const chipd_worker_stats *stats = tenant->stats;
    const struct tenant_sample *now = note_tenant(&frame->now, tenant), *before = NULL;
    for (size_t i = 0; i < frame->before->count; i++)
        if (strcmp(frame->before->tenants[i].name, now->name) == 0)
            before = &frame->before->tenants[i];
    bool has_rates = before && before->runs <= now->runs && before->bytes <= now->bytes;
    double seconds = frame->now.at - frame->before->at;
    fprintf(frame->tenants.out, "%s %7s %9s %8" PRIu64 " %6" PRIu64 " %8" PRIu64 " %9s\n",
            in_column(now->name),
            has_rates ? format("%.0f", (double)(now->runs - before->runs) / seconds) : "-",
            has_rates ? in_units((double)(now->bytes - before->bytes) / seconds) : "-",
            stats->runs_done, stats->runs_failed, stats->requests_in_flight,
            in_units((double)stats->device_bytes));
    for (size_t i = 0; i < tenant->run_count; i++) {
        const chipd_run_info *run = tenant->runs[i];
        fprintf(frame->runs.out, "%s %s %-9s %8s %8s\n", in_column(now->name),
                in_column(run->callable), run->stage, in_time(run->age_ms),
                run->tasks ? format("%" PRIu64, run->tasks) : "");
    }
    frame->device_bytes += stats->device_bytes;
    frame->shared_bytes += stats->shared_bytes;
}

/* describe() returns the text of a screen, and replaces the snapshot with a new one. It returns
 * NULL, with the library's error set, if the worker does not answer. */
static const char *describe(chipd_worker *worker, struct snapshot *snapshot) {
    const chipd_worker_info *info = chipd_worker_inspect(worker);
    struct frame frame = {.before = snapshot, .now = {.at = seconds_now()}};
    chipd_worker_stats stats;
    text_begin(&frame.tenants);
    text_begin(&frame.runs);
    bool has_failed = chipd_worker_status(worker, &stats, sizeof stats) ||
                      chipd_worker_tenants(worker, add_tenant, &frame);
    const char *tenants = text_end(&frame.tenants), *runs = text_end(&frame.runs);
    free(snapshot->tenants);
    *snapshot = frame.now;
    if (has_failed)
        return NULL;
    return format("%s: %s, up %s\n%s\nmemory: %s of %s on the device, %s shared\n\n"
                  "%s %7s %9s %8s %6s %8s %9s\n%s\n%s %s %-9s %8s %8s\n%s",
                  info->url, chipd_state_name((chipd_state)stats.state), in_time(stats.uptime_ms),
                  describe_device(worker), in_units((double)frame.device_bytes),
                  in_units((double)info->device->memory_bytes),
                  in_units((double)frame.shared_bytes), in_column("tenant"), "runs/s", "staged/s",
                  "done", "failed", "requests", "memory", tenants, in_column("tenant"),
                  in_column("run"), "stage", "age", "tasks", runs);
}

/* draw() paints a screen over the last one, cut to the size of the window. */
static void draw(const char *text) {
    struct winsize window = {0};
    ioctl(STDOUT_FILENO, TIOCGWINSZ, &window);
    int rows = window.ws_row ? window.ws_row : 24, columns = window.ws_col ? window.ws_col : 80;
    fputs(HOME, stdout);
    for (int row = 1; *text && row < rows; row++) {
        int length = 0;
        for (int width = 0; text[length] && text[length] != '\n'; length++)
            if (!continues_character(text[length]) && ++width >= columns)
                break;
        say("%.*s", length, text);
        puts(CLEAR_LINE);
        text += strcspn(text, "\n");
        if (*text == '\n')
            text++;
    }
    fputs(CLEAR_REST, stdout);
}

void status_watch(const struct command *command) {
    if (output_is_json() || command->values[OPTION_PRIVATE])
        fail_usage("--watch goes with neither --json nor --private");
    const char *terminal = getenv("TERM");
    bool draws = isatty(STDOUT_FILENO) && terminal && strcmp(terminal, "dumb") != 0;
    chipd_connect_options options = connection_options(command);
    options.start_private = CHIPD_PRIVATE_NEVER;
    options.transport = CHIPD_TRANSPORT_NNG;
    static chipd_worker *worker;
    static struct snapshot snapshot;
    check(chipd_connect(&options, &worker));
    const char *url = format("%s", chipd_worker_inspect(worker)->url);
    const void *mark = memory_mark();
    for (;;) {
        const char *text = NULL;
        if (worker || chipd_connect(&options, &worker) == CHIPD_OK)
            text = describe(worker, &snapshot);
        if (!text) {
            text = format("%s: %s; trying again\n", url, chipd_error());
            chipd_disconnect(worker);
            worker = NULL;
        }
        if (draws)
            draw(text);
        else
            say_lines(format("%s\n", text));
        if (fflush(stdout))
            outcome_succeed(); /* This reports that stdout is gone. */
        memory_rewind(mark);
        sleep(1);
    }
}
