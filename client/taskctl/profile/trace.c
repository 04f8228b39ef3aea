/* The file of --trace. There may be millions of events, so they are written one by one, without
 * json-c. */
#include "client/taskctl/profile/trace.h"

#include "client/taskctl/base/text.h"
#include "client/taskctl/profile/profile.h"

#include <inttypes.h>

static void put_string(FILE *file, const char *text) {
    fputc('"', file);
    for (; *text; text++) {
        if ((unsigned char)*text < ' ' || *text == '"' || *text == '\\')
            fprintf(file, "\\u%04x", *text);
        else
            fputc(*text, file);
    }
    fputc('"', file);
}

/* begin_event() writes an event's first fields, and leaves its object open. A row's thread is
 * its number plus 1, since thread 0 has a meaning of its own. */
static void begin_event(FILE *file, const char *phase, unsigned row, const char *name) {
    fprintf(file, ",\n{\"ph\":\"%s\",\"pid\":1,\"tid\":%u,\"name\":", phase, row + 1);
    put_string(file, name);
}

/* put_time() writes a time in microseconds, which is the format's unit. */
static void put_time(FILE *file, const char *key, uint64_t ns) {
    fprintf(file, "\"%s\":%" PRIu64 ".%03" PRIu64, key, ns / 1000, ns % 1000);
}

static void put_span(const struct profile *profile, const chipd_span *span, FILE *file) {
    begin_event(file, "X", span_row(span), span->name);
    fprintf(file, ",\"cat\":\"%s\",", span_kind_name(span->kind));
    put_time(file, "ts", span->start_ns);
    fputc(',', file);
    put_time(file, "dur", span->end_ns - span->start_ns);
    fputs(",\"args\":{", file);
    put_time(file, "dispatched_us", span->dispatched_ns);
    if (span->task >= 0)
        fprintf(file, ",\"task\":%" PRId64 ",\"critical\":%s", span->task,
                profile_task(profile, span->task)->is_critical ? "true" : "false");
    if (span->bytes)
        fprintf(file, ",\"bytes\":%" PRIu64, span->bytes);
    fputs("}}", file);
}

/* put_end_of_edge() writes one end of an arrow. A viewer attaches it to the span that is there
 * at its time, so it goes in the span's middle. */
static void put_end_of_edge(FILE *file, const char *phase, size_t id, const chipd_span *span) {
    begin_event(file, phase, span_row(span), "edge");
    fprintf(file, ",\"cat\":\"edge\",\"bp\":\"e\",\"id\":%zu,", id);
    put_time(file, "ts", span->start_ns + (span->end_ns - span->start_ns) / 2);
    fputc('}', file);
}

void profile_write_trace(const struct profile *profile, FILE *file) {
    const chipd_profile_info *info = profile->info;
    fputs("{\"displayTimeUnit\":\"ns\",\"traceEvents\":[\n"
          "{\"ph\":\"M\",\"pid\":1,\"name\":\"process_name\",\"args\":{\"name\":",
          file);
    put_string(file, profile->title);
    fputs("}}", file);
    const char *rows[ROW_COUNT] = {NULL};
    profile_name_rows(profile, rows);
    for (unsigned row = 0; row < ROW_COUNT; row++) {
        if (!rows[row])
            continue;
        begin_event(file, "M", row, "thread_name");
        fprintf(file, ",\"args\":{\"name\":\"%s\"}}", rows[row]);
    }
    for (size_t i = 0; i < info->span_count; i++)
        put_span(profile, &info->spans[i], file);
    for (size_t i = 0; i < info->edge_count; i++) {
        const chipd_span *from = profile_task(profile, info->edges[i].from)->last;
        const chipd_span *to = profile_task(profile, info->edges[i].to)->first;
        if (!from || !to)
            continue;
        put_end_of_edge(file, "s", i + 1, from);
        put_end_of_edge(file, "f", i + 1, to);
    }
    fputs("\n]}\n", file);
}
