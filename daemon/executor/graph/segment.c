#include "daemon/executor/graph/segment.h"

#include "core/base/error.h"

struct segment *segment_create(struct arena *arena, unsigned width, uint64_t first) {
    struct segment *segment =
        arena_array(arena, 1, sizeof *segment + width * sizeof(struct segment_stream));
    if (!segment)
        return NULL;
    segment->first = first;
    segment->max_tasks = FIRST_SEGMENT_TASKS;
    segment->width = width;
    block_cache_init(&segment->block_cache);
    return segment;
}

void segment_destroy(struct segment *segment, struct pool *pool) {
    if (!segment)
        return;
    block_cache_empty(pool, &segment->block_cache);
    command_buffer_release(&segment->commands);
}

/* choose_stream() has the rule of the schedule's function of that name. It counts a stream's tasks
 * in this segment instead of its unfinished ones. */
static unsigned choose_stream(const struct segment *segment, const struct tracker *tracker) {
    task_ref behind = 0;
    for (uint64_t left = tracker->needed_streams; left; left &= left - 1) {
        unsigned i = (unsigned)__builtin_ctzll(left);
        if (i < segment->width && segment->streams[i].tasks &&
            tracker->needed[i] == segment->streams[i].last)
            behind = max_u64(behind, tracker->needed[i]);
    }
    if (behind)
        return task_stream(behind);
    unsigned best = 0;
    for (unsigned i = 1; i < segment->width; i++)
        if (segment->streams[i].tasks < segment->streams[best].tasks)
            best = i;
    return best;
}

/* follow() adds an edge from the task's last command, if that is in this segment. */
static chipd_status follow(struct segment *segment, task_ref task) {
    uint64_t index = task_number(task) - segment->first;
    uint32_t end = index < segment->tasks ? segment->ends[index] : 0;
    return end ? command_buffer_add_edge(&segment->commands, end - 1) : CHIPD_OK;
}

chipd_status segment_begin_task(struct segment *segment, const struct tracker *tracker,
                                task_ref *out) {
    unsigned index = choose_stream(segment, tracker);
    struct segment_stream *stream = &segment->streams[index];
    command_buffer_begin_sequence(&segment->commands);
    TRY(follow(segment, stream->last));
    for (uint64_t left = tracker->needed_streams; left; left &= left - 1) {
        unsigned other = (unsigned)__builtin_ctzll(left);
        if (other == index || tracker->needed[other] <= stream->followed[other])
            continue;
        stream->followed[other] = tracker->needed[other];
        TRY(follow(segment, tracker->needed[other]));
    }
    stream->last = task_make(segment->first + segment->tasks, index);
    *out = stream->last;
    stream->tasks++;
    return CHIPD_OK;
}

static void count_task(struct segment *segment, uint32_t end) {
    assert(segment->tasks < COUNT_OF(segment->ends));
    segment->ends[segment->tasks++] = end;
}

chipd_status segment_end_task(struct segment *segment) {
    /* An empty task gets a join, so that what follows it also follows what it does. */
    chipd_status status = command_buffer_end_sequence(&segment->commands);
    count_task(segment, segment->commands.count);
    return status;
}

void segment_skip_task(struct segment *segment) {
    count_task(segment, 0);
}

uint64_t segment_recorded_tasks(const struct segment *segment) {
    uint64_t tasks = 0;
    for (unsigned i = 0; i < segment->width; i++)
        tasks += segment->streams[i].tasks;
    return tasks;
}

bool segment_is_full(const struct segment *segment) {
    return segment->tasks >= segment->max_tasks ||
           segment->commands.value_count >= MAX_SEGMENT_VALUE_WORDS;
}

void segment_restart(struct segment *segment, struct tracker *tracker) {
    segment->first += segment->tasks;
    segment->max_tasks = (uint32_t)min_u64(2 * (uint64_t)segment->max_tasks, MAX_SEGMENT_TASKS);
    segment->tasks = 0;
    for (unsigned i = 0; i < segment->width; i++) {
        tracker->finished[i] = task_make(segment->first - 1, i);
        segment->streams[i].tasks = 0;
    }
    command_buffer_reset(&segment->commands);
    block_cache_reuse(&segment->block_cache);
}
