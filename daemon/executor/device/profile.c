#include "daemon/executor/device/profile.h"

#include "core/base/clock.h"
#include "core/base/error.h"

#include <string.h>

chipd_status profile_create(uint32_t level, struct profile **out) {
    *out = malloc(sizeof **out);
    if (!*out)
        return FAIL_NO_MEMORY();
    **out = (struct profile){.level = level,
                             .began = clock_now(),
                             .device_to_host = INT64_MIN,
                             .first_start = UINT64_MAX};
    return CHIPD_OK;
}

void profile_destroy(struct profile *profile) {
    if (!profile)
        return;
    for (size_t i = 0; i < COUNT_OF(profile->streams); i++)
        free(profile->streams[i].waiting.all);
    free(profile->spans.all);
    free(profile->edges.all);
    free(profile->packed);
    arena_release(&profile->arena);
    free(profile);
}

/* A profile is no reason to fail a run, so it is cut instead. */
static bool add(bool *is_cut, struct records *records, const void *record, size_t size,
                size_t most) {
    if (records->count == records->capacity) {
        size_t capacity = max_u64(2 * records->capacity, 16);
        void *larger = records->count < most ? realloc(records->all, capacity * size) : NULL;
        if (!larger) {
            *is_cut = true;
            return false;
        }
        *records = (struct records){larger, records->count, capacity};
    }
    memcpy((char *)records->all + size * records->count, record, size);
    records->count++;
    return true;
}

void profile_open_stream(struct profile *profile, unsigned stream, struct queue *queue) {
    if (profile)
        profile->streams[stream] = (struct stream_log){queue, queue->own->timed_commands};
}

/* Commands that could not be noted count with the next. */
void profile_note(struct profile *profile, unsigned stream, unsigned name, uint64_t task,
                  uint64_t bytes) {
    struct stream_log *log = profile ? &profile->streams[stream] : NULL;
    if (!log || log->noted == log->queue->own->timed_commands)
        return;
    struct span_record span = {.task = task,
                               .bytes = bytes,
                               .commands = (uint32_t)(log->queue->own->timed_commands - log->noted),
                               .name = (uint16_t)name,
                               .stream = (uint16_t)stream};
    if (add(&profile->spans_are_cut, &log->waiting, &span, sizeof span, SIZE_MAX))
        log->noted += span.commands;
}

static void take_times(struct profile *profile, struct queue *queue, struct span_record *span) {
    for (uint32_t i = 0; i < span->commands; i++) {
        struct command_times times = queue->ops->times_take(queue->own);
        /* No command is queued before it is asked for, and the closest shows the clocks' offset. */
        int64_t offset = (int64_t)(times.asked - times.queued);
        if (times.queued && offset > profile->device_to_host)
            profile->device_to_host = offset;
        if (!i) {
            span->dispatched = times.asked;
            span->start = times.start;
        }
        span->end = max_u64(span->start, times.end);
    }
}

void profile_collect(struct profile *profile, unsigned stream, uint64_t task) {
    struct stream_log *log = profile ? &profile->streams[stream] : NULL;
    if (!log || !log->queue)
        return;
    struct span_record *waiting = log->waiting.all;
    for (; log->collected < log->waiting.count; log->collected++) {
        struct span_record *span = &waiting[log->collected];
        if (span->task != NO_TASK && span->task > task)
            break;
        take_times(profile, log->queue, span);
        if (span->task != NO_TASK) {
            profile->first_start = min_u64(profile->first_start, span->start);
            profile->last_end = max_u64(profile->last_end, span->end);
        }
        if (!profile->spans_are_cut && (span->task != NO_TASK || profile->level >= 2))
            add(&profile->spans_are_cut, &profile->spans, span, sizeof *span, MAX_SPANS);
    }
    /* The collected spans are dropped once they are most of the list. */
    if (2 * log->collected > log->waiting.count) {
        log->waiting.count -= log->collected;
        memmove(waiting, waiting + log->collected, log->waiting.count * sizeof *waiting);
        log->collected = 0;
    }
    if (task != NO_TASK)
        return;
    /* The queue goes to another run next, so it must keep no times of this one. */
    for (; log->noted < log->queue->own->timed_commands; log->noted++)
        log->queue->ops->times_take(log->queue->own);
}

void profile_add_edge(struct profile *profile, uint64_t from, uint64_t to) {
    /* Tasks that launch nothing have no span, so the spans alone would not bound the numbers. */
    if (to >= MAX_EDGES)
        profile->edges_are_cut = true;
    if (!profile->edges_are_cut)
        add(&profile->edges_are_cut, &profile->edges,
            &(struct edge_record){(uint32_t)from, (uint32_t)to}, sizeof(struct edge_record),
            MAX_EDGES);
}

enum span_name profile_switch_phase(struct profile *profile, enum span_name phase) {
    enum span_name ending = profile->phase;
    if (phase == ending)
        return ending;
    uint64_t now = clock_now();
    struct span_record span = {.task = NO_TASK,
                               .dispatched = profile->phase_since,
                               .start = profile->phase_since,
                               .end = now,
                               .name = (uint16_t)ending};
    if (span_kind_of(ending) == CHIPD_SPAN_PHASE && !profile->spans_are_cut)
        add(&profile->spans_are_cut, &profile->spans, &span, sizeof span, MAX_SPANS);
    profile->phase = phase;
    profile->phase_since = now;
    return ending;
}
