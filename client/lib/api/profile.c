/* The public calls on profiles. */
#include "client/lib/api/request.h"
#include "core/base/text.h"

/* This is far more than the largest profile that a worker makes. */
#define MAX_UNPACKED_BYTES (1024 * MIB)
/* Times are limited to this, so that their sums cannot overflow. */
#define MAX_NS (UINT64_C(1) << 60)

struct chipd_profile {
    chipd_profile_info info;
    struct arena arena;
};

/* A profile's message has a column for each field of a span. */
static bool is_well_formed(const Chipd__Profile *message) {
    size_t count = message->n_kind;
    if (message->n_name != count || message->n_queue != count || message->n_task != count ||
        message->n_start_ns != count || message->n_length_ns != count || message->n_bytes != count)
        return false;
    if (message->n_waited_ns && message->n_waited_ns != count)
        return false;
    if (message->n_edge_from != message->n_edge_to || message->total_ns > MAX_NS)
        return false;
    for (size_t i = 0; i < count; i++)
        if (message->name[i] >= message->n_names || message->queue[i] > CHIPD_MAX_QUEUES ||
            message->start_ns[i] > MAX_NS || message->length_ns[i] > MAX_NS)
            return false;
    return true;
}

/* transfer_span() returns the span for the library's own uploads or downloads. */
static chipd_span transfer_span(const char *name, uint64_t start, uint64_t ns, uint64_t bytes) {
    return (chipd_span){.kind = CHIPD_SPAN_TRANSFER,
                        .queue = -1,
                        .name = name,
                        .task = -1,
                        .start_ns = start,
                        .end_ns = start + ns,
                        .dispatched_ns = start,
                        .bytes = bytes};
}

/* worker_span() returns the message's span at `index`, moved later by `lead_ns`. */
static chipd_span worker_span(const Chipd__Profile *message, size_t index, const char **names,
                              uint64_t lead_ns) {
    chipd_span_kind kind = (chipd_span_kind)message->kind[index];
    uint64_t start = lead_ns + message->start_ns[index];
    uint64_t waited = message->n_waited_ns ? min_u64(message->waited_ns[index], start) : 0;
    return (chipd_span){.kind = kind,
                        .queue = kind == CHIPD_SPAN_PHASE ? -1 : (int32_t)message->queue[index],
                        .name = names[message->name[index]],
                        .task = message->task[index],
                        .start_ns = start,
                        .end_ns = start + message->length_ns[index],
                        .dispatched_ns = start - waited,
                        .bytes = message->bytes[index]};
}

/* The library's own uploads come before all that the worker has timed, and its downloads after. */
static chipd_status read_spans(chipd_profile *profile, const Chipd__Profile *message,
                               const chipd_run_report *report) {
    chipd_profile_info *info = &profile->info;
    chipd_span *spans = arena_array(&profile->arena, message->n_kind + 2, sizeof *spans);
    const char **names = arena_array(&profile->arena, message->n_names, sizeof *names);
    if (!spans || !names)
        return FAIL_NO_MEMORY();
    for (size_t i = 0; i < message->n_names; i++) {
        text_sanitize(message->names[i]);
        names[i] = arena_string(&profile->arena, message->names[i]);
        if (!names[i])
            return FAIL_NO_MEMORY();
    }
    size_t count = 0;
    info->total_ns = report->upload_ns + message->total_ns;
    if (message->level >= 2 && report->upload_bytes)
        spans[count++] = transfer_span("upload", 0, report->upload_ns, report->upload_bytes);
    for (size_t i = 0; i < message->n_kind; i++) {
        chipd_span span = worker_span(message, i, names, report->upload_ns);
        info->total_ns = max_u64(info->total_ns, span.end_ns);
        spans[count++] = span;
    }
    if (message->level >= 2 && report->download_bytes)
        spans[count++] =
            transfer_span("download", info->total_ns, report->download_ns, report->download_bytes);
    info->total_ns += report->download_ns;
    info->spans = spans;
    info->span_count = count;
    return CHIPD_OK;
}

static chipd_status read_profile(chipd_profile *profile, const uint8_t *bytes, size_t size,
                                 const chipd_run_report *report) {
    CLEANUP(arena_release) struct arena scratch = {.limit = MAX_UNPACKED_BYTES};
    Chipd__Profile *message;
    TRY(codec_decode(&scratch, &chipd__profile__descriptor, bytes, size, &message));
    if (!is_well_formed(message))
        return FAIL(CHIPD_ERR_PROTOCOL,
                    "malformed message: a profile's columns do not fit together");
    chipd_edge *edges = arena_array(&profile->arena, message->n_edge_to, sizeof *edges);
    const int64_t *path = arena_copy(&profile->arena, message->critical_path,
                                     message->n_critical_path * sizeof *path);
    if (!edges || !path)
        return FAIL_NO_MEMORY();
    for (size_t i = 0; i < message->n_edge_to; i++)
        edges[i] = (chipd_edge){(int64_t)message->edge_from[i], (int64_t)message->edge_to[i]};
    profile->info = (chipd_profile_info){.level = message->level,
                                         .is_cut = message->is_cut,
                                         .edges = edges,
                                         .edge_count = message->n_edge_to,
                                         .critical_path = path,
                                         .critical_count = message->n_critical_path,
                                         .critical_ns = message->critical_ns};
    return read_spans(profile, message, report);
}

chipd_status chipd_profile_fetch(chipd_worker *worker, const chipd_run_report *report,
                                 chipd_profile **out) {
    if (!report || !out)
        return FAIL(CHIPD_ERR_ARGUMENT, "fetching a profile needs a report and a place for it");
    *out = NULL;
    if (!report->profile_id)
        return FAIL(CHIPD_ERR_NOT_FOUND, "the run has no profile");
    chipd_profile *profile = calloc(1, sizeof *profile);
    if (!profile)
        return FAIL_NO_MEMORY();
    Chipd__FetchProfile body = CHIPD__FETCH_PROFILE__INIT;
    body.id = report->profile_id;
    uint8_t *bytes = NULL;
    size_t size = 0;
    chipd_status status = executor_ask_in_parts(worker, CHIPD__REQUEST__BODY_FETCH_PROFILE, &body,
                                                &body.offset, &bytes, &size);
    if (!status)
        status = read_profile(profile, bytes, size, report);
    free(bytes);
    if (status)
        chipd_profile_destroy(profile);
    else
        *out = profile;
    return status;
}

const chipd_profile_info *chipd_profile_inspect(const chipd_profile *profile) {
    return profile ? &profile->info : NULL;
}

void chipd_profile_destroy(chipd_profile *profile) {
    if (profile)
        arena_release(&profile->arena);
    free(profile);
}
